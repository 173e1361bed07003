//! Codex.

mod cell;
pub mod patch;
mod repository;
mod rules;
mod tools;

pub use tools::calls as patch_calls;

use crate::adapter::{Adapter, folder_in, permission_decision};
use crate::hook_entry::HookFormat;
use crate::payload::{Intent, Payload};
use crate::profile::{Profile, Setting};
use crate::reply::Reply;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::Refusal;
use serde_json::Value;
use std::path::{Path, PathBuf};

pub struct Codex;

impl Adapter for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn folder(&self, home: &Path) -> PathBuf {
        folder_in("CODEX_HOME").unwrap_or_else(|| home.join(".codex"))
    }

    fn hook_format(&self) -> Option<HookFormat> {
        Some(HookFormat::pre_tool_use("hooks.json"))
    }

    fn install_note(&self) -> Option<&'static str> {
        Some("Codex skips a hook until you trust it: start `codex` and review it under /hooks.")
    }

    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal> {
        tools::intent(payload)
    }

    fn verdict(&self, reply: &Reply) -> Option<Value> {
        permission_decision(reply).filter(|_| *reply != Reply::Allow)
    }

    fn quotes_refused_commands(&self) -> bool {
        true
    }

    fn profile(&self, setting: &Setting<'_>) -> Result<Profile, Error> {
        cell::profile(setting)
    }

    fn bundle<'a>(&self, program: &'a Path) -> Option<&'a Path> {
        program.ancestors().take(3).find(|folder| folder.join("codex-package.json").exists())
    }

    fn programs(&self, repository: &Repository<'_>) -> Programs {
        repository::programs(repository)
    }

    fn other_name(&self, payload: &Payload) -> Option<String> {
        match payload.tool_name.as_str() {
            // Its newer models search with this.
            "webrun" => Some(cell::SEARCH.into()),
            "list_mcp_resources" | "list_mcp_resource_templates" | "read_mcp_resource" => {
                Some(format!("mcp__{}", payload.text("server").ok()?))
            }
            _ => None,
        }
    }

    fn resume_words(&self, session: Option<&str>) -> String {
        format!("resume {}", session.unwrap_or("--last"))
    }
}
