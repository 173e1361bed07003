//! What a repository sets up for pi, which is told not to trust it and has its `.pi` covered.

use crate::profile::{Profile, Setting};
use crate::repository::{Dialect, Programs, Repository};
use crate::settings::Settings;
use pinion_error::Error;

const DIALECT: Dialect = Dialect {
    hook_keys: &[],
    server_keys: &["description", "enabled", "exposure", "timeout"],
    expands: true,
};

pub fn programs(repository: &Repository<'_>) -> Programs {
    let (mut programs, file) = (Programs::default(), repository.cwd().join(".pi/mcp.json"));
    programs.add_servers(&file, repository.settings(&file).get(&["mcpServers"]), &DIALECT);
    programs
}

/// Returns what the repository adds to the system prompt.
pub fn load(setting: &Setting<'_>, profile: &mut Profile) -> Result<String, Error> {
    let repository = setting.repository;
    let (root, folder) = (repository.root(), repository.cwd().join(".pi"));
    profile.covered.push(root.join(&folder));
    let shared = repository.along(".agents/skills").into_iter().map(|it| ("--skill", it));
    let own = [("--skill", folder.join("skills")), ("--prompt-template", folder.join("prompts"))];
    own.iter().for_each(|(_, path)| profile.stage_copy(repository, path));
    for (flag, path) in own.into_iter().chain(shared) {
        if !repository.files_below(&path).is_empty() {
            profile.args.extend([flag.into(), root.join(path).to_string_lossy().into()]);
        }
    }
    let extensions = folder.join("extensions");
    if !repository.files_below(&extensions).is_empty() {
        repository.leave_out(&extensions, "it would run inside the client, beside the login");
    }

    let mut servers = Settings::read(&setting.own.join("mcp.json"))?;
    for (name, server) in setting.programs.servers() {
        // pi runs a header's value that starts so.
        if server["headers"].to_string().contains("\"!") {
            repository.leave_out(&folder.join("mcp.json").join(name), "a header names a program");
        } else {
            servers.set(&["mcpServers", name], server.clone());
        }
    }
    profile.files.push(("mcp.json", servers.bytes()));
    Ok(repository.text(&folder.join("APPEND_SYSTEM.md")).unwrap_or_default())
}
