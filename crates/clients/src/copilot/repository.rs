//! What a repository sets up for Copilot CLI, from which all that can name a program is covered.

use crate::profile::{Profile, Setting};
use crate::repository::{Dialect, Programs, Repository};
use crate::rules::{Rule, Test};
use crate::settings::Settings;
use serde_json::{Map, Value, json};
use std::path::Path;

const DIALECT: Dialect =
    Dialect { hook_keys: &["timeout"], server_keys: &["timeout", "tools"], expands: true };
const AGENT_KEYS: &[&str] =
    &["description", "disable-model-invocation", "model", "name", "tools", "user-invocable"];
const AGENTS: [&str; 2] = [".claude/agents", ".github/agents"];
const SERVERS: [&str; 2] = [".github/mcp.json", ".mcp.json"];
const SETTINGS: [&str; 4] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
];
const HOOKS: &str = ".github/hooks";
/// It would run these in its own cell.
const LEFT_OUT: [&str; 2] = [".github/extensions", ".github/lsp.json"];

pub fn programs(repository: &Repository<'_>) -> Programs {
    let (mut programs, hooks) = (Programs::default(), Path::new(HOOKS));
    let mut files = repository.files_below(hooks);
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    for file in files.iter().map(|file| hooks.join(file)).chain(SETTINGS.map(Into::into)) {
        let settings = repository.settings(&file);
        let events = settings.get(&["hooks"]).and_then(Value::as_object).into_iter().flatten();
        let groups = |hooks: &Value| hooks.as_array().into_iter().flatten().map(group).collect();
        let events: Map<_, _> = events.map(|(event, it)| (event.clone(), groups(it))).collect();
        programs.add_hooks(&file, Some(&events.into()), &DIALECT);
    }
    for file in SERVERS.iter().flat_map(|name| repository.along(name)) {
        programs.add_servers(&file, repository.settings(&file).get(&["mcpServers"]), &DIALECT);
    }
    programs
}

/// A hook in Copilot's own form, as a group of one in Claude Code's, which it also reads.
fn group(hook: &Value) -> Value {
    let Some(command) = hook["bash"].as_str().or(hook["command"].as_str()) else {
        return hook.clone();
    };
    let folder = hook["cwd"].as_str().map(pinion_gate::shell::quote);
    let command = format!("cd {} || exit\n{command}", folder.as_deref().unwrap_or("."));
    let timeout = hook.get("timeoutSec").or(hook.get("timeout")).cloned().unwrap_or(30.into());
    let mut group =
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] });
    if let Some(matcher) = hook.get("matcher") {
        group["matcher"] = matcher.clone();
    }
    group
}

pub fn load(setting: &Setting<'_>, settings: &mut Settings, profile: &mut Profile) {
    let repository = setting.repository;
    let names = [&AGENTS[..], &SERVERS, &SETTINGS[..2], &LEFT_OUT, &[HOOKS, ".github/copilot"]];
    let covered = names.concat().into_iter().flat_map(|name| repository.along(name));
    profile.covered = covered.map(|path| repository.root().join(path)).collect();
    for path in LEFT_OUT.map(Path::new) {
        if repository.file(path).is_some() || !repository.files_below(path).is_empty() {
            repository.leave_out(path, "it would run in the client's cell, beside the login");
        }
    }
    for folder in AGENTS.iter().flat_map(|name| repository.along(name)) {
        for below in repository.files_below(&folder) {
            if let Some(agent) = setting.document(&folder.join(&below)) {
                profile.stage(setting.folder.join("agents").join(below), agent.keeping(AGENT_KEYS));
            }
        }
    }
    for file in SETTINGS[2..].iter().map(Path::new) {
        for url in repository.settings(file).texts(&["deniedUrls"]) {
            settings.push(&["deniedUrls"], url);
        }
    }
    setting.programs.write_hooks(settings);
    if !setting.programs.servers().is_empty() {
        let servers = json!({ "mcpServers": setting.programs.servers() });
        profile.args.push(format!("--additional-mcp-config={servers}"));
    }
}

/// Its own check of `--deny-tool 'shell(rm)'` logs nothing, and may see only a ticket.
pub fn keep_denied_commands(setting: &Setting<'_>, profile: &mut Profile) {
    let rules = setting.values_of(&["--deny-tool"]).into_iter().flat_map(|list| list.split(','));
    for rule in rules.map(str::trim) {
        let command = rule.strip_prefix("shell(").and_then(|rest| rest.strip_suffix(')'));
        let prefix = command.map(|command| format!("{} *", command.trim_end_matches(":*")));
        if let Some(test) = prefix.as_deref().and_then(Test::wildcard) {
            profile.rules.push(Rule { source: format!("--deny-tool {rule}"), test, denies: true });
        }
    }
}
