//! pi in its cell.

use super::repository;
use crate::profile::{Profile, Setting, variable};
use crate::providers::{self, Spelling};
use crate::rules::not_kept;
use crate::settings::{Settings, read_text};
use pinion_error::Error;

const EXTENSION: &str = concat!(include_str!("../plugin.mjs"), include_str!("extension.mjs"));
const SPELLING: Spelling = Spelling {
    table: "providers",
    base: &["baseUrl"],
    key: &["apiKey"],
    resolve: |_, text| match text.strip_prefix('$') {
        Some(name) => variable(name.trim_matches(['{', '}'])),
        // Pinion runs no program for a key.
        None => (!text.starts_with('!')).then(|| text.into()),
    },
    default_base: |name, built_in| match name {
        "anthropic" | "mistral" => built_in.trim_end_matches("/v1").into(),
        _ => built_in.into(),
    },
};

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    if setting.has_flag(&["--api-key"]) {
        return Err(Error::new("`--api-key` would put the key in the client's cell")
            .with_help("export the provider's variable, such as ANTHROPIC_API_KEY"));
    }
    if setting.has_flag(&["--approve", "-a"]) {
        return Err(Error::new(
            "`--approve` would run the repository's extensions beside the login",
        )
        .with_help("leave the flag out"));
    }
    let logins = setting.own.join("auth.json");
    let mut profile = Profile {
        shown: &[
            "bin",
            "extensions",
            "git",
            "keybindings.json",
            "npm",
            "prompts",
            "skills",
            "themes",
        ],
        skills: vec![setting.own.join("skills"), setting.site.home.join(".agents/skills")],
        mixed_login: Some(logins.clone()),
        ..Profile::default()
    };
    let mut models = Settings::read(&setting.own.join("models.json"))?;
    providers::connect(setting, &SPELLING, &mut models, &Settings::read(&logins)?, &mut profile)?;
    models.fields.entry("providers").or_insert(serde_json::json!({}));

    let mut settings = Settings::read(&setting.own.join("settings.json"))?;
    // The first would lead past the proxy. The others would run in this cell, around a ticket.
    for key in ["httpProxy", "shellCommandPrefix", "shellPath", "sessionDir"] {
        settings.fields.shift_remove(key);
    }
    let extensions = setting.own.join("extensions").read_dir().into_iter().flatten().flatten();
    for file in extensions.map(|entry| entry.path()).filter(|file| file.is_file()) {
        if read_text(&file).is_ok_and(|text| text.contains("tool_call")) {
            let help = "it sees a ticket in place of each command; the plan decides";
            setting.repository.warn(not_kept("any rules for commands", &file, help));
        }
    }
    let (name, mut instructions) = setting.instructions("APPEND_SYSTEM.md")?;
    instructions.extend(repository::load(setting, &mut profile)?.bytes());
    profile.files.extend([
        ("settings.json", settings.bytes()),
        ("models.json", models.bytes()),
        ("pinion.mjs", EXTENSION.into()),
        (name, instructions),
    ]);
    let extension = setting.folder.join("pinion.mjs").to_string_lossy().into_owned();
    profile.args.extend(["--no-approve".into(), "--extension".into(), extension]);
    profile.set("PI_CODING_AGENT_DIR", &setting.folder);
    profile.set("PI_OFFLINE", "1");
    profile.pass(&["PI_CACHE_RETENTION"]);
    Ok(profile)
}
