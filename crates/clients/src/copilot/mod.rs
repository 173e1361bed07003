//! GitHub Copilot CLI.

mod cell;
mod repository;
pub mod shell;
mod tools;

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

pub struct Copilot;

impl Adapter for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn folder(&self, home: &Path) -> PathBuf {
        folder_in("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot"))
    }

    fn hook_format(&self) -> Option<HookFormat> {
        Some(HookFormat::pre_tool_use("settings.json"))
    }

    fn other_name(&self, payload: &Payload) -> Option<String> {
        payload.tool_name.rsplit_once('-').map(|(server, _)| format!("mcp__{server}"))
    }

    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal> {
        tools::intent(payload)
    }

    fn owns_below_folder(&self, path: &Path, _writing: bool) -> bool {
        let of_session = path.strip_prefix("session-state").ok().and_then(|it| it.iter().nth(1));
        of_session.is_some_and(|name| name == "plan.md" || name == "files" || name == "research")
    }

    /// A yes would overrule the person's own `--deny-tool` and plan mode.
    fn verdict(&self, reply: &Reply) -> Option<Value> {
        permission_decision(reply).filter(|_| *reply != Reply::Allow)
    }

    fn redeems_by_text(&self) -> bool {
        true
    }

    fn profile(&self, setting: &Setting<'_>) -> Result<Profile, Error> {
        cell::profile(setting)
    }

    fn programs(&self, repository: &Repository<'_>) -> Programs {
        repository::programs(repository)
    }

    fn resume_words(&self, session: Option<&str>) -> String {
        session.map_or_else(|| "--continue".into(), |session| format!("--resume {session}"))
    }
}
