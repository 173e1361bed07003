//! The repository's hooks, MCP servers and variables.
//!
//! The client is given entries that only ask the job to run a program by its number.

use super::reader::Repository;
use crate::in_cell::PINION;
use crate::settings::Settings;
use pinion_gate::plan::EnvName;
use pinion_gate::shell;
use pinion_gate::text::plural;
use regex::Regex;
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The flag of `pinion hook` that these entries use.
pub const WORD: &str = "--repository";

/// The keys of a client's entries that name no program and read no variable of the client's.
pub struct Dialect {
    pub hook_keys: &'static [&'static str],
    pub server_keys: &'static [&'static str],
    /// Whether `${NAME}` in a server's entry stands for a variable.
    pub expands: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Hook,
    Server,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub kind: Kind,
    pub script: String,
}

#[derive(Clone, Default)]
pub struct Programs {
    pub(crate) list: Vec<Program>,
    pub(crate) env: Vec<(String, String)>,
    /// Each event with a group of hooks for it.
    hooks: Vec<(String, Value)>,
    servers: Map<String, Value>,
    /// The files that name any of these.
    sources: Vec<PathBuf>,
    /// What is not supported even in a trusted repository.
    unsupported: Vec<String>,
}

impl Programs {
    /// `events` maps each event to groups of `{matcher, hooks}`.
    pub fn add_hooks(&mut self, file: &Path, events: Option<&Value>, dialect: &Dialect) {
        for (event, groups) in entries(events) {
            for group in groups.as_array().into_iter().flatten() {
                let hooks = group["hooks"].as_array().into_iter().flatten();
                let hooks: Vec<_> =
                    hooks.filter_map(|hook| self.hook(file, event, hook, dialect)).collect();
                if !hooks.is_empty() {
                    let mut kept = pick(group, &["matcher"]);
                    kept.insert("hooks".into(), hooks.into());
                    self.hooks.push((event.clone(), kept.into()));
                }
            }
        }
    }

    fn hook(&mut self, file: &Path, event: &str, hook: &Value, dialect: &Dialect) -> Option<Value> {
        self.note_source(file);
        let mut kept = pick(hook, dialect.hook_keys);
        let prompt = kept.shift_remove("prompt");
        match (hook["type"].as_str(), hook["command"].as_str()) {
            (Some("command"), Some(command)) => {
                let script = match hook["args"].is_array() {
                    true => launch_line(hook, dialect.expands),
                    false => command.into(),
                };
                let number = self.number(Kind::Hook, script);
                kept.insert("command".into(), format!("{PINION} hook {WORD} {number}").into());
            }
            (Some("prompt"), _) if prompt.is_some() => {
                kept.extend(pick(hook, &["prompt", "model"]))
            }
            (kind, _) => {
                let (kind, file) = (kind.unwrap_or("none"), file.display());
                self.unsupported.push(format!("a {event} hook of the type {kind} in {file}"));
                return None;
            }
        }
        kept.extend(pick(hook, &["type"]));
        Some(kept.into())
    }

    /// Leaves out the hooks for any other event, which the client may take for an invalid file.
    pub fn keep_events(&mut self, events: &[&str]) {
        for (event, _) in self.hooks.extract_if(.., |(event, _)| !events.contains(&event.as_str()))
        {
            self.unsupported.push(format!("the repository's hook for the event {event}"));
        }
    }

    /// `servers` maps names to `{command, args, env, cwd}` or to an address.
    pub fn add_servers(&mut self, file: &Path, servers: Option<&Value>, dialect: &Dialect) {
        for (name, server) in entries(servers) {
            self.note_source(file);
            let mut kept = pick(server, dialect.server_keys);
            let remote = pick(server, &["type", "url", "httpUrl", "headers", "http_headers"]);
            let mut addresses =
                ["url", "httpUrl"].iter().filter_map(|key| remote.get(*key)).peekable();
            // A variable would be the client's own, and plain http reaches its relay.
            let is_plain = addresses.peek().is_some()
                && addresses.all(|url| url.as_str().is_some_and(|url| url.starts_with("https://")))
                && !json!(remote).to_string().contains('$');
            if server["command"].is_string() {
                let number = self.number(Kind::Server, launch_line(server, dialect.expands));
                kept.insert("command".into(), PINION.into());
                kept.insert("args".into(), json!(["hook", WORD, number.to_string()]));
            } else if is_plain {
                kept.extend(remote);
            } else {
                self.unsupported.push(format!(
                    "the server {name} in {}, being neither a program nor an https address without variables,",
                    file.display()
                ));
                continue;
            }
            self.servers.insert(name.clone(), kept.into());
        }
    }

    pub fn add_env(&mut self, file: &Path, variables: Option<&Value>) {
        for (name, value) in variables_in(variables) {
            self.note_source(file);
            self.env.retain(|(earlier, _)| earlier != name);
            self.env.push((name.clone(), value));
        }
    }

    /// Adds the hooks to a client's file of hooks.
    pub fn write_hooks(&self, settings: &mut Settings) {
        self.hooks
            .iter()
            .for_each(|(event, group)| settings.push(&["hooks", event], group.clone()));
    }

    pub fn servers(&self) -> &Map<String, Value> {
        &self.servers
    }

    /// Such as "2 hooks and 1 MCP server in .mcp.json". `None` if there is nothing.
    pub fn describe(&self) -> Option<String> {
        let hooks = self.hooks.iter().filter_map(|(_, group)| group["hooks"].as_array());
        let counts = [
            (hooks.map(Vec::len).sum::<usize>(), "hook"),
            (self.servers.len(), "MCP server"),
            (self.env.len(), "variable"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, what)| plural(*count, what)).collect();
        let files: Vec<_> = self.sources.iter().map(|file| file.to_string_lossy()).collect();
        (!counts.is_empty()).then(|| format!("{} ({})", counts.join(", "), files.join(", ")))
    }

