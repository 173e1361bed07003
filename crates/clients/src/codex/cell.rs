//! Codex in its cell.

use crate::profile::{Profile, STAND_IN, Setting, filled, relay_url, variable};
use crate::settings::{Settings, read_small, read_text};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_net::{ModelApi, ModelKey};
use serde_json::{Value, json};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const API: &str = "https://api.openai.com/v1";
const LOGIN_HOSTS: &[&str] = &["chatgpt.com", "auth.openai.com"];
const KEY_VARIABLE: &str = "PINION_RELAY_KEY";
const INSTRUCTIONS: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const MAX_INSTRUCTION_BYTES: usize = 32 << 10;
const SEARCH: &str = "web_search";

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    let file = setting.own.join("config.toml");
    let fields = toml::from_str(&read_text(&file)?).map_err(|error| {
        Error::new(format!("{} is not valid: {}", file.display(), error.message()))
            .with_help("correct it")
    })?;
    let mut config = Settings { fields, ..Settings::default() };
    let mut profile = Profile {
        shown: &["agents", "hooks", "prompts", "rules", "skills"],
        login_files: &["auth.json"],
        idle_rules: setting.file_with("rules", &["forbidden"]),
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
    profile.covered = vec![root.join(".codex")];

    let overridden = setting.own.join(INSTRUCTIONS[0]).exists();
    let (name, mut instructions) = setting.instructions(INSTRUCTIONS[usize::from(!overridden)])?;
    instructions.extend(project_instructions(setting).bytes());
    profile.files = vec![
        (
            "config.toml",
            toml::to_string(&config.fields)
                .map_err(|cause| Error::failed("write Codex's settings", cause))?
                .into(),
        ),
        ("hooks.json", setting.with_hook()?.bytes()),
        (name, instructions),
    ];
    let trust = "--dangerously-bypass-hook-trust";
    profile.args.extend((!setting.has_flag(&[trust])).then(|| trust.into()));
    profile.set("CODEX_HOME", &setting.folder);
    Ok(profile)
}

/// Codex reads none in a project that it does not trust.
fn project_instructions(setting: &Setting<'_>) -> String {
    let root = &setting.site.root;
    let read = |path: PathBuf| {
        // A link must not bring in a file that the job cannot see.
        let real =
            path.canonicalize().ok().filter(|real| real.extension() == Some("md".as_ref()))?;
        let inside = ProjectPath::new(real.strip_prefix(root).ok()?.as_os_str().as_bytes())?;
        let open = hidden::secrecy(&setting.plan.files, &inside, Entry::File) == Secrecy::Open;
        let text = read_small(&real).filter(|_| open)?;
        let text = &text[..text.floor_char_boundary(MAX_INSTRUCTION_BYTES)];
        Some(format!("\n# The project's {inside}\n\n{text}"))
    };
    let folders: Vec<_> =
        setting.cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    let found = folders
        .iter()
        .rev()
        .filter_map(|folder| INSTRUCTIONS.iter().find_map(|name| read(folder.join(name))));
    found.collect()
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
