//! What a repository sets up for Claude Code.
//!
//! It is started without the project's settings, so copies of these files join the person's own.

use crate::in_cell::PINION;
use crate::profile::{Profile, Setting, patience};
use crate::repository::front_matter::Document;
use crate::repository::{Dialect, Programs, Repository, WORD, skill_commands};
use crate::settings::Settings;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Not those for worktrees, whose output moves the client to another folder.
const EVENTS: &[&str] = &[
    "CwdChanged",
    "FileChanged",
    "InstructionsLoaded",
    "Notification",
    "PermissionDenied",
    "PermissionRequest",
    "PostCompact",
    "PostToolBatch",
    "PostToolUse",
    "PostToolUseFailure",
    "PreCompact",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Setup",
    "Stop",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "TaskCompleted",
    "TaskCreated",
    "TeammateIdle",
    "UserPromptExpansion",
    "UserPromptSubmit",
];
const DIALECT: Dialect = Dialect {
    hook_keys: &["async", "asyncRewake", "if", "once", "prompt", "statusMessage", "timeout"],
    server_keys: &["timeout"],
    expands: true,
};
const SKILL_KEYS: &[&str] = &[
    "agent",
    "allowed-tools",
    "argument-hint",
    "arguments",
    "context",
    "description",
    "disable-model-invocation",
    "disallowed-tools",
    "effort",
    "model",
    "name",
    "paths",
    "user-invocable",
    "when_to_use",
];
const AGENT_KEYS: &[&str] = &[
    "background",
    "color",
    "description",
    "disallowedTools",
    "effort",
    "maxTurns",
    "model",
    "name",
    "skills",
    "tools",
];
const MAX_IMPORT_DEPTH: usize = 4;
const MAX_INSTRUCTION_BYTES: usize = 256 << 10;

/// The files of settings, the weakest first.
pub fn settings_files(repository: &Repository<'_>) -> Vec<PathBuf> {
    [".claude/settings.json", ".claude/settings.local.json"]
        .iter()
        .flat_map(|name| repository.along(name))
        .collect()
}

pub fn programs(repository: &Repository<'_>) -> Programs {
    let (mut programs, mut declined) = (Programs::default(), Vec::new());
    for file in settings_files(repository) {
        let settings = repository.settings(&file);
        programs.add_hooks(&file, settings.get(&["hooks"]), &DIALECT);
        programs.add_env(&file, settings.get(&["env"]));
        declined.extend(settings.texts(&["disabledMcpjsonServers"]));
    }
    for file in repository.along(".mcp.json") {
        let mut servers = repository.settings(&file).fields.shift_remove("mcpServers");
        if let Some(Value::Object(servers)) = &mut servers {
            servers.retain(|name, _| !declined.contains(name));
        }
        programs.add_servers(&file, servers.as_ref(), &DIALECT);
    }
    programs.keep_events(EVENTS);
    programs
}

pub fn load(setting: &Setting<'_>, settings: &mut Settings, profile: &mut Profile) {
    let repository = setting.repository;
    for folder in repository.along(".claude") {
        for (kind, keys) in
            [("skills", SKILL_KEYS), ("commands", SKILL_KEYS), ("agents", AGENT_KEYS)]
        {
            for below in repository.files_below(&folder.join(kind)) {
                let is_read = match kind {
                    "skills" => below.ends_with("SKILL.md") && below.iter().count() == 2,
                    _ => below.extension().is_some_and(|ending| ending == "md"),
                };
                // The person's skill or command wins, but the repository's subagent.
                let yields = kind != "agents" && setting.own.join(kind).join(&below).exists();
                let path = folder.join(kind).join(&below);
                if let Some(mut document) = setting.document(&path).filter(|_| is_read && !yields) {
                    if kind != "agents" {
                        adapt_skill(&mut document, &repository.root().join(&path), &below, profile);
                    }
                    profile.stage(setting.folder.join(kind).join(below), document.keeping(keys));
                }
            }
        }
    }
    if !profile.skill_commands.is_empty() {
        let command = format!("{PINION} hook {WORD} skill");
        let hooks =
            json!([{ "type": "command", "command": command, "timeout": patience(setting.plan) }]);
        settings.push(&["hooks", "PostToolUse"], json!({ "matcher": "Skill", "hooks": hooks }));
        settings.push(&["hooks", "UserPromptExpansion"], json!({ "hooks": hooks }));
    }
    stage_instructions(setting, profile);

    setting.programs.write_hooks(settings);
    if !setting.programs.servers().is_empty() {
        let servers = json!({ "mcpServers": setting.programs.servers() });
        profile.args.insert(0, format!("--mcp-config={servers}"));
    }
}

