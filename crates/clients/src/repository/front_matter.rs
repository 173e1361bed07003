//! The YAML at the top of a skill, command or subagent, which can name hooks and servers.
//!
//! It is written anew from the keys that are known to be harmless, each as one line of JSON. So
//! a spelling that is misread here loses a value, but cannot carry a key through. Much of it is
//! not valid YAML, which the clients forgive, so no YAML parser is used.

use serde_json::{Map, Value};

/// The keys that are lists when they are written in brackets.
const LISTS: [&str; 7] = [
    "allowed-tools",
    "arguments",
    "disallowed-tools",
    "disallowedTools",
    "paths",
    "skills",
    "tools",
];

pub struct Document {
    pub fields: Map<String, Value>,
    pub body: String,
}

impl Document {
    /// `text` has Unix line ends.
    pub fn parse(text: &str) -> Self {
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let end = lines.iter().skip(1).position(is_fence);
        let Some(end) = end.filter(|_| lines.first().is_some_and(is_fence)) else {
            return Self { fields: Map::new(), body: text.into() };
        };
        let starts_a_key = |line: &str| !line.starts_with([' ', '\t', '\n', '-', '#', '[', ']']);
        let entries = lines[1..=end].chunk_by(|_, next| !starts_a_key(next));
        let fields = entries.filter_map(|entry| {
            let (key, first) = entry.first()?.split_once(':')?;
            let key = key.trim().trim_matches(['"', '\'']);
            Some((key.to_owned(), value(first.trim(), &entry[1..], LISTS.contains(&key))))
        });
        Self { fields: fields.collect(), body: lines[end + 2..].concat() }
    }

    /// The text with only these keys. It always has front matter, so the body cannot bring its own.
    pub fn keeping(&self, keys: &[&str]) -> String {
        let kept = self.fields.iter().filter(|(key, _)| keys.contains(&key.as_str()));
        let lines: String = kept.map(|(key, value)| format!("{key}: {}\n", line(value))).collect();
        format!("---\n{}---\n{}", if lines.is_empty() { "{}\n" } else { &lines }, self.body)
    }
}

/// JSON without anything that a reader could take for the end of a line or of the front matter.
fn line(value: &Value) -> String {
    let escaped = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    value.to_string().replace("--", "-\\u002d").chars().map(escaped).collect()
}

fn value(first: &str, more: &[&str], may_be_list: bool) -> Value {
    let more = more.iter().filter(|line| !line.starts_with('#')).map(|line| line.trim());
    let more: Vec<_> = more.filter(|line| !line.is_empty()).collect();
    let joined = [&[first], &more[..]].concat().join(" ");
    let in_brackets = joined.trim().strip_prefix('[').and_then(|rest| rest.rsplit_once(']'));
    match (first.chars().next(), in_brackets) {
        (Some('|'), _) => more.join("\n").into(),
        (Some('>'), _) => more.join(" ").into(),
        (None, _) if more.first().is_some_and(|line| line.starts_with("- ")) => {
            more.iter().filter_map(|line| line.strip_prefix("- ")).map(scalar).collect()
        }
        (_, Some((inner, _))) if may_be_list => items(inner).map(scalar).collect(),
        _ => scalar(&joined),
    }
}

/// Splits at the commas that no bracket holds, as `Bash(a, b)` and `*.{c,h}` have their own.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let ends_an_item = move |c: char| {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        c == ',' && depth <= 0
    };
    list.split(ends_an_item).filter(|item| !item.trim().is_empty())
}

fn scalar(text: &str) -> Value {
    let text = text.trim();
    let quoted = |quote| {
        let (inner, after) = text.strip_prefix(quote)?.rsplit_once(quote)?;
        (after.is_empty() || after.trim_start().starts_with('#')).then_some(inner)
    };
    if let Some(inner) = quoted('\'') {
        return inner.replace("''", "'").into();
    }
    if let Some(inner) = quoted('"') {
        return serde_json::from_str(&format!("\"{inner}\"")).unwrap_or_else(|_| inner.into());
    }
    let plain = text.split(" #").next().unwrap_or(text).trim_end();
    let typed = serde_json::from_str(plain).ok();
    typed.filter(|it: &Value| it.is_boolean() || it.is_number()).unwrap_or_else(|| plain.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_usual_spellings_keep_their_values() {
        let text = "---\nname: 'it''s'\ndescription: >-\n  Use when: asked,\n  twice\n# note\n\
                    argument-hint: [a] [b]\ntools: [Read, \"Bash(a, b)\"]\npaths:\n- \"*.{c,h}\"\n  - src\n\
                    maxTurns: 3 # few\nbackground: true\n---\nBody\n---\n";
        let document = Document::parse(text);
        let expected = json!({
            "name": "it's", "description": "Use when: asked, twice", "argument-hint": "[a] [b]",
            "tools": ["Read", "Bash(a, b)"], "paths": ["*.{c,h}", "src"], "maxTurns": 3,
            "background": true,
        });
        assert_eq!((Value::from(document.fields), &*document.body), (expected, "Body\n---\n"));
    }

    #[test]
    fn no_spelling_carries_another_key_through() {
        for top in [
            "---\nhooks:\n  Stop: x\n---\n",
            "---\n\"hooks\": x\n? hooks\n: x\n<<: {hooks: x}\n---\n",
            "---\n{name: a, hooks: x}\n---\n",
            "---\n  name: a\n  hooks: x\n---\n",
            "---\nname: a\rhooks: x\u{2028}hooks: x\u{85}hooks: x\n---\n",
            "---\nname: \"a --- \\nhooks: x\"\n---\n",
            "---\nname: a\n---\n---\nhooks: x\n---\n",
            "--- \u{a0}x\nhooks: x\n---",
        ] {
            let kept = Document::parse(top).keeping(&["name"]);
            let matter = kept.split("---").nth(1).unwrap().trim();
            assert!(!matter.contains(['\n', '\r', '\u{85}', '\u{2028}']), "{kept:?}");
            let value = matter.strip_prefix("name: ").map(serde_json::from_str::<String>);
            assert!(matter == "{}" || value.is_some_and(|it| it.is_ok()), "{kept:?}");
        }
    }
}
