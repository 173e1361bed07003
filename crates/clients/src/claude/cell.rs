//! Claude Code in its cell.

use super::{repository, rules};
use crate::profile::{Profile, STAND_IN, Setting, filled, patience, relay_url, variable};
use crate::settings::Settings;
use pinion_error::Error;
use pinion_net::{ModelApi, ModelKey};
use serde_json::{Value, json};

const STATE: &str = ".claude.json";
const API: &str = "https://api.anthropic.com";
const LOGIN_HOSTS: &[&str] = &[
    "api.anthropic.com",
    "claude.ai",
    "claude.com",
    "platform.claude.com",
    "console.anthropic.com",
];
const CLOUDS: [&str; 7] = [
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];
const PASSED: &[&str] = &[
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_DEFAULT_FABLE_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "API_TIMEOUT_MS",
    "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "MAX_THINKING_TOKENS",
];

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    setting.refuse_worktree(&["--worktree", "-w"])?;
    let mut settings = setting.with_hook()?;
    let moved = std::env::var_os("CLAUDE_CONFIG_DIR").is_some();
    let own_state =
        Settings::read(&if moved { &setting.own } else { &setting.site.home }.join(STATE))?;
    let mut profile = Profile {
        shown: &[
            "agents",
            "commands",
            "hooks",
            "keybindings.json",
            "output-styles",
            "plugins",
            "rules",
            "scripts",
            "skills",
        ],
        login_files: &[".credentials.json"],
        skills: vec![setting.own.join("skills")],
        ..Profile::default()
    };
    connect(setting, &mut settings, &own_state, &mut profile)?;

    settings.set(&["disableAllHooks"], false);
    // Its own sandbox would keep a command from the calls socket.
    settings.set(&["sandbox"], json!({ "enabled": false }));
    // The hook's yes does not cover the files that it guards itself, which `apply` holds.
    if settings.get(&["permissions", "defaultMode"]) != Some(&json!("plan")) {
        settings.set(&["permissions", "defaultMode"], "bypassPermissions");
    }
    settings.set(&["skipDangerousModePermissionPrompt"], true);
    // That would run in this cell, and no hook sees it. A hook gives the repository's to the job.
    settings.set(&["disableSkillShellExecution"], true);
    // That asks the maker about each host.
    settings.set(&["skipWebFetchPreflight"], true);
    let milliseconds = (patience(setting.plan) * 1000).to_string();
    settings.set(&["env", "BASH_DEFAULT_TIMEOUT_MS"], &*milliseconds);
    settings.set(&["env", "BASH_MAX_TIMEOUT_MS"], &*milliseconds);
    profile.state = Some((STATE, state(setting, &own_state)));

    // The repository's settings can switch hooks off and name programs. Its instructions are read.
    let folders =
        setting.cwd.ancestors().take_while(|folder| folder.starts_with(&setting.site.root));
    profile.args = folders.map(|folder| format!("--add-dir={}", folder.display())).collect();
    profile.args.push("--setting-sources=user".into());
    // Without these it searches with shell commands, which a strict plan blocks.
    profile.args.insert(0, "--allowedTools=Glob,Grep".into());
    repository::load(setting, &mut settings, &mut profile);
    rules::load(setting, &mut settings, &mut profile);
    profile.files = vec![("settings.json", settings.bytes()), setting.instructions("CLAUDE.md")?];
    profile.set("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
    profile.pass(PASSED);
    profile.set("CLAUDE_CONFIG_DIR", &setting.folder);
    for name in [
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        "DISABLE_INSTALLATION_CHECKS",
        "IS_SANDBOX",
    ] {
        profile.set(name, "1");
    }
    Ok(profile)
}

/// Moves the key and the base URL out of the client's reach, and into the relay.
fn connect(
    setting: &Setting<'_>,
    settings: &mut Settings,
    own_state: &Settings,
    profile: &mut Profile,
) -> Result<(), Error> {
    let mut take = |name: &str| {
        let set =
            settings.fields.get_mut("env").and_then(|env| env.as_object_mut()?.shift_remove(name));
        filled(set.as_ref().and_then(Value::as_str)).or_else(|| variable(name))
    };
    for cloud in CLOUDS {
        if take(cloud).is_some_and(|set| set != "0" && set != "false") {
            return Err(setting.unsupported(&format!("the provider that {cloud} selects")));
        }
    }
    let (base, token, key) =
        (take("ANTHROPIC_BASE_URL"), take("ANTHROPIC_AUTH_TOKEN"), take("ANTHROPIC_API_KEY"));
    let login = take("CLAUDE_CODE_OAUTH_TOKEN");
    let stored = filled(own_state.get(&["primaryApiKey"]).and_then(Value::as_str));
    profile.secrets.extend([&token, &key, &login, &stored].into_iter().flatten().cloned());
    // Someone who declined a key means to use their subscription.
    let declined = own_state.get(&["customApiKeyResponses", "rejected"]).and_then(Value::as_array);
    let key = key.filter(|key| !declined.is_some_and(|all| all.contains(&json!(tail(key)))));
    let key = match (token, key.or(stored)) {
        (Some(value), _) => {
            Some(("ANTHROPIC_AUTH_TOKEN", ModelKey { header: "authorization", value }))
        }
        (None, Some(value)) => Some(("ANTHROPIC_API_KEY", ModelKey { header: "x-api-key", value })),
        (None, None) => None,
    };
    match &key {
        Some((name, _)) => {
            settings.fields.shift_remove("apiKeyHelper");
            profile.set(name, STAND_IN);
        }
        None => {
            profile.hosts = LOGIN_HOSTS;
            profile.env.extend(login.map(|token| ("CLAUDE_CODE_OAUTH_TOKEN".into(), token.into())));
        }
    }
    if key.is_some() || base.is_some() {
        let (base, key) = (base.as_deref().unwrap_or(API), key.map(|(_, key)| key));
        profile.server = Some(setting.server(ModelApi::Anthropic, base, key, "WebSearch")?);
        profile.set("ANTHROPIC_BASE_URL", relay_url());
    }
    Ok(())
}

/// The person's choices from their own state, and the answers to its first-run questions.
fn state(setting: &Setting<'_>, own: &Settings) -> Settings {
    let mut state = Settings::default();
    for key in ["oauthAccount", "theme", "editorMode", "verbose", "bypassPermissionsModeAccepted"] {
        state.fields.extend(own.get(&[key]).map(|value| (key.into(), value.clone())));
    }
    let servers = |path: &[&str]| own.get(path).cloned().unwrap_or_else(|| json!({}));
    let root = &*setting.site.root.to_string_lossy();
    state.set(&["mcpServers"], servers(&["mcpServers"]));
    state.set(&["projects", root, "mcpServers"], servers(&["projects", root, "mcpServers"]));
    state.set(&["projects", root, "hasTrustDialogAccepted"], true);
    state.set(&["hasCompletedOnboarding"], true);
    state.set(&["hasSeenAutoDefaultNudge"], true);
    state.set(&["customApiKeyResponses"], json!({ "approved": [tail(STAND_IN)], "rejected": [] }));
    state
}

/// How Claude Code remembers a key.
fn tail(key: &str) -> &str {
    &key[key.ceil_char_boundary(key.len().saturating_sub(20))..]
}