/// Points the copy of the skill at `path` to its files, and takes its commands out.
fn adapt_skill(document: &mut Document, path: &Path, below: &Path, profile: &mut Profile) {
    let folder = path.parent().unwrap_or(path).to_string_lossy();
    let (body, commands) =
        skill_commands::take_from_markdown(&document.body.replace("${CLAUDE_SKILL_DIR}", &folder));
    let is_skill = below.ends_with("SKILL.md");
    document.body = match is_skill {
        true => format!("This skill's files are in {folder}, not in that folder.\n\n{body}"),
        false => body,
    };
    // A forked skill has ended before a hook hears of it.
    if !commands.is_empty() && document.fields.get("context") != Some(&json!("fork")) {
        let name = if is_skill {
            below.parent().unwrap_or(below).into()
        } else {
            below.with_extension("")
        };
        let declared = document.fields.get("name").and_then(Value::as_str).filter(|_| is_skill);
        profile.skill_commands.extend(declared.map(|name| (name.into(), commands.clone())));
        profile.skill_commands.insert(name.to_string_lossy().replace('/', ":"), commands);
    }
}

/// Each becomes a rule of the person's, which loads when a file that it is for is read.
fn stage_instructions(setting: &Setting<'_>, profile: &mut Profile) {
    let repository = setting.repository;
    let found = nested_instructions(repository).into_iter().chain(rules_for_paths(setting));
    for (number, (path, paths)) in found.enumerate() {
        let mut text = String::new();
        append_with_imports(repository, &path, MAX_IMPORT_DEPTH, &mut text);
        // In a rule of the person's, `@path` could import their login. In a fence it is only text.
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        let rule = Document {
            fields: paths.map(|paths| ("paths".into(), paths)).into_iter().collect(),
            body: format!("Instructions from the project:\n\n{fence}markdown\n{text}{fence}\n"),
        };
        if !text.is_empty() {
            let at = setting.folder.join(format!("rules/pinion-project-{number}.md"));
            profile.stage(at, rule.keeping(&["paths"]));
        }
    }
}

/// Each file with the paths that it is for. The client reads each `CLAUDE.md` above by itself.
fn nested_instructions(repository: &Repository<'_>) -> Vec<(PathBuf, Option<Value>)> {
    let found = ["CLAUDE.md", "CLAUDE.local.md"].iter().flat_map(|name| repository.all_named(name));
    let nested = found.filter_map(|path| {
        let folder = path.ancestors().skip(1).find(|folder| !folder.ends_with(".claude"))?;
        if repository.cwd().starts_with(folder) {
            return path.ends_with("CLAUDE.local.md").then_some((path, None));
        }
        let plain = |c: char| if c.is_alphanumeric() || "/._-".contains(c) { c } else { '?' };
        let below = folder.strip_prefix(repository.cwd()).ok()?.to_string_lossy();
        let paths = json!([below.chars().map(plain).collect::<String>() + "/**/*"]);
        Some((path, Some(paths)))
    });
    nested.collect()
}

/// It reads the rules that have no `paths` by itself.
fn rules_for_paths(setting: &Setting<'_>) -> Vec<(PathBuf, Option<Value>)> {
    let folders = setting.repository.along(".claude/rules").into_iter();
    let files = folders.flat_map(|folder| {
        setting.repository.files_below(&folder).into_iter().map(move |below| folder.join(below))
    });
    let for_paths = files.filter_map(|path| {
        let paths = setting.document(&path)?.fields.shift_remove("paths")?;
        Some((path, Some(paths)))
    });
    for_paths.collect()
}

fn append_with_imports(repository: &Repository<'_>, path: &Path, depth: usize, all: &mut String) {
    let heading = format!("Contents of {}:\n\n", path.display());
    if all.contains(&heading) || all.len() > MAX_INSTRUCTION_BYTES {
        return;
    }
    let Some(text) = repository.text(path) else { return };
    *all += &format!("{heading}{text}\n");
    let imports = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
    for import in imports.filter(|import| depth > 0 && !import.starts_with(['/', '~'])) {
        append_with_imports(repository, &path.with_file_name(import), depth - 1, all);
    }
}
