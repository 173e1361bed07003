//! OpenCode, Copilot CLI and pi, each with its key in another kind of place.

use super::{Client, KEY, Model, tools, write_home};
use crate::world::World;
use serde_json::json;
use std::path::Path;
use std::process::Command;

pub fn configure<'a>(
    client: Client,
    world: &World,
    model: &Model,
    command: &'a mut Command,
) -> &'a mut Command {
    let folder = tools().join("more-clients/bin");
    assert!(folder.join("pi").exists(), "the clients are missing: run .ci/install-clients");
    command.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", folder.display()));
    let base = format!("{}/v1", model.url);
    match client {
        Client::OpenCode => {
            let provider = json!({
                "npm": "@ai-sdk/openai-compatible",
                "options": { "baseURL": base, "apiKey": "{env:SCRIPTED_KEY}" },
                "models": { "scripted": {}, "gpt-5.5": {} },
            });
            let config = json!({
                "provider": { "scripted": provider },
                "enabled_providers": ["scripted"],
                "model": "scripted/scripted",
            });
            write_home(world, ".config/opencode/opencode.json", &config.to_string());
            command.env("SCRIPTED_KEY", KEY)
        }
        Client::Copilot => command
            .env("COPILOT_PROVIDER_BASE_URL", base)
            .env("COPILOT_PROVIDER_API_KEY", KEY)
            .env("COPILOT_MODEL", "claude-sonnet-4.5")
            .env("COPILOT_PKG_CACHE_HOME", tools().join("more-clients/cache"))
            .env("COPILOT_AUTO_UPDATE", "false")
            .env("COPILOT_OFFLINE", "true"),
        _ => {
            let files = [
                ("models", json!({ "providers": { "anthropic": { "baseUrl": model.url } } })),
                ("auth", json!({ "anthropic": { "type": "api_key", "key": KEY } })),
                (
                    "settings",
                    json!({ "defaultProvider": "anthropic", "defaultModel": "claude-sonnet-5" }),
                ),
            ];
            for (name, content) in files {
                write_home(world, &format!(".pi/agent/{name}.json"), &content.to_string());
            }
            command
        }
    }
}

/// Without Pinion, it asks for no permissions and calls no host of its maker's.
pub fn bare<'a>(client: Client, world: &World, command: &'a mut Command) -> &'a mut Command {
    match client {
        Client::OpenCode => {
            has_opencodes_package(&world.home.join(".config/opencode"));
            command
                .arg("--auto")
                .env("OPENCODE_DISABLE_AUTOUPDATE", "1")
                .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
        }
        Client::Copilot => command.env("COPILOT_ALLOW_ALL", "true").arg("--allow-all"),
        _ => command.env("PI_OFFLINE", "1"),
    }
}

/// OpenCode would install its plugins' package into each folder of settings.
pub fn has_opencodes_package(folder: &Path) {
    let lock = json!({ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } });
    std::fs::create_dir_all(folder.join("node_modules")).unwrap();
    std::fs::write(folder.join("package-lock.json"), lock.to_string()).unwrap();
}
