//! Claude Code.

mod cell;
mod repository;
mod rules;
mod tools;

use crate::adapter::{Adapter, folder_in, permission_decision};
use crate::hook_entry::HookFormat;
use crate::payload::{Intent, Payload};
use crate::profile::{Profile, Setting, patience};
use crate::reply::Reply;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::{Plan, Refusal};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

pub struct Claude;

impl Adapter for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn folder(&self, home: &Path) -> PathBuf {
        folder_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"))
    }

    fn hook_format(&self) -> Option<HookFormat> {
        Some(HookFormat::pre_tool_use("settings.json"))
    }

    fn project_variable(&self) -> Option<&'static str> {
        Some("CLAUDE_PROJECT_DIR")
    }

    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal> {
        tools::intent(payload)
    }

    fn owns_file(&self, transcript: &Path, path: &Path, writing: bool) -> bool {
        tools::keeps(transcript, path, writing) == Some(true)
    }

    fn verdict(&self, reply: &Reply) -> Option<Value> {
        permission_decision(reply)
    }

    fn keeps_folder(&self) -> bool {
        true
    }

    fn ticket_input(&self, payload: &Payload, plan: &Plan) -> Map<String, Value> {
        let mut input = payload.tool_input.clone();
        if payload.tool_name == "Bash" && payload.flag("run_in_background").is_none() {
            // The job ends the command in time, and says why.
            input.insert("timeout".into(), (patience(plan) * 1000).into());
        }
        input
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
