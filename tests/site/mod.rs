//! A world with an HTTPS server of its own, which every name that the tests use leads to.
#![allow(dead_code, reason = "each test file uses its own part")]

use crate::world::World;
use pinion_test_tls::{Authority, Request, Server};
use serde_json::Value;
use std::io::{self, Write};

pub const LISTED: &str = "docs.example.com";
/// Unlisted names lead to the server too, so that a failed guard shows as a connection.
const NAMES: [&str; 4] =
    [LISTED, "other.example.com", "xdocs.example.com", "docs.example.com.other.example"];

pub struct Site {
    pub world: World,
    pub server: Server,
    /// The plan's `[network]` table. More of its keys may follow it.
    pub network: String,
}

impl Site {
    pub fn new(
        world: World,
        handler: impl Fn(&Request, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let authority = Authority::default();
        std::fs::write(world.home.join("test ca.pem"), authority.pem()).unwrap();
        let server = authority.serve(&NAMES, handler);
        let resolve = NAMES.map(|name| format!("\"{name}\" = \"{}\"", server.address)).join(", ");
        let network =
            format!("[network]\nca_file = \"~/test ca.pem\"\nresolve = {{ {resolve} }}\n");
        Self { world, server, network }
    }

    pub fn plan(&self, body: &str) -> &World {
        self.world.plan(&format!("{body}\n{}", self.network))
    }

    /// The raw log of a job.
    pub fn log(&self, job: &str) -> String {
        let jobs = self.world.pinion(&["jobs", "--json"]).ok().json();
        let entry = jobs.as_array().unwrap().iter().find(|entry| entry["job"] == job).unwrap();
        std::fs::read_to_string(format!("{}/log.jsonl", entry["dir"].as_str().unwrap())).unwrap()
    }

    /// The entry for `path` in a job's diff, or null.
    pub fn change(&self, job: &str, path: &str) -> Value {
        let diff = self.world.pinion(&["diff", "--job", job, "--json"]).ok().json();
        let mut changes = diff["changes"].as_array().unwrap().iter();
        changes.find(|change| change["path"] == path).cloned().unwrap_or_default()
    }
}

/// A `[[shell.command]]` table.
pub fn command(line: &str, more: &str) -> String {
    format!("[[shell.command]]\nrun = {}\n{more}\n", Value::from(line))
}

/// A `[[shell.command]]` table that grants the listed host.
pub fn granted(line: &str) -> String {
    command(line, &format!("hosts = [\"{LISTED}\"]"))
}

/// Asserts that a command ran and passed, and returns its output.
#[track_caller]
pub fn passed(answer: &Value) -> &str {
    assert!(answer["status"] == "ok" && answer["exit_code"] == 0, "{answer:#}");
    answer["stdout"].as_str().unwrap()
}

/// Asserts that a command ran and failed.
#[track_caller]
pub fn failed(answer: &Value) {
    assert!(answer["status"] == "ok" && answer["exit_code"] != 0, "{answer:#}");
}
