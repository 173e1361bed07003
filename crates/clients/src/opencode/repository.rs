//! What a repository sets up for OpenCode, from which its settings and `.opencode` are covered.

use super::config;
use crate::profile::{Profile, Setting};
use crate::repository::{Dialect, Programs, Repository};
use crate::rules::not_kept;
use crate::settings::Settings;
use serde_json::{Map, Value, json};
use std::path::PathBuf;

const DIALECT: Dialect = Dialect { hook_keys: &[], server_keys: &["timeout"], expands: true };
const COVERED: [&str; 3] = ["opencode.json", "opencode.jsonc", ".opencode"];
const DOCUMENT_KEYS: &[&str] = &[
    "agent",
    "description",
    "hidden",
    "mode",
    "model",
    "steps",
    "subtask",
    "temperature",
    "top_p",
];
const IN_PROCESS: &str = "it would run inside the client, beside the login";

fn settings_files(repository: &Repository<'_>) -> Vec<(PathBuf, Settings)> {
    let names =
        ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
    let read = |file: PathBuf| {
        let parsed = config::parse(&repository.text(&file)?);
        let settings = parsed.map_err(|why| repository.leave_out(&file, why)).ok()?;
        Some((file, settings))
    };
    names.iter().flat_map(|name| repository.along(name)).filter_map(read).collect()
}

pub fn programs(repository: &Repository<'_>) -> Programs {
    let mut programs = Programs::default();
    for (file, settings) in settings_files(repository) {
        let servers = settings.get(&["mcp"]).and_then(Value::as_object).into_iter().flatten();
        let servers = servers.filter(|(_, server)| server["enabled"] != false);
        let servers: Map<_, _> = servers.map(|(name, it)| (name.clone(), usual_form(it))).collect();
        programs.add_servers(&file, Some(&servers.into()), &DIALECT);
    }
    programs
}

/// A server's entry as other clients spell it.
fn usual_form(server: &Value) -> Value {
    let text = server.to_string().replace("{env:", "${");
    let mut server: Value = serde_json::from_str(&text).unwrap_or_default();
    if let Some((program, args)) =
        server["command"].as_array().cloned().as_deref().and_then(<[_]>::split_first)
    {
        (server["command"], server["args"]) = (program.clone(), json!(args));
        server["env"] = server["environment"].take();
    }
    server
}

/// Returns the repository's instructions, which OpenCode does not read once its settings are off.
pub fn load(setting: &Setting<'_>, config: &mut Settings, profile: &mut Profile) -> String {
    let repository = setting.repository;
    let covered = COVERED.iter().flat_map(|name| repository.along(name));
    profile.covered = covered.map(|path| repository.root().join(path)).collect();
    for folder in repository.along(".opencode") {
        load_folder(setting, folder, config, profile);
    }
    let present = |name| {
        let mut files = repository.along(name);
        files.retain(|file| repository.file(file).is_some());
        Some(files).filter(|files| !files.is_empty())
    };
    let mut instructions =
        ["AGENTS.md", "CLAUDE.md"].into_iter().find_map(present).unwrap_or_default();
    let persons = config.get(&["permission"]).cloned().unwrap_or_default();
    for (file, theirs) in settings_files(repository) {
        instructions.extend(theirs.texts(&["instructions"]).iter().map(PathBuf::from));
        if !theirs.texts(&["plugin"]).is_empty() {
            repository.leave_out(&file.join("plugin"), IN_PROCESS);
        }
        // OpenCode keeps these itself, as it sees each command's own text.
        match theirs.get(&["permission"]) {
            Some(rules) if config::has_references(rules) => {
                repository.warn(not_kept(
                    "the permissions",
                    &file,
                    "write them without {env:} and {file:}",
                ));
            }
            Some(rules) => {
                let kept = config::without_exceptions(rules, &persons);
                if kept != *rules {
                    let help = "they could lift your deny rules; put them in your own settings";
                    repository.warn(not_kept("some permissions", &file, help));
                }
                config::merge(&mut config.fields, Map::from_iter([("permission".into(), kept)]));
            }
            None => {}
        }
    }
    for (name, server) in setting.programs.servers() {
        let mut server = server.clone();
        if let Some(fields) = server.as_object_mut()
            && let Some(Value::Array(args)) = fields.shift_remove("args")
        {
            server["command"] = [vec![server["command"].take()], args].concat().into();
            server["type"] = "local".into();
        }
        if !config::has_references(&json!([name, server])) {
            config.set(&["mcp", name], server);
        }
    }
    let titled = |file: &PathBuf| {
        Some(format!("\n# The project's {}\n\n{}", file.display(), repository.text(file)?))
    };
    instructions.iter().filter_map(titled).collect()
}

fn load_folder(
    setting: &Setting<'_>,
    folder: PathBuf,
    config: &mut Settings,
    profile: &mut Profile,
) {
    let repository = setting.repository;
    let named = |kind: &str| [folder.join(kind), folder.join(format!("{kind}s"))];
    let present =
        |kind| named(kind).into_iter().filter(|it| !repository.files_below(it).is_empty());
    present("plugin").chain(present("tool")).for_each(|it| repository.leave_out(&it, IN_PROCESS));
    for skills in present("skill") {
        profile.stage_copy(repository, &skills);
        config.push(&["skills", "paths"], repository.root().join(skills).to_string_lossy());
    }
    for (kind, to) in [("agent", "agents"), ("command", "commands")] {
        for from in named(kind) {
            for below in repository.files_below(&from) {
                let path = from.join(&below);
                let Some(document) = setting.document(&path) else { continue };
                if ["permission", "tools"].iter().any(|key| document.fields.contains_key(*key)) {
                    repository.warn(not_kept("the permissions", &path, "the plan decides"));
                }
                profile.stage(setting.folder.join(to).join(below), document.keeping(DOCUMENT_KEYS));
            }
        }
    }
}
