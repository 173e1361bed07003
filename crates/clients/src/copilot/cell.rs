//! Copilot CLI in its cell.

use super::repository;
use super::shell::SHELL;
use crate::adapter::folder_in;
use crate::profile::{Profile, STAND_IN, Setting, variable};
use crate::providers::{COPILOT_HOSTS, relay};
use crate::settings::Settings;
use pinion_error::{Context, Error};
use serde_json::{Value, json};
use std::path::PathBuf;

const STATE: &str = "config.json";
/// The fields of its state that hold a login's tokens.
const TOKENS: [&str; 2] = ["authTokens", "copilotTokens"];
const PASSED: &[&str] = &[
    "COPILOT_GH_HOST",
    "COPILOT_MODEL",
    "COPILOT_OFFLINE",
    "COPILOT_PROVIDER_HEADERS",
    "COPILOT_PROVIDER_MAX_OUTPUT_TOKENS",
    "COPILOT_PROVIDER_MAX_PROMPT_TOKENS",
    "COPILOT_PROVIDER_MODEL_ID",
    "COPILOT_PROVIDER_TYPE",
    "COPILOT_PROVIDER_WIRE_API",
    "COPILOT_PROVIDER_WIRE_MODEL",
    "GH_HOST",
];

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    setting.refuse_worktree(&["--worktree", "-w"])?;
    let mut settings = setting.with_hook()?;
    let own_state = Settings::read(&setting.own.join(STATE))?;
    let mut state = Settings::default();
    let mut profile = Profile {
        shown: &[
            "agents",
            "hooks",
            "installed-plugins",
            "instructions",
            "mcp-config.json",
            "skills",
        ],
        skills: vec![setting.own.join("skills"), setting.site.home.join(".agents/skills")],
        ..Profile::default()
    };
    connect(setting, &own_state, &mut state, &mut profile)?;

    repository::load(setting, &mut settings, &mut profile);
    repository::keep_denied_commands(setting, &mut profile);

    settings.set(&["disableAllHooks"], false);
    // Its own sandbox would keep a command from the calls socket.
    settings.set(&["sandbox", "enabled"], false);
    settings.set(&["ide", "autoConnect"], false);
    profile.files =
        vec![("settings.json", settings.bytes()), setting.instructions("copilot-instructions.md")?];
    let root = &setting.site.root;
    // On a terminal it starts only in a folder that it trusts.
    let trusted = (!setting.has_flag(&["-p", "--prompt"])).then(|| root.to_string_lossy());
    state.set(&["trustedFolders"], json!(trusted.as_slice()));
    let plugins = own_state.get(&["installedPlugins"]).cloned();
    state.set(&["installedPlugins"], plugins.unwrap_or(json!([])));
    profile.state = Some((STATE, state));

    profile.args.extend((!setting.has_flag(&["--allow-all"])).then(|| "--allow-all".into()));
    profile.pass(PASSED);
    profile.set("COPILOT_HOME", &setting.folder);
    lend_unpacked_versions(setting, &mut profile);
    let pinion = std::env::current_exe().context("find Pinion's own program")?;
    profile.lent.push((pinion, SHELL.into()));
    profile.set("COPILOT_BASH_PATH", SHELL);
    profile.set("COPILOT_AUTO_UPDATE", "false");
    profile.set("COPILOT_DISABLE_LOGIN_SHELL_ENV", "1");
    Ok(profile)
}

/// It unpacks itself into its cache, which takes seconds and 200 MB.
fn lend_unpacked_versions(setting: &Setting<'_>, profile: &mut Profile) {
    let usual = folder_in("XDG_CACHE_HOME").unwrap_or_else(|| setting.site.home.join(".cache"));
    let moved = ["COPILOT_PKG_CACHE_HOME", "COPILOT_CACHE_HOME"].into_iter().find_map(folder_in);
    let (own, cache) =
        (moved.unwrap_or_else(|| usual.join("copilot")), setting.folder.join("cache"));
    let inside =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
    for version in inside(own.join("pkg")).flat_map(inside) {
        if let Ok(below) = version.strip_prefix(&own)
            && version.join(".extraction-complete").exists()
        {
            profile.lent.push((version.clone(), cache.join(below)));
        }
    }
    profile.set("COPILOT_CACHE_HOME", cache);
}

/// A provider's key goes into the relay. Without a provider, the client gets its GitHub login.
fn connect(
    setting: &Setting<'_>,
    own_state: &Settings,
    state: &mut Settings,
    profile: &mut Profile,
) -> Result<(), Error> {
    let base = variable("COPILOT_PROVIDER_BASE_URL");
    for name in TOKENS.into_iter().chain(["lastLoggedInUser", "loggedInUsers"]) {
        let value = own_state.get(&[name]).filter(|_| base.is_none());
        state.set(&[name], value.cloned().unwrap_or_default());
    }
    let Some(base) = base else {
        let saved = TOKENS.iter().filter_map(|name| state.get(&[name]));
        profile.secrets.extend(saved.flat_map(texts));
        let token =
            ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"].into_iter().find_map(variable);
        if token.is_none() && profile.secrets.is_empty() {
            return Err(Error::new("Pinion finds no login for Copilot CLI, and cannot read a keyring")
                .with_help("export COPILOT_GITHUB_TOKEN, or COPILOT_PROVIDER_BASE_URL for a provider of your own"));
        }
        profile.env.extend(token.iter().map(|it| ("COPILOT_GITHUB_TOKEN".into(), it.into())));
        profile.secrets.extend(token);
        profile.hosts = COPILOT_HOSTS;
        return Ok(());
    };
    if variable("COPILOT_PROVIDER_TYPE").as_deref() == Some("azure") {
        return Err(setting.unsupported("the provider type azure"));
    }
    if variable("COPILOT_PROVIDER_API_KEY_COMMAND").is_some() {
        return Err(setting.unsupported("a key that a program prints"));
    }
    let names = ["COPILOT_PROVIDER_BEARER_TOKEN", "COPILOT_PROVIDER_API_KEY"];
    let key = names.into_iter().find_map(|name| Some((name, variable(name)?)));
    let url = relay(setting, &base, key.as_ref().map(|(_, key)| key.as_str()), profile)?;
    profile.set("COPILOT_PROVIDER_BASE_URL", url);
    profile.env.extend(key.map(|(name, _)| (name.into(), STAND_IN.into())));
    // That also takes away its fetch tool.
    if setting.plan.fetch.hosts.is_empty() {
        profile.set("COPILOT_OFFLINE", "true");
    }
    Ok(())
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Object(fields) => fields.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}
