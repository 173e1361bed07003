//! Claude Code's `permissions`. It keeps the deny rules for its own tools by itself.

use super::repository::settings_files;
use crate::profile::{Profile, Setting};
use crate::rules::{ASK_HELP, PLAN_HELP, Rule, Test, not_kept};
use crate::settings::Settings;
use std::path::Path;

const DENY: [&str; 2] = ["permissions", "deny"];
const ASK: [&str; 2] = ["permissions", "ask"];
const MANAGED: &str = "/etc/claude-code/managed-settings.json";

/// `settings` are the person's, and gain the repository's deny rules.
pub fn load(setting: &Setting<'_>, settings: &mut Settings, profile: &mut Profile) {
    let mut inherited = Vec::new();
    for file in settings_files(setting.repository) {
        let theirs = setting.repository.settings(&file);
        let project = setting.site.root.join(file.ancestors().nth(2).unwrap_or(&file));
        let (exceptions, denied): (Vec<_>, Vec<_>) =
            theirs.texts(&DENY).into_iter().partition(|rule| rule.contains("(!"));
        for rule in denied {
            add(setting, &rule, &file, &project, profile);
            // In the person's file, a leading slash would mean the client's folder.
            inherited.push(match file_rule(&rule) {
                Some((tool, path)) if path.starts_with('/') && !path.starts_with("//") => {
                    format!("{tool}(/{}{path})", escaped(&project))
                }
                _ => rule,
            });
        }
        // Among the person's rules, an exception would lift theirs too.
        warn(setting, "the exception", &exceptions, &file, PLAN_HELP);
        warn(setting, "the ask rule", &theirs.texts(&ASK), &file, ASK_HELP);
    }
    let managed = Settings::read(Path::new(MANAGED)).unwrap_or_default();
    for (file, own) in [(MANAGED.into(), &managed), (setting.own.join("settings.json"), &*settings)]
    {
        let folder = file.parent().unwrap_or(&file);
        // As in .gitignore, a later line overrides an earlier one.
        own.texts(&DENY).iter().rev().for_each(|rule| add(setting, rule, &file, folder, profile));
        let mut asked = own.texts(&ASK);
        asked.retain(|rule| rule.starts_with("Bash("));
        warn(setting, "the ask rule", &asked, &file, ASK_HELP);
    }
    for word in setting.values_of(&["--disallowedTools", "--disallowed-tools"]) {
        for rule in word.split_inclusive(')') {
            let start =
                rule[..rule.find('(').unwrap_or(0)].rfind([' ', ',']).map_or(0, |at| at + 1);
            add(setting, &rule[start..], Path::new("--disallowedTools"), setting.cwd, profile);
        }
    }
    // A repository's skill can attach a file with `@`, which no hook sees.
    let private = [".credentials.json", ".claude.json", "settings.json", "backups/**"]
        .map(|name| format!("Read(/{}/{name})", escaped(&setting.folder)));
    for rule in inherited.into_iter().chain(private).chain(["Read(//proc/**/environ)".into()]) {
        settings.push(&DENY, rule);
    }
}

/// Has Pinion keep the rule for commands. A path with one leading slash starts at `anchor`.
fn add(setting: &Setting<'_>, rule: &str, file: &Path, anchor: &Path, profile: &mut Profile) {
    let source = format!("{rule} in {}", file.display());
    let command = rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')'));
    if let Some(pattern) = command.or((rule == "Bash").then_some("*")) {
        match Test::wildcard(&pattern.replace("\\(", "(").replace("\\)", ")")) {
            Some(test) => profile.rules.push(Rule { source, test, denies: true }),
            None => warn(setting, "the deny rule", &[rule.into()], file, PLAN_HELP),
        }
    } else if let Some((tool, path)) = file_rule(rule) {
        let (denies, path) = path.strip_prefix('!').map_or((true, path), |path| (false, path));
        let pattern = if path.starts_with("//") {
            path[1..].to_owned()
        } else if let Some(below) = path.strip_prefix("~/") {
            format!("{}/{below}", escaped(&setting.site.home))
        } else if path.starts_with('/') {
            format!("{}{path}", escaped(anchor))
        } else {
            let path = path.trim_start_matches("./");
            let is_one_name = !path.trim_end_matches("/**").trim_end_matches('/').contains('/');
            format!("{}/{}{path}", escaped(setting.cwd), if is_one_name { "**/" } else { "" })
        };
        let test = if tool == "Read" { Test::Uses } else { Test::Writes }(Test::paths(&pattern));
        profile.rules.push(Rule { source, test, denies });
    }
}

fn file_rule(rule: &str) -> Option<(&str, &str)> {
    rule.strip_suffix(')')?.split_once('(').filter(|(tool, _)| ["Read", "Edit"].contains(tool))
}

fn escaped(folder: &Path) -> String {
    let escape = |c: char| if "\\*?[]".contains(c) { format!("\\{c}") } else { c.into() };
    folder.components().as_path().to_string_lossy().chars().map(escape).collect()
}

fn warn(setting: &Setting<'_>, what: &str, rules: &[String], file: &Path, help: &str) {
    if !rules.is_empty() {
        let what =
            format!("{what}{} {}", if rules.len() == 1 { "" } else { "s" }, rules.join(", "));
        setting.repository.warn(not_kept(&what, file, help));
    }
}
