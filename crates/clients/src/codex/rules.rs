//! Codex's `rules/*.rules`, of which Pinion reads the `prefix_rule` calls that are spelled out.

use crate::profile::{Profile, Setting};
use crate::rules::{ASK_HELP, PLAN_HELP, Rule, Test, not_kept};
use crate::settings::Settings;
use serde_json::Value;

pub fn load(setting: &Setting<'_>, config: &Settings, profile: &mut Profile) {
    let warn = |what: &str, file, help| setting.repository.warn(not_kept(what, file, help));
    let files = setting.own_and_repositorys("rules", ".codex/rules", "rules");
    for (file, text) in &files {
        let (calls, mut is_whole) = prefix_rules(text);
        for call in calls {
            let choices = call["pattern"].as_array().into_iter().flatten().map(choices);
            let choices: Vec<_> = choices.collect();
            let words = choices.iter().map(|words| words.join("|")).collect::<Vec<_>>().join(" ");
            match (call["decision"].as_str(), Test::prefix(&choices)) {
                (Some("forbidden"), Some(test)) if !choices.is_empty() => {
                    let source = format!("`{words}` in {}", file.display());
                    profile.rules.push(Rule { source, test, denies: true });
                }
                (Some("forbidden"), _) => is_whole = false,
                (Some("prompt"), _) => warn(&format!("the prompt rule `{words}`"), file, ASK_HELP),
                _ => {}
            }
        }
        if !is_whole && text.contains("forbidden") {
            warn("the rules that are computed, or are no `prefix_rule`,", file, PLAN_HELP);
        }
    }
    let theirs = setting.repository.along(".codex/config.toml");
    let theirs: Vec<_> =
        theirs.into_iter().map(|it| (setting.repository.settings(&it), it)).collect();
    let own = setting.own.join("config.toml");
    for (config, file) in theirs.iter().map(|(config, file)| (config, file)).chain([(config, &own)])
    {
        let profiles = config.get(&["permissions"]).and_then(Value::as_object);
        for (name, _) in
            profiles.into_iter().flatten().filter(|(_, it)| it["filesystem"].is_object())
        {
            warn(&format!("the rules of [permissions.{name}.filesystem]"), file, PLAN_HELP);
        }
    }
}

/// An element of a pattern is a word, or a list of words.
fn choices(element: &Value) -> Vec<String> {
    let words = element.as_array().map_or(std::slice::from_ref(element), Vec::as_slice);
    words.iter().filter_map(Value::as_str).map(Into::into).collect()
}

/// The arguments of each call that has only literals, and whether the file has nothing else.
fn prefix_rules(text: &str) -> (Vec<Value>, bool) {
    let tokens = r##"(?s)#[^\n]*|""".*?"""|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|\S"##;
    let Ok(tokens) = regex::Regex::new(tokens) else { return (Vec::new(), false) };
    let tokens = tokens.find_iter(text).map(|found| found.as_str());
    let tokens: Vec<_> = tokens.filter(|token| !token.starts_with('#')).collect();
    let (mut calls, mut is_whole) = (Vec::new(), true);
    for statement in tokens.split_inclusive(|token| *token == ")") {
        let start = statement.iter().rposition(|token| *token == "prefix_rule");
        let call = start.and_then(|at| serde_json::from_str(&as_json(&statement[at + 1..])).ok());
        is_whole &= start == Some(0) && call.is_some();
        calls.extend(call);
    }
    (calls, is_whole)
}

/// Keyword arguments with literal values are a JSON object, but for their punctuation.
fn as_json(tokens: &[&str]) -> String {
    let spell = |(at, token): (usize, &&str)| match (*token, tokens.get(at + 1).copied()) {
        ("(", _) => "{".into(),
        (")", _) => "}".into(),
        ("=", _) => ":".into(),
        (",", Some(")" | "]")) => String::new(),
        (_, Some("=")) => Value::from(*token).to_string(),
        _ if token.starts_with('\'') || token.starts_with("\"\"\"") => {
            Value::from(token.trim_matches(['\'', '"'])).to_string()
        }
        _ => (*token).to_owned(),
    };
    tokens.iter().enumerate().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn literal_calls_are_read_and_others_are_noticed() {
        let literal = "# don't\nprefix_rule(\n pattern = ['git', [\"push\", \"pull\",],], # (why)\n decision=\"forbidden\", justification = \"a # b)\",\n)\n";
        let call = json!({ "pattern": ["git", ["push", "pull"]], "decision": "forbidden", "justification": "a # b)" });
        assert_eq!(prefix_rules(literal), (vec![call.clone()], true));
        let computed = format!("WORDS = ['rm']\nprefix_rule(pattern = WORDS)\n{literal}");
        assert_eq!(prefix_rules(&computed), (vec![call], false));
    }
}
