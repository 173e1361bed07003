//! Codex in its cell.

use super::repository::{self, INSTRUCTIONS};
use super::rules;
use crate::profile::{Profile, STAND_IN, Setting, filled, relay_url, variable};
use crate::settings::{Settings, read_text};
use pinion_error::Error;
use pinion_net::{ModelApi, ModelKey};
use serde_json::{Value, json};

const API: &str = "https://api.openai.com/v1";
const LOGIN_HOSTS: &[&str] = &["chatgpt.com", "auth.openai.com"];
const KEY_VARIABLE: &str = "PINION_RELAY_KEY";
pub const SEARCH: &str = "web_search";

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    setting.refuse_worktree(&["--worktree"])?;
    let file = setting.own.join("config.toml");
    let mut config = Settings::parse_toml(&read_text(&file)?).map_err(|why| {
        Error::new(format!("{} is not valid: {why}", file.display())).with_help("correct it")
    })?;
    let mut profile = Profile {
        shown: &["agents", "hooks", "prompts", "rules", "skills"],
        login_files: &["auth.json"],
        skills: vec![setting.own.join("skills"), setting.site.home.join(".agents/skills")],
        ..Profile::default()
    };
    connect(setting, &mut config, &mut profile)?;

    // Its own sandbox would keep a command from the calls socket.
    config.set(&["sandbox_mode"], "danger-full-access");
    config.set(&["approval_policy"], "never");
    config.fields.shift_remove("default_permissions");
    config.set(&["cli_auth_credentials_store"], "file");
    config.set(&["check_for_update_on_startup"], false);
    config.set(&["analytics", "enabled"], false);
    config.set(&["features", "hooks"], true);
    for feature in
        ["apps", "plugins", "image_generation", "daemon_auto_start", "enable_request_compression"]
    {
        config.set(&["features", feature], false);
    }
    if !setting.plan.client.names(SEARCH) {
        config.set(&[SEARCH], "disabled");
    }
    // The repository's settings can switch hooks off and name programs.
    let root = &setting.site.root;
    config.set(&["projects"], json!({ root.to_string_lossy(): { "trust_level": "untrusted" } }));
    repository::load(setting, &mut config, &mut profile);
    rules::load(setting, &config, &mut profile);
    let mut hooks = setting.with_hook()?;
    setting.programs.write_hooks(&mut hooks);

    let overridden = setting.own.join(INSTRUCTIONS[0]).exists();
    let (name, mut instructions) = setting.instructions(INSTRUCTIONS[usize::from(!overridden)])?;
    instructions.extend(repository::instructions(setting.repository).bytes());
    profile.files = vec![
        (
            "config.toml",
            toml::to_string(&config.fields)
                .map_err(|cause| Error::failed("write Codex's settings", cause))?
                .into(),
        ),
        ("hooks.json", hooks.bytes()),
        (name, instructions),
    ];
    let trust = "--dangerously-bypass-hook-trust";
    profile.args.extend((!setting.has_flag(&[trust])).then(|| trust.into()));
    profile.set("CODEX_HOME", &setting.folder);
    Ok(profile)
}

/// Moves the key and the base URL out of the client's reach, and into the relay.
fn connect(
    setting: &Setting<'_>,
    config: &mut Settings,
    profile: &mut Profile,
) -> Result<(), Error> {
    let text = |value: Option<&Value>| filled(value.and_then(Value::as_str));
    let auth = Settings::read(&setting.own.join("auth.json"))?;
    let subscribed = auth.get(&["tokens"]).is_some_and(Value::is_object)
        && text(auth.get(&["auth_mode"])).as_deref() != Some("apikey");
    let makers_key = variable("CODEX_API_KEY").or_else(|| {
        text(auth.get(&["OPENAI_API_KEY"]))
            .or_else(|| variable("OPENAI_API_KEY"))
            .filter(|_| !subscribed)
    });
    let name = text(config.get(&["model_provider"])).unwrap_or_else(|| "openai".into());
    // The others may hold keys too.
    let providers = config.fields.shift_remove("model_providers").unwrap_or_default();
    let (mut provider, base, key) = match providers.get(&name).and_then(Value::as_object) {
        Some(provider) => {
            let named = text(provider.get("env_key")).map(|name| {
                variable(&name).ok_or_else(|| {
                    Error::new(format!("Codex's provider needs the key in {name}"))
                        .with_help("set that variable")
                })
            });
            let wants_login = provider.get("requires_openai_auth") == Some(&json!(true));
            let key =
                named.transpose()?.or_else(|| text(provider.get("experimental_bearer_token")));
            (
                provider.clone(),
                text(provider.get("base_url")),
                key.or(makers_key.filter(|_| wants_login)),
            )
        }
        None if name == "openai" => {
            let base =
                text(config.get(&["openai_base_url"])).or_else(|| variable("OPENAI_BASE_URL"));
            if makers_key.is_none() {
                profile.hosts = LOGIN_HOSTS;
                return Ok(());
            }
            (serde_json::Map::from_iter([("name".into(), json!("OpenAI"))]), base, makers_key)
        }
        None => {
            return Err(setting.unsupported("a provider that has no [model_providers] table"));
        }
    };
    provider.shift_remove("experimental_bearer_token");
    provider.insert("base_url".into(), relay_url().into());
    provider.insert("supports_websockets".into(), false.into());
    if key.is_some() {
        provider.shift_remove("requires_openai_auth");
        provider.insert("env_key".into(), KEY_VARIABLE.into());
        profile.set(KEY_VARIABLE, STAND_IN);
    } else if provider.get("requires_openai_auth") == Some(&json!(true)) {
        profile.hosts = LOGIN_HOSTS;
    }
    config.set(&["model_providers", "pinion"], provider);
    config.set(&["model_provider"], "pinion");
    let key = key.map(|value| ModelKey { header: "authorization", value });
    profile.server =
        Some(setting.server(ModelApi::OpenAi, base.as_deref().unwrap_or(API), key, SEARCH)?);
    Ok(())
}
