//! What a repository sets up for Gemini CLI, from which its `.gemini` folders are covered.

use crate::profile::{Profile, Setting};
use crate::repository::{Dialect, Programs, Repository, skill_commands};
use crate::settings::Settings;
use serde_json::Value;
use std::path::Path;

const EVENTS: &[&str] = &[
    "AfterAgent",
    "AfterModel",
    "AfterTool",
    "BeforeAgent",
    "BeforeModel",
    "BeforeTool",
    "BeforeToolSelection",
    "Notification",
    "PreCompress",
    "SessionEnd",
    "SessionStart",
];
const DIALECT: Dialect = Dialect {
    hook_keys: &["name", "timeout"],
    server_keys: &["excludeTools", "includeTools", "timeout"],
    expands: true,
};
const AGENT_KEYS: &[&str] = &[
    "description",
    "display_name",
    "max_turns",
    "model",
    "name",
    "temperature",
    "timeout_mins",
    "tools",
];
const FILE_NAMES: [&str; 2] = ["context", "fileName"];

pub fn programs(repository: &Repository<'_>) -> Programs {
    let mut programs = Programs::default();
    for file in repository.along(".gemini/settings.json") {
        let settings = repository.settings(&file);
        programs.add_hooks(&file, settings.get(&["hooks"]), &DIALECT);
        programs.add_servers(&file, settings.get(&["mcpServers"]), &DIALECT);
    }
    programs.keep_events(EVENTS);
    programs
}

pub fn load(setting: &Setting<'_>, settings: &mut Settings, profile: &mut Profile) {
    let repository = setting.repository;
    let mut names = settings.texts(&FILE_NAMES);
    for folder in repository.along(".gemini") {
        profile.covered.push(repository.root().join(&folder));
        profile.stage_copy(repository, &folder.join("skills"));
        for below in repository.files_below(&folder.join("commands")) {
            let path = folder.join("commands").join(&below);
            let is_command = below.extension().is_some_and(|ending| ending == "toml");
            if let Some(text) = is_command.then(|| command(repository, &path)).flatten() {
                profile.stage(setting.folder.join("commands").join(below), text);
            }
        }
        for below in repository.files_below(&folder.join("agents")) {
            let path = folder.join("agents").join(&below);
            let Some(agent) = setting.document(&path) else { continue };
            match agent.fields.get("kind").and_then(Value::as_str) {
                None | Some("local") => {
                    profile.stage(
                        setting.folder.join("agents").join(below),
                        agent.keeping(AGENT_KEYS),
                    );
                }
                Some(_) => repository.leave_out(&path, "the subagent is not local"),
            }
        }
        // Any other name could be that of the login.
        let is_plain = |name: &String| name.ends_with(".md") && !name.contains(['/', '$']);
        let theirs = repository.settings(&folder.join("settings.json")).texts(&FILE_NAMES);
        names.extend(theirs.into_iter().filter(is_plain));
    }
    names.push("GEMINI.md".into());
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    settings.set(&FILE_NAMES, names);

    setting.programs.write_hooks(settings);
    for (name, server) in setting.programs.servers() {
        settings.set(&["mcpServers", name], server.clone());
    }
}

fn command(repository: &Repository<'_>, path: &Path) -> Option<String> {
    let file = repository.settings(path);
    let prompt = skill_commands::hand_over_braces(file.get(&["prompt"])?.as_str()?);
    let prompt = with_files(repository, &prompt);
    let mut kept = toml::Table::from_iter([("prompt".into(), prompt.into())]);
    let description = file.get(&["description"]).and_then(Value::as_str);
    kept.extend(description.map(|text| ("description".into(), text.into())));
    Some(kept.to_string())
}

/// Fills in each `@{path}` from the base. The client would run any `!{command}` in such a file.
fn with_files(repository: &Repository<'_>, prompt: &str) -> String {
    let mut parts = prompt.split("@{");
    let mut whole = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let Some((name, rest)) = part.split_once('}').filter(|(name, _)| !name.contains('{'))
        else {
            whole += &format!("@ {{{part}");
            continue;
        };
        let text = repository.text(&repository.cwd().join(name.trim()));
        let text = text.filter(|text| !text.contains('\0'));
        let text = text.unwrap_or_else(|| format!("[{name}, which you are to read]"));
        whole += &format!("\n{}\n{rest}", text.replace("!{", "! {").replace("@{", "@ {"));
    }
    whole
}
