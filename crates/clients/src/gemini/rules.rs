//! Gemini CLI's policies and `tools.exclude`. It keeps those for its other tools by itself.

use crate::profile::{Profile, Setting};
use crate::rules::{ASK_HELP, PLAN_HELP, Rule, Test, not_kept};
use crate::settings::Settings;
use regex::Regex;
use serde_json::{Value, json};
use std::path::Path;

const SHELL: &str = "run_shell_command";
const EXCLUDE: [&str; 2] = ["tools", "exclude"];

/// `settings` are the person's, and gain what the repository excludes.
pub fn load(setting: &Setting<'_>, settings: &mut Settings, profile: &mut Profile) {
    let warn = |what: &str, file: &Path, help| setting.repository.warn(not_kept(what, file, help));
    exclude(&settings.texts(&EXCLUDE), &setting.own.join("settings.json"), profile);
    for file in setting.repository.along(".gemini/settings.json") {
        let theirs = setting.repository.settings(&file);
        exclude(&theirs.texts(&EXCLUDE), &file, profile);
        for path in [EXCLUDE, ["mcp", "excluded"]] {
            theirs.texts(&path).into_iter().for_each(|name| settings.push(&path, name));
        }
        if theirs.get(&["tools", "core"]).is_some() {
            warn("the list tools.core", &file, PLAN_HELP);
        }
    }

    let (mut ranked, mut inherited) = (Vec::new(), Vec::new());
    for (file, text) in setting.own_and_repositorys("policies", ".gemini/policies", "toml") {
        let Ok(policy) = Settings::parse_toml(&text) else {
            warn("the rules, which are not valid TOML,", &file, "correct the file");
            continue;
        };
        let is_own = file.is_absolute();
        for rule in policy.get(&["rule"]).and_then(Value::as_array).into_iter().flatten() {
            let decision = rule["decision"].as_str().unwrap_or_default();
            // The repository's rules can only forbid.
            if !is_own && decision == "deny" {
                inherited.push(rule.clone());
            }
            let Some((what, test)) = for_commands(rule) else { continue };
            match (decision, test.filter(|_| rule["subagent"].is_null())) {
                ("ask_user", _) => warn(&format!("the ask rule {what}"), &file, ASK_HELP),
                ("deny", None) => warn(&format!("the deny rule {what}"), &file, PLAN_HELP),
                (_, Some(test)) if is_own || decision == "deny" => {
                    let (source, denies) =
                        (format!("{what} in {}", file.display()), decision == "deny");
                    let rank = (is_own, rule["priority"].as_u64(), denies);
                    ranked.push((rank, Rule { source, test, denies }));
                }
                _ => {}
            }
        }
    }
    ranked.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    ranked.into_iter().for_each(|(_, rule)| profile.rules.push(rule));
    if let Ok(text) = toml::to_string(&json!({ "rule": inherited }))
        && !inherited.is_empty()
    {
        profile.stage(setting.folder.join("policies/pinion-project.toml"), text);
    }
}

fn exclude(names: &[String], file: &Path, profile: &mut Profile) {
    for name in names {
        let call = name.strip_suffix(')').and_then(|name| name.split_once('('));
        let prefix = call.filter(|(tool, _)| [SHELL, "ShellTool"].contains(tool));
        if let Some(test) = prefix.and_then(|(_, prefix)| Test::prefix(&[vec![prefix.into()]])) {
            let source = format!("{name} in {}", file.display());
            profile.rules.push(Rule { source, test, denies: true });
        }
    }
}

/// If the rule is about commands: its condition as a person reads it, and as a test if it is valid.
fn for_commands(rule: &Value) -> Option<(String, Option<Test>)> {
    let rule = Settings { fields: rule.as_object()?.clone(), ..Settings::default() };
    let (tools, prefixes) = (rule.texts(&["toolName"]), rule.texts(&["commandPrefix"]));
    let (regex, arguments) =
        (rule.texts(&["commandRegex"]).pop(), rule.texts(&["argsPattern"]).pop());
    let is_shell = tools.iter().any(|tool| tool == SHELL || tool == "*") || tools.is_empty();
    let is_for_others =
        ["mcpName", "toolAnnotations"].iter().any(|key| rule.fields.contains_key(*key));
    if !is_shell || is_for_others || rule.texts(&["modes"]) == ["plan"] {
        return None;
    }
    let json = |pattern: &str| Regex::new(pattern).ok().map(Test::Json);
    let (what, test) = match (regex, arguments) {
        _ if !prefixes.is_empty() => (prefixes.join(", "), Test::prefix(&[prefixes])),
        (Some(regex), _) => (regex.clone(), json(&format!(r#"\x00"command":"(?:{regex})"#))),
        (None, Some(pattern)) => (pattern.clone(), json(&pattern)),
        // A rule for all commands covers the tickets too.
        (None, None) => return None,
    };
    Some((format!("`{what}`"), test))
}
