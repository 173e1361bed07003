//! OpenCode.

mod cell;
mod config;
mod repository;
pub mod shell;
mod tools;

use crate::adapter::{Adapter, folder_in, plugin_verdict};
use crate::payload::{Intent, Payload};
use crate::profile::{Profile, Setting};
use crate::reply::Reply;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::Refusal;
use serde_json::Value;
use std::path::{Path, PathBuf};

pub struct OpenCode;

impl Adapter for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn folder(&self, home: &Path) -> PathBuf {
        folder_in("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opencode")
    }

    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal> {
        tools::intent(payload)
    }

    fn owns_below_folder(&self, path: &Path, writing: bool) -> bool {
        path.starts_with("plans") || (!writing && path.starts_with("tool-output"))
    }

    fn verdict(&self, reply: &Reply) -> Option<Value> {
        plugin_verdict(reply)
    }

    /// Its shell tool cannot be refused before it starts.
    fn quotes_refused_commands(&self) -> bool {
        true
    }

    fn profile(&self, setting: &Setting<'_>) -> Result<Profile, Error> {
        cell::profile(setting)
    }

    fn other_name(&self, payload: &Payload) -> Option<String> {
        payload.tool_name.split_once('_').map(|(server, _)| format!("mcp__{server}"))
    }

    fn programs(&self, repository: &Repository<'_>) -> Programs {
        repository::programs(repository)
    }

    fn resume_words(&self, session: Option<&str>) -> String {
        session.map_or_else(|| "--continue".into(), |session| format!("--session {session}"))
    }
}
