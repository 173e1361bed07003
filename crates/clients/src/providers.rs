//! The providers of a client that can use several in one run. Each gets its own path in the relay.

use crate::profile::{Profile, STAND_IN, Setting, filled, relay_url, variable};
use crate::settings::Settings;
use pinion_error::Error;
use pinion_net::{ModelApi, ModelKey};
use serde_json::Value;

/// Providers that need no settings: the name, the variable of the key, and the base URL.
const BUILT_IN: [(&str, &str, &str); 11] = [
    ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    ("cerebras", "CEREBRAS_API_KEY", "https://api.cerebras.ai/v1"),
    ("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com"),
    ("google", "GEMINI_API_KEY", GOOGLE),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY", GOOGLE),
    ("groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    ("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
    ("moonshotai", "MOONSHOT_API_KEY", "https://api.moonshot.ai/v1"),
    ("openai", "OPENAI_API_KEY", "https://api.openai.com/v1"),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    ("xai", "XAI_API_KEY", "https://api.x.ai/v1"),
];
const GOOGLE: &str = "https://generativelanguage.googleapis.com/v1beta";
pub const COPILOT_HOSTS: &[&str] = &[
    "api.business.githubcopilot.com",
    "api.enterprise.githubcopilot.com",
    "api.github.com",
    "api.githubcopilot.com",
    "api.individual.githubcopilot.com",
    "github.com",
];

/// How one client spells a provider's settings.
pub struct Spelling {
    /// The table of providers.
    pub table: &'static str,
    /// Where an entry has these.
    pub base: &'static [&'static str],
    pub key: &'static [&'static str],
    /// What a value stands for, as it may name a variable or a file.
    pub resolve: fn(&Setting<'_>, &str) -> Option<String>,
    /// The base URL that the client takes for a provider without one, given the built-in one.
    pub default_base: fn(name: &str, built_in: &str) -> String,
}

/// Moves each key and base URL out of the client's reach, and into the relay. `saved` is the
/// client's file of keys and logins.
pub fn connect(
    setting: &Setting<'_>,
    spelling: &Spelling,
    config: &mut Settings,
    saved: &Settings,
    profile: &mut Profile,
) -> Result<(), Error> {
    let configured = config.fields.shift_remove(spelling.table).unwrap_or_default();
    let mut entries = configured.as_object().cloned().unwrap_or_default();
    let with_variable = BUILT_IN.iter().filter(|(_, name, _)| variable(name).is_some());
    for name in saved.fields.keys().map(String::as_str).chain(with_variable.map(|it| it.0)) {
        entries.entry(name).or_insert(Value::Null);
    }
    let mut hosts = Vec::new();
    for (name, entry) in entries {
        let fields = entry.as_object().cloned().unwrap_or_default();
        let mut entry = Settings { fields, ..Settings::default() };
        let resolve =
            |text: Option<&Value>| filled((spelling.resolve)(setting, text?.as_str()?).as_deref());
        let (base, own_key) = (resolve(entry.get(spelling.base)), take(&mut entry, spelling.key));
        let built_in = || BUILT_IN.iter().filter(|(known, ..)| *known == name);
        let key = resolve(own_key.as_ref())
            .or_else(|| resolve(saved.get(&[&name, "key"])))
            .or_else(|| built_in().find_map(|(_, name, _)| variable(name)));
        profile.secrets.extend(key.clone());
        let is_login = saved.fields.get(&name).is_some_and(is_login);
        hosts.extend(login_hosts(&name).iter().filter(|_| is_login));

        let default = built_in().next().filter(|_| key.is_some() && !is_login);
        let base = base.or_else(|| default.map(|it| (spelling.default_base)(&name, it.2)));
        let lacks_key =
            key.is_none() && (own_key.is_some() || saved.get(&[&name, "key"]).is_some());
        let problem = match base {
            _ if lacks_key && !is_login => {
                Some("its key is not in a setting, a file or a variable")
            }
            None if key.is_some() && !is_login => Some("Pinion does not know its base URL"),
            _ => None,
        };
        if let Some(problem) = problem {
            setting.repository.warn(
                Error::new(format!("the provider {name} is left out: {problem}")).with_help(
                    format!(
                        "set `{0}.{name}.{1}` and `{0}.{name}.{2}` in the client's settings",
                        spelling.table,
                        spelling.base.join("."),
                        spelling.key.join(".")
                    ),
                ),
            );
            continue;
        }
        let key = key.filter(|_| !is_login);
        if let Some(base) = base {
            entry.set(spelling.base, relay(setting, &base, key.as_deref(), profile)?);
            if key.is_some() {
                entry.set(spelling.key, STAND_IN);
            }
        }
        let models = entry.fields.get_mut("models").and_then(Value::as_array_mut);
        for base in models.into_iter().flatten().filter_map(|model| model.get_mut("baseUrl")) {
            let real = base.as_str().unwrap_or_default();
            *base = relay(setting, real, key.as_deref(), profile)?.into();
        }
        if !entry.fields.is_empty() {
            config.set(&[spelling.table, &name], entry.fields);
        }
    }
    profile.hosts = hosts.leak();
    Ok(())
}

/// Adds a server to the relay, and returns its base URL in the client's cell.
pub fn relay(
    setting: &Setting<'_>,
    base: &str,
    key: Option<&str>,
    profile: &mut Profile,
) -> Result<String, Error> {
    // A client may take the version off for some of a provider's models.
    let base = base.trim().trim_end_matches('/');
    let (base, version) = base.strip_suffix("/v1").map_or((base, ""), |base| (base, "/v1"));
    let key = key.map(|value| ModelKey { header: "authorization", value: value.into() });
    profile.providers.push(setting.server(ModelApi::Any, base, key, "web_search")?);
    Ok(format!("{}/{}{version}", relay_url(), profile.providers.len() - 1))
}

/// Whether an entry of the file of keys and logins is a subscription's.
pub fn is_login(entry: &Value) -> bool {
    entry["type"] == "oauth"
}

fn login_hosts(provider: &str) -> &'static [&'static str] {
    match provider {
        "anthropic" => &["api.anthropic.com", "console.anthropic.com", "platform.claude.com"],
        "openai" | "openai-codex" => &["auth.openai.com", "chatgpt.com"],
        "github-copilot" => COPILOT_HOSTS,
        "opencode" => &["opencode.ai"],
        _ => &[],
    }
}

fn take(entry: &mut Settings, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    let mut fields = &mut entry.fields;
    for key in parents {
        fields = fields.get_mut(*key)?.as_object_mut()?;
    }
    fields.shift_remove(*last)
}
