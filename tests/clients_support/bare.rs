//! A client without Pinion: asking for no permissions, and calling only the scripted model.

use super::{Client, Model, write_home};
use crate::world::World;
use serde_json::json;
use std::process::Command;

impl Client {
    /// One headless turn.
    pub fn bare(self, world: &World, model: &Model) -> Command {
        let mut command = world.bare(self.name());
        self.configure(world, model, command.args(self.headless()));
        let tmp = world.base.join("tmp");
        std::fs::create_dir_all(&tmp).unwrap();
        command.env("SHELL", "/bin/bash").env("TMPDIR", tmp);
        match self {
            Self::OpenCode | Self::Copilot | Self::Pi => {
                super::more::bare(self, world, &mut command)
            }
            Self::Claude => command
                .args(["--permission-mode=bypassPermissions", "--allowedTools=Glob,Grep"])
                .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
                .env("IS_SANDBOX", "1"),
            Self::Codex => command
                .args(["-s", "danger-full-access", "-c", "analytics.enabled=false"])
                .args(["-c", "features.plugins=false", "-c", "features.apps=false"])
                .args(["-c", "check_for_update_on_startup=false"]),
            Self::Gemini => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false },
                });
                write_home(world, ".gemini/settings.json", &settings.to_string());
                command
                    .arg("--approval-mode=yolo")
                    .env("GEMINI_CLI_TRUST_WORKSPACE", "true")
                    .env("GEMINI_CLI_NO_RELAUNCH", "true")
            }
        };
        command
    }
}
