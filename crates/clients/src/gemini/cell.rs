//! Gemini CLI in its cell.

use super::{repository, rules};
use crate::profile::{Profile, STAND_IN, Setting, filled, patience, relay_url, variable};
use crate::settings::{Settings, read_text};
use pinion_error::Error;
use pinion_net::{ModelApi, ModelKey};
use serde_json::Value;

const API: &str = "https://generativelanguage.googleapis.com";
const LOGIN_HOSTS: &[&str] =
    &["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"];
const AUTH: [&str; 3] = ["security", "auth", "selectedType"];

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    setting.refuse_worktree(&["--worktree", "-w"])?;
    let mut settings = setting.with_hook()?;
    let mut profile = Profile {
        shown: &[
            "agents",
            "commands",
            "extensions",
            "hooks",
            "keybindings.json",
            "policies",
            "skills",
        ],
        login_files: &["oauth_creds.json", "google_accounts.json"],
        skills: vec![setting.own.join("skills"), setting.own.with_file_name(".agents/skills")],
        ..Profile::default()
    };
    connect(setting, &mut settings, &mut profile)?;

    settings.set(&["hooksConfig", "enabled"], true);
    settings.set(&["hooksConfig", "notifications"], false);
    settings.set(&["tools", "sandbox"], false);
    settings.set(&["security", "toolSandboxing"], false);
    settings.set(&["tools", "shell", "inactivityTimeout"], patience(setting.plan));
    settings.set(&["advanced", "ignoreLocalEnv"], true);
    settings.set(&["privacy", "usageStatisticsEnabled"], false);
    settings.set(&["general", "enableAutoUpdate"], false);
    settings.set(&["general", "enableAutoUpdateNotification"], false);
    repository::load(setting, &mut settings, &mut profile);
    rules::load(setting, &mut settings, &mut profile);
    profile.files = vec![("settings.json", settings.bytes()), setting.instructions("GEMINI.md")?];
    // It runs no hook in a folder that it does not trust, and obeys the settings of one that it does.
    profile.set("GEMINI_CLI_TRUST_WORKSPACE", "true");

    if !setting.has_flag(&["--approval-mode", "--yolo", "-y"]) {
        profile.args.push("--approval-mode=yolo".into());
    }
    profile.pass(&["GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT"]);
    profile.set("GEMINI_CLI_HOME", setting.folder.parent().unwrap_or(&setting.folder));
    // A second start would read the settings that a command has written since.
    profile.set("GEMINI_CLI_NO_RELAUNCH", "true");
    profile.set("NO_BROWSER", "true");
    Ok(profile)
}

/// Moves the key and the base URL out of the client's reach, and into the relay.
fn connect(
    setting: &Setting<'_>,
    settings: &mut Settings,
    profile: &mut Profile,
) -> Result<(), Error> {
    let saved = read_text(&setting.own.join(".env"))?;
    let find = |name: &str| {
        let mut lines = saved
            .lines()
            .filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
        let value = lines
            .rfind(|(key, _)| key.trim() == name)
            .map(|(_, value)| value.trim().trim_matches(['"', '\'']));
        variable(name).or_else(|| filled(value))
    };
    match (settings.get(&AUTH).and_then(Value::as_str), find("GEMINI_API_KEY")) {
        (Some("oauth-personal"), _) | (None, None) => {
            profile.hosts = LOGIN_HOSTS;
            settings.set(&AUTH, "oauth-personal");
        }
        (None | Some("gemini-api-key" | "gateway"), Some(value)) => {
            let (base, key) =
                (find("GOOGLE_GEMINI_BASE_URL"), ModelKey { header: "x-goog-api-key", value });
            profile.server = Some(setting.server(
                ModelApi::Gemini,
                base.as_deref().unwrap_or(API),
                Some(key),
                "google_web_search",
            )?);
            settings.set(&AUTH, "gemini-api-key");
            profile.set("GEMINI_API_KEY", STAND_IN);
            profile.set("GOOGLE_GEMINI_BASE_URL", relay_url());
        }
        (Some("gemini-api-key"), None) => {
            return Err(Error::new("Gemini CLI is set to use an API key, and Pinion finds none")
                .with_help("set GEMINI_API_KEY"));
        }
        (Some(_), _) => {
            return Err(setting.unsupported("the kind of login that its settings select"));
        }
    }
    Ok(())
}
