//! pi.

mod cell;
mod repository;
mod tools;

use crate::adapter::{Adapter, folder_in, plugin_verdict};
use crate::payload::{Intent, Payload};
use crate::profile::{Profile, Setting};
use crate::reply::Reply;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::{Plan, Refusal};
use serde_json::{Map, Value};
use std::path::{Path, PathBuf};

pub struct Pi;

impl Adapter for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn folder(&self, home: &Path) -> PathBuf {
        folder_in("PI_CODING_AGENT_DIR").unwrap_or_else(|| home.join(".pi/agent"))
    }

    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal> {
        tools::intent(payload)
    }

    fn verdict(&self, reply: &Reply) -> Option<Value> {
        plugin_verdict(reply)
    }

    fn ticket_input(&self, payload: &Payload, plan: &Plan) -> Map<String, Value> {
        let mut input = payload.tool_input.clone();
        // The job ends the command in time, and says why.
        input.insert("timeout".into(), crate::profile::patience(plan).into());
        input
    }

    fn profile(&self, setting: &Setting<'_>) -> Result<Profile, Error> {
        cell::profile(setting)
    }

    fn programs(&self, repository: &Repository<'_>) -> Programs {
        repository::programs(repository)
    }

    fn resume_words(&self, session: Option<&str>) -> String {
        session.map_or_else(|| "--continue".into(), |session| format!("--session {session}"))
    }
}
