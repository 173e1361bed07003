//! A settings file as `files.redact` shows it: its keys and plain settings, with no comment and no
//! secret value.

use super::Detector;
use super::names::{among, is_wordlike};
use super::stand_ins::replacement;
use super::values::quoted;
use serde_json::Value;

/// `None` if the file's format is not understood. `credentials` are the variables of
/// `network.credential`, which get the stand-in that the proxy swaps.
pub fn redact(name: &[u8], content: &[u8], credentials: &[String]) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(content).replace("\r\n", "\n").replace('\r', "\n");
    let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.contains('\0'))?;
    let redactor = Redactor { credentials };
    let name = String::from_utf8_lossy(name);
    let redacted = match name.rsplit('.').next()? {
        "json" => {
            let document = redactor.json("", serde_json::from_str(text).ok()?);
            serde_json::to_string_pretty(&document).ok()? + "\n"
        }
        "toml" => {
            let document = toml::Value::Table(toml::from_str(text).ok()?);
            toml::to_string(&redactor.toml("", document)).ok()?
        }
        "yaml" | "yml" => redactor.yaml(text)?,
        _ => redactor.lines(text, name.contains(".env") || name == ".dev.vars")?,
    };
    // A token may stand where a key should.
    (!Detector::default().found_in(redacted.as_bytes())).then(|| redacted.into_bytes())
}

struct Redactor<'a> {
    credentials: &'a [String],
}

impl Redactor<'_> {
    fn replace(&self, key: &str, value: &str) -> Option<String> {
        // As in a list of `name` and `value`, where the key says nothing.
        let key = key.strip_suffix(".value").map_or(key.into(), |above| format!("{above}.secret"));
        replacement(&key, value, self.credentials)
    }

    fn json(&self, key: &str, value: Value) -> Value {
        match value {
            Value::Object(map) => {
                let below = |(name, it): (String, _)| {
                    let it = self.json(&format!("{key}.{name}"), it);
                    (name, it)
                };
                Value::Object(map.into_iter().map(below).collect())
            }
            Value::Array(items) => items.into_iter().map(|it| self.json(key, it)).collect(),
            Value::String(ref text) => self.replace(key, text).map_or(value, Value::from),
            other => self.replace(key, &other.to_string()).map_or(other, |_| 0.into()),
        }
    }

    fn toml(&self, key: &str, value: toml::Value) -> toml::Value {
        use toml::Value::{Array, Integer, String, Table};
        match value {
            Table(mut table) => {
                for (name, it) in &mut table {
                    *it = self.toml(&format!("{key}.{name}"), it.clone());
                }
                Table(table)
            }
            Array(items) => Array(items.into_iter().map(|it| self.toml(key, it)).collect()),
            String(ref text) => self.replace(key, text).map_or(value, String),
            other => self.replace(key, &other.to_string()).map_or(other, |_| Integer(0)),
        }
    }

    /// Environment, INI and properties files. Programs skip an odd line only in the first.
    fn lines(&self, text: &str, is_env: bool) -> Option<String> {
        let (mut rest, mut section, mut out) = (text, "", String::new());
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            let (start, bare) = (std::mem::replace(&mut rest, after), line.trim());
            let heading = bare.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
            let cut = line.find('=').or_else(|| line.find(": "));
            let named = cut.map(|at| (line[..at].trim().trim_start_matches("export ").trim(), at));
            match (heading, named.filter(|(key, _)| is_key(key))) {
                _ if bare.is_empty() || bare.starts_with(['#', ';']) => {}
                (Some(name), _) if name.split([' ', '"']).all(|it| it.is_empty() || is_key(it)) => {
                    section = name;
                    out += bare;
                }
                (_, Some((key, at))) => {
                    let written = start[at + 1..].trim_start_matches([' ', '\t']);
                    let (quote, value, after) = split_value(written);
                    rest = after;
                    out += &start[..start.len() - written.len()];
                    out += &self.quote(&format!("{section}.{key}"), quote, value);
                }
                _ if is_env => {}
                _ => return None,
            }
            out.push('\n');
        }
        Some(out)
    }

    /// Block style only. A value of several lines becomes one stand-in.
    fn yaml(&self, text: &str) -> Option<String> {
        let (mut above, mut out) = (Vec::<(usize, &str)>::new(), String::new());
        let mut value_of = None;
        for line in text.lines().filter(|it| !it.trim().is_empty() && !it.trim().starts_with('#')) {
            let indent = line.len() - line.trim_start().len();
            if value_of.is_some_and(|column| indent > column) {
                continue;
            }
            let item = line.trim_start().trim_start_matches("- ").trim_start();
            let column = line.len() - item.len();
            let split = item.split_once(": ").or_else(|| Some((item.strip_suffix(':')?, "")));
            let split =
                split.filter(|(key, _)| *key == "<<" || is_key(key.trim_matches(['"', '\''])));
            above.retain(|(at, _)| *at < column);
            above.extend(split.map(|(key, _)| (column, key)));
            let written = match split {
                Some((_, value)) => value.trim_start(),
                None if column > indent => item,
                None if among("--- -", item.trim_end()) => "",
                None => return None,
            };
            let key: String = above.iter().flat_map(|(_, key)| [".", key]).collect();
            let (quote, value, _) = split_value(written);
            let is_anchor = value.strip_prefix(['&', '*']).is_some_and(is_key) && quote.is_empty();
            value_of =
                (!value.is_empty() && !is_anchor).then_some(split.map_or(indent, |_| column));
            out += &line[..line.len() - written.len()];
            out += &match value {
                _ if is_anchor => value.into(),
                _ if quote.is_empty() && value.starts_with(['|', '>']) => {
                    self.quote(&key, "", "\n")
                }
                _ => self.quote(&key, quote, value),
            };
            out.push('\n');
        }
        Some(out)
    }

    fn quote(&self, key: &str, quote: &str, value: &str) -> String {
        format!("{quote}{}{quote}", self.replace(key, value).as_deref().unwrap_or(value))
    }
}

/// The last line of a key in base64 also ends in `=`.
fn is_key(text: &str) -> bool {
    let is_name = |run: &str| {
        is_wordlike(run) || !run.contains(char::is_numeric) && run == run.to_uppercase()
    };
    !text.is_empty()
        && text.chars().all(|c| c.is_alphanumeric() || "_.-@".contains(c))
        && text.split(['_', '.', '-', '@']).all(is_name)
}

/// The quote that the value has, the value without it or a comment, and the lines that follow.
fn split_value(written: &str) -> (&str, &str, &str) {
    if let Some((value, after)) = quoted(written) {
        return (&written[..1], value, after.split_once('\n').map_or("", |(_, next)| next));
    }
    if written.starts_with("-----BEGIN") {
        let after = written.split_once("-----END").and_then(|(_, end)| end.split_once('\n'));
        return ("", "\n", after.map_or("", |(_, next)| next));
    }
    let (line, after) = written.split_once('\n').unwrap_or((written, ""));
    let value =
        if line.starts_with("# ") { "" } else { line.split(" #").next().unwrap_or_default() };
    ("", value.trim_end(), after)
}
