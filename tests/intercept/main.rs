//! Credentials and registries, against servers on loopback.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod credentials;
mod installs;
mod plan;
mod registry;
#[path = "../site/mod.rs"]
mod site;
#[path = "../world/mod.rs"]
mod world;

use serde_json::Value;
use site::Site;
use world::{Ran, shell};

const CONTAIN: &str = "[files]\nwrite = ['.']\n[shell]\nunlisted = 'contain'\n";
/// Set wherever these tests start a job.
const VALUE: &str = "decoy-4f1c9a7e2b6d";

/// Runs each line in `job`, with [`VALUE`] in `API_TOKEN`.
fn run(site: &Site, job: &str, lines: &[&str]) -> Vec<Value> {
    let input: String = lines.iter().map(|line| format!("{}\n", shell(line))).collect();
    let mut command = site.world.command(&["calls", "--job", job]);
    Ran::fed(command.env("API_TOKEN", VALUE), input.as_bytes()).ok().lines()
}