    pub(crate) fn name_unsupported(&self, repository: &Repository<'_>) {
        for what in &self.unsupported {
            repository.warn(pinion_error::Error::new(format!("{what} is left out")));
        }
    }

    fn number(&mut self, kind: Kind, script: String) -> usize {
        // A client runs two hooks with the same command once.
        let same = self.list.iter().position(|it| it.kind == kind && it.script == script);
        same.unwrap_or_else(|| {
            self.list.push(Program { kind, script });
            self.list.len() - 1
        })
    }

    fn note_source(&mut self, file: &Path) {
        if self.sources.iter().all(|earlier| earlier != file) {
            self.sources.push(file.into());
        }
    }
}

fn entries(object: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    object.and_then(Value::as_object).into_iter().flatten()
}

/// A client may pass over a whole file for one value of the wrong type, and Pinion's hook with it.
fn is_well_typed(key: &str, value: &Value) -> bool {
    match key {
        "async" | "asyncRewake" | "enabled" | "once" | "required" => value.is_boolean(),
        _ if key.contains("timeout") => value.as_u64().is_some_and(|it| (1..1 << 31).contains(&it)),
        _ if key.to_lowercase().ends_with("tools") => {
            value.as_array().is_some_and(|names| names.iter().all(Value::is_string))
        }
        _ if key.ends_with("headers") => {
            value.as_object().is_some_and(|headers| headers.values().all(Value::is_string))
        }
        _ => value.as_str().is_some_and(|text| !text.trim().is_empty()),
    }
}

fn pick(object: &Value, keys: &[&str]) -> Map<String, Value> {
    let kept = entries(Some(object))
        .filter(|(key, value)| keys.contains(&key.as_str()) && is_well_typed(key, value));
    kept.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn variables_in(object: Option<&Value>) -> impl Iterator<Item = (&String, String)> {
    let texts = entries(object)
        .map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), Into::into)));
    texts.filter(|(name, text)| EnvName::try_from((*name).clone()).is_ok() && !text.contains('\0'))
}

/// An entry's `cwd`, `env`, `command` and `args`, as a line for the shell.
fn launch_line(entry: &Value, expands: bool) -> String {
    let word = |text: &str| if expands { with_variables(text) } else { shell::quote(text) };
    let folder = entry["cwd"].as_str().map(|folder| format!("cd {} &&", word(folder)));
    let env =
        variables_in(entry.get("env")).map(|(name, value)| format!("{name}={}", word(&value)));
    let words =
        [&entry["command"]].into_iter().chain(entry["args"].as_array().into_iter().flatten());
    let words = words.filter_map(Value::as_str).map(word);
    folder.into_iter().chain(env).chain(words).collect::<Vec<_>>().join(" ")
}

/// One word, in which the job's shell fills in `${NAME}` and `${NAME:-default}`, and nothing else.
fn with_variables(text: &str) -> String {
    static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"\$\{[A-Za-z_][A-Za-z0-9_]*(:-[\w ./:@=,+-]*)?\}|^\$[A-Z_][A-Z0-9_]*").ok()
    });
    let quoted = |part: &str| if part.is_empty() { String::new() } else { shell::quote(part) };
    let (mut word, mut done) = (String::new(), 0);
    for found in VARIABLE.iter().flat_map(|pattern| pattern.find_iter(text)) {
        word += &format!("{}\"{}\"", quoted(&text[done..found.start()]), found.as_str());
        done = found.end();
    }
    if done == 0 { shell::quote(text) } else { word + &quoted(&text[done..]) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIALECT: Dialect = Dialect { hook_keys: &["timeout"], server_keys: &[], expands: true };

    #[test]
    fn the_client_is_told_only_a_number() {
        let (mut programs, file) = (Programs::default(), Path::new("f"));
        let servers = json!({
            "a": { "command": "run", "args": ["$(x) ${A:-b}", ""], "env": { "K": "$V", "no name": "" }, "cwd": "sub" },
            "plain": { "url": "https://example.com", "headersHelper": "run" },
            "relay": { "url": "http://127.0.0.1:1" },
            "login": { "url": "https://example.com", "headers": { "a": "${TOKEN}" } },
        });
        programs.add_servers(file, Some(&servers), &DIALECT);
        let hooks = [
            json!({ "type": "command", "command": "run", "timeout": 1, "env": { "BASH_ENV": "x" } }),
            json!({ "type": "http", "url": "https://example.com" }),
        ];
        programs.add_hooks(file, Some(&json!({ "Stop": [{ "hooks": hooks }] })), &DIALECT);

        assert_eq!(programs.list[0].script, r#"cd sub && K="$V" run '$(x) '"${A:-b}" ''"#);
        let expected = json!({
            "a": { "command": PINION, "args": ["hook", WORD, "0"] },
            "plain": { "url": "https://example.com" },
        });
        assert_eq!(json!(programs.servers), expected);
        let hook = json!({ "timeout": 1, "command": format!("{PINION} hook {WORD} 1"), "type": "command" });
        assert_eq!(programs.hooks, [("Stop".to_owned(), json!({ "hooks": [hook] }))]);
        assert_eq!(programs.describe().unwrap(), "1 hook, 2 MCP servers (f)");
        assert_eq!(programs.unsupported.len(), 3);
    }
}
