//! A repository's own set-up under `wrap`: skills, rules, hooks and servers.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../clients_support/mod.rs"]
mod clients_support;
#[path = "../world/mod.rs"]
mod world;

mod real;
mod scripted;
mod start;

use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use world::World;

const CONTAINING: &str = "files.write = ['.']\nshell.unlisted = 'contain'";

fn executable(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// The job `j`'s changes, each as its path and its class.
fn changes(world: &World) -> Vec<String> {
    let diff = world.pinion(&["diff", "--job", "j", "--json"]).ok().json();
    let line = |it: &Value| format!("{} {}", it["path"], it["class"]).replace('"', "");
    diff["changes"].as_array().unwrap().iter().map(line).collect()
}

fn calls(world: &World) -> Vec<Value> {
    let log = world.pinion(&["log", "--job", "j", "--json"]).ok().lines();
    log.into_iter().filter(|entry| entry["event"] == "call").collect()
}
