//! Names the lines of a valid plan that a person should look at twice. It decides nothing.

mod commands;

use crate::hidden::{self, Entry, Secrecy};
use crate::plan::{Places, Plan, RequestRule, Stage};
use crate::text::escape_block;
use serde::Serialize;

/// One doubtful line. No field quotes the plan, so none can repeat a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    /// As [`Places`] spells it.
    pub key: String,
    pub line: usize,
    pub message: &'static str,
    pub help: &'static str,
}

/// A rule's id, what is wrong, and the fix.
type Rule = (&'static str, &'static str, &'static str);

const LITERAL_SECRET: Rule = (
    "literal-secret",
    "a secret seems to be written out here, where every job can read it",
    "replace it, keep the new one in a variable, and name that in a [[shell.command]]'s `secrets`",
);
const SECRET_IN_ENV: Rule = (
    "secret-in-env",
    "this variable's name suggests a secret, and every command gets it unmasked",
    "move it to the `secrets` of the one [[shell.command]] that needs it",
);
const BROAD_PATH: Rule = (
    "broad-path",
    "this shows the job a whole home, a whole disk or a store of credentials",
    "list only the folders that the tools need, like \"~/.rustup\"",
);
const NOT_A_GLOB: Rule = (
    "not-a-glob",
    "only `*` and `**` are wildcards, so this matches just a file with this very name",
    "write it with `*`, or list each path",
);
const INVISIBLE_TEXT: Rule = (
    "invisible-text",
    "this holds a control, invisible or text-reordering character",
    "type the line again",
);
const NEVER_DONE: Rule = (
    "never-done",
    "the stage allows no commands, so these can never pass",
    "raise `stage`, or remove `done_when`",
);

const CREDENTIAL_WRITES: Rule = (
    "credential-writes",
    "any command can change things in your name by this rule, and that cannot be undone",
    "keep it only if the task needs it, with the narrowest path",
);
const CREDENTIAL_ALL_PATHS: Rule = (
    "credential-all-paths",
    "any command can use the token on every path of this host",
    "name the paths that the task needs, like \"GET /repos/acme/app/**\"",
);

/// The findings for `plan`, in the order of `text`, from which it was parsed.
pub fn lint(plan: &Plan, text: &str) -> Vec<Finding> {
    let mut found: Vec<(String, Rule)> = Vec::new();
    for (key, line) in command_lines(plan) {
        let mut rules = commands::judge(&line);
        rules.extend(holds_secret(&line).then_some(LITERAL_SECRET));
        rules.extend((escape_block(&line) != line).then_some(INVISIBLE_TEXT));
        found.extend(rules.into_iter().map(|rule| (key.clone(), rule)));
    }
    for (key, text) in [("task", &plan.task), ("network.proxy", &plan.network.proxy)] {
        let text = text.as_deref().unwrap_or_default();
        let secret = has_token(text) || has_url_password(text);
        found.extend(secret.then(|| (key.into(), LITERAL_SECRET)));
        found.extend((escape_block(text) != text).then(|| (key.into(), INVISIBLE_TEXT)));
    }
    let files = &plan.files;
    found.extend(entries("shell.env", &plan.shell.env, SECRET_IN_ENV, |name| names_secret(name)));
    found.extend(entries("files.outside", &files.outside, BROAD_PATH, |path| is_broad(path)));
    found.extend(entries("files.cache", &files.cache, BROAD_PATH, |path| is_broad(path)));
    for (key, patterns) in [
        ("files.write", &files.write),
        ("files.hide", &files.hide),
        ("files.reveal", &files.reveal),
        ("files.redact", &files.redact),
    ] {
        found.extend(entries(key, patterns, NOT_A_GLOB, |pattern| {
            pattern.as_str().contains(['?', '{']) || pattern.as_str().starts_with('!')
        }));
    }
    for (at, credential) in plan.network.credential.iter().enumerate() {
        let (key, rules) = (format!("network.credential[{at}].allow"), &credential.allow);
        found.extend(entries(&key, rules, CREDENTIAL_WRITES, RequestRule::allows_writes));
        found.extend(entries(&key, rules, CREDENTIAL_ALL_PATHS, RequestRule::allows_all_paths));
    }
    if plan.stage < Stage::DryRun && !plan.agent.done_when.is_empty() {
        found.push(("agent.done_when".into(), NEVER_DONE));
    }

    let places = Places::new(text);
    let finding = |(key, (rule, message, help)): (String, Rule)| Finding {
        line: places.line(&key).unwrap_or(1),
        rule,
        key,
        message,
        help,
    };
    let mut findings: Vec<_> = found.into_iter().map(finding).collect();
    findings.sort_by_key(|finding| finding.line);
    findings
}

fn entries<T>(key: &str, list: &[T], rule: Rule, hit: impl Fn(&T) -> bool) -> Vec<(String, Rule)> {
    let hits = list.iter().enumerate().filter(|(_, entry)| hit(entry));
    hits.map(|(at, _)| (format!("{key}[{at}]"), rule)).collect()
}

fn command_lines(plan: &Plan) -> impl Iterator<Item = (String, String)> {
    let allowed = plan.shell.allow.iter().enumerate();
    let granted = plan.shell.command.iter().enumerate();
    let verifiers = plan.verify.iter().enumerate();
    allowed
        .map(|(at, line)| (format!("shell.allow[{at}]"), line.to_string()))
        .chain(granted.map(|(at, one)| (format!("shell.command[{at}].run"), one.run.to_string())))
        .chain(
            verifiers.map(|(at, one)| (format!("verify[{at}].run"), crate::shell::join(&one.run))),
        )
}

fn is_broad(path: &str) -> bool {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let credentials = crate::ProjectPath::new(parts.join("/"))
        .is_some_and(|path| hidden::built_in(&path, Entry::Folder) == Secrecy::Hidden);
    credentials
        || matches!(
            parts[..],
            [] | ["~" | "root" | "home"] | ["home", _] | ["~", ".config" | ".local"]
        )
}

fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace('-', "_");
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "API_KEY", "APIKEY", "ACCESS_KEY", "SECRET_KEY"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

fn is_literal(value: &str) -> bool {
    value.len() >= 8 && !value.contains(['$', '`']) && !value.starts_with(['-', '/', '.'])
}

fn has_token(text: &str) -> bool {
    crate::secrets::Detector::default().found_in(text.as_bytes())
}

fn has_url_password(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        let password = authority.rsplit_once('@').and_then(|(user, _)| user.split_once(':'));
        password.is_some_and(|(_, password)| !password.is_empty() && !password.contains('$'))
    })
}

fn holds_secret(line: &str) -> bool {
    let words: Vec<_> = line.split([' ', '\t', '\n']).map(|w| w.replace(['"', '\''], "")).collect();
    let assigned = |word: &String| {
        word.split_once('=').is_some_and(|(name, value)| names_secret(name) && is_literal(value))
    };
    let follows = |pair: &[String]| {
        matches!(pair, [name, value] if is_literal(value)
            && (name == "Bearer" || name.starts_with("--") && names_secret(name)))
    };
    has_token(line)
        || has_url_password(line)
        || words.iter().any(assigned)
        || words.windows(2).any(follows)
}
