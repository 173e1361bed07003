//! OpenCode in its cell.

use super::shell::SHELL;
use super::{config, repository};
use crate::adapter::folder_in;
use crate::profile::{Profile, Setting, patience, variable};
use crate::providers::{self, Spelling};
use crate::settings::Settings;
use pinion_error::{Context, Error};
use serde_json::json;

const PLUGIN: &str = concat!(include_str!("../plugin.mjs"), include_str!("plugin.mjs"));
const SPELLING: Spelling = Spelling {
    table: "provider",
    base: &["options", "baseURL"],
    key: &["options", "apiKey"],
    resolve: config::resolve,
    default_base: |name, built_in| {
        variable(&format!("{}_BASE_URL", name.to_uppercase())).unwrap_or_else(|| built_in.into())
    },
};

pub fn profile(setting: &Setting<'_>) -> Result<Profile, Error> {
    if setting.has_flag(&["--pure", "--attach"]) {
        return Err(Error::new(
            "with `--pure` or `--attach`, OpenCode does not load Pinion's plugin",
        )
        .with_help("leave the flag out"));
    }
    let (home, folder) = (&setting.site.home, &setting.folder);
    let persons = |name: &str, usual: &str| {
        folder_in(name).unwrap_or_else(|| home.join(usual)).join("opencode")
    };
    let logins = persons("XDG_DATA_HOME", ".local/share").join("auth.json");
    let mut profile = Profile {
        shown: &[
            "agent",
            "agents",
            "command",
            "commands",
            "node_modules",
            "package-lock.json",
            "package.json",
            "plugin",
            "plugins",
            "prompts",
            "skill",
            "skills",
            "themes",
            "tool",
            "tools",
            "tui.json",
            "tui.jsonc",
        ],
        skills: [setting.own.join("skill"), setting.own.join("skills")]
            .into_iter()
            .chain([".agents/skills", ".claude/skills"].map(|it| home.join(it)))
            .collect(),
        mixed_login: Some(logins.clone()),
        ..Profile::default()
    };
    let mut config = config::read(&setting.own)?;
    providers::connect(setting, &SPELLING, &mut config, &Settings::read(&logins)?, &mut profile)?;
    pass_named_variables(&config, &mut profile);

    config.set(&["shell"], SHELL);
    let pinion = std::env::current_exe().context("find Pinion's own program")?;
    profile.lent.push((pinion, SHELL.into()));
    config.push(&["plugin"], folder.join("pinion.mjs").to_string_lossy());
    let (name, mut instructions) = setting.instructions("pinion.md")?;
    instructions.extend(repository::load(setting, &mut config, &mut profile).bytes());
    config.push(&["instructions"], folder.join(name).to_string_lossy());
    // These would run the project's programs in this cell.
    config.set(&["formatter"], false);
    config.set(&["lsp"], false);
    config.set(&["share"], "disabled");
    config::stop_asking(&mut config);
    profile.files = vec![
        ("opencode.json", config.bytes()),
        ("pinion.mjs", PLUGIN.into()),
        (name, instructions),
    ];
    // Without these it waits for a package that Pinion's plugin does not need.
    if !setting.own.join("node_modules").exists() {
        let lock =
            json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
        profile.files.push(("package-lock.json", lock.to_string().into()));
        profile.files.push(("node_modules/.pinion", Vec::new()));
    }
    profile.set("npm_config_fetch_retries", "0");

    profile.set("PINION_PROJECT", &setting.site.root);
    // The history and the login share the folder of the settings.
    for name in ["XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
        profile.set(name, folder.parent().unwrap_or(folder));
    }
    profile.set("XDG_STATE_HOME", folder.join("state"));
    profile.set("XDG_CACHE_HOME", folder.join("cache"));
    // Its list of models, the plugins that it has installed, and the last model used.
    let cache = persons("XDG_CACHE_HOME", ".cache");
    for name in ["models.json", "packages"] {
        profile.lent.push((cache.join(name), folder.join("cache/opencode").join(name)));
    }
    // Its search and skill tools need this.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places =
        std::env::split_paths(&path).chain([cache.join("bin")]).filter(|it| it.is_absolute());
    let mut found = places.filter_map(|folder| folder.join("rg").canonicalize().ok());
    let search = found.find(|real| real.is_file() && !real.starts_with(&setting.site.root));
    profile.lent.extend(search.map(|real| (real, folder.join("cache/opencode/bin/rg"))));
    let chosen = persons("XDG_STATE_HOME", ".local/state").join("model.json");
    profile.lent.push((chosen, folder.join("state/opencode/model.json")));
    // Its installer puts it in `~/.opencode`, where it then looks for that package too.
    let read = [".claude/CLAUDE.md", ".opencode/node_modules", ".opencode/package-lock.json"];
    profile.lent.extend(read.map(|path| (home.join(path), home.join(path))));
    for name in ["AUTOUPDATE", "LSP_DOWNLOAD", "MODELS_FETCH", "PROJECT_CONFIG"] {
        profile.set(&format!("OPENCODE_DISABLE_{name}"), "1");
    }
    let milliseconds = (patience(setting.plan) * 1000).to_string();
    profile.set("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS", milliseconds);
    Ok(profile)
}

/// Those that the rest of the settings name, such as an MCP server's, unless they hold a model's key.
fn pass_named_variables(config: &Settings, profile: &mut Profile) {
    let text = json!(config.fields).to_string();
    for (name, _) in text.split("{env:").skip(1).filter_map(|rest| rest.split_once('}')) {
        if let Some(value) = variable(name).filter(|value| !profile.secrets.contains(value)) {
            profile.set(name, value);
        }
    }
}
