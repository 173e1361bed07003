//! Gemini CLI.

mod cell;
mod repository;
mod rules;
mod tools;

use crate::adapter::{Adapter, folder_in};
use crate::hook_entry::HookFormat;
use crate::payload::{Intent, Payload};
use crate::profile::{Profile, Setting};
use crate::reply::Reply;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::Refusal;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const EVENT: &str = "BeforeTool";

pub struct Gemini;

impl Adapter for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn folder(&self, home: &Path) -> PathBuf {
        folder_in("GEMINI_CLI_HOME").unwrap_or_else(|| home.into()).join(".gemini")
    }

    fn hook_format(&self) -> Option<HookFormat> {
        let entry = |command: &str, seconds: u64| json!({ "type": "command", "command": command, "timeout": seconds * 1000 });
        Some(HookFormat { file: "settings.json", event: EVENT, allows_comments: true, entry })
    }

    fn project_variable(&self) -> Option<&'static str> {
        Some("GEMINI_PROJECT_DIR")
    }

    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal> {
        tools::intent(payload)
    }

    fn owns_file(&self, transcript: &Path, path: &Path, writing: bool) -> bool {
        tools::keeps(transcript, path, writing) == Some(true)
    }

    fn verdict(&self, reply: &Reply) -> Option<Value> {
        match reply {
            Reply::Allow | Reply::Abstain => None,
            Reply::Deny(why) => Some(json!({ "decision": "deny", "reason": why })),
            Reply::Rewrite(input) => Some(
                json!({ "hookSpecificOutput": { "hookEventName": EVENT, "tool_input": input } }),
            ),
        }
    }

    fn profile(&self, setting: &Setting<'_>) -> Result<Profile, Error> {
        cell::profile(setting)
    }

    fn programs(&self, repository: &Repository<'_>) -> Programs {
        repository::programs(repository)
    }

    fn other_name(&self, payload: &Payload) -> Option<String> {
        payload.mcp_context["server_name"].as_str().map(|server| format!("mcp__{server}"))
    }

    fn resume_words(&self, session: Option<&str>) -> String {
        format!("--resume {}", session.unwrap_or("latest"))
    }
}
