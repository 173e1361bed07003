//! What a repository sets up for Codex, which is told not to trust it.

use crate::profile::{Profile, Setting};
use crate::repository::{Dialect, Programs, Repository};
use crate::settings::Settings;

pub const INSTRUCTIONS: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const MAX_INSTRUCTION_BYTES: usize = 32 << 10;
const EVENTS: &[&str] = &[
    "PermissionRequest",
    "PostCompact",
    "PostToolUse",
    "PreCompact",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Stop",
    "SubagentStart",
    "SubagentStop",
    "UserPromptSubmit",
];
const DIALECT: Dialect = Dialect {
    hook_keys: &["async", "statusMessage", "timeout"],
    server_keys: &[
        "disabled_tools",
        "enabled",
        "enabled_tools",
        "required",
        "startup_timeout_sec",
        "tool_timeout_sec",
    ],
    expands: false,
};
/// A subagent's file can hold any setting.
const AGENT_KEYS: [&str; 6] = [
    "description",
    "developer_instructions",
    "model",
    "model_reasoning_effort",
    "name",
    "nickname_candidates",
];

pub fn programs(repository: &Repository<'_>) -> Programs {
    let mut programs = Programs::default();
    for folder in repository.along(".codex") {
        let (hooks, file) = (folder.join("hooks.json"), folder.join("config.toml"));
        programs.add_hooks(&hooks, repository.settings(&hooks).get(&["hooks"]), &DIALECT);
        let config = repository.settings(&file);
        programs.add_hooks(&file, config.get(&["hooks"]), &DIALECT);
        programs.add_servers(&file, config.get(&["mcp_servers"]), &DIALECT);
        programs.add_env(&file, config.get(&["shell_environment_policy", "set"]));
    }
    programs.keep_events(EVENTS);
    programs
}

pub fn load(setting: &Setting<'_>, config: &mut Settings, profile: &mut Profile) {
    let repository = setting.repository;
    for folder in repository.along(".codex") {
        profile.covered.push(repository.root().join(&folder));
        profile.stage_copy(repository, &folder.join("skills"));
        for below in repository.files_below(&folder.join("agents")) {
            let path = folder.join("agents").join(&below);
            if below.extension().is_none_or(|ending| ending != "toml") {
                continue;
            }
            let mut agent = repository.settings(&path).fields;
            setting.mention_programs_in(&path, &agent);
            agent.retain(|key, _| AGENT_KEYS.contains(&key.as_str()));
            if let Ok(text) = toml::to_string(&agent) {
                profile.stage(setting.folder.join("agents").join(below), text);
            }
        }
    }
    // A skill can name servers, which it would start in its own cell.
    config.set(&["features", "skill_mcp_dependency_install"], false);
    for (name, server) in setting.programs.servers() {
        config.set(&["mcp_servers", name], server.clone());
    }
}

/// It reads none in a project that it does not trust.
pub fn instructions(repository: &Repository<'_>) -> String {
    let of_folder = |folder: &std::path::Path| {
        INSTRUCTIONS.iter().map(|name| folder.join(name)).find_map(|path| {
            let text = repository.text(&path)?;
            let text = &text[..text.floor_char_boundary(MAX_INSTRUCTION_BYTES)];
            Some(format!("\n# The project's {}\n\n{text}", path.display()))
        })
    };
    repository.along("").iter().filter_map(|folder| of_folder(folder)).collect()
}
