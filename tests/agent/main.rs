//! `pinion agent`, against a scripted model server on each API.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod blocks;
mod context;
mod done;
mod outcomes;
mod reasoning;
mod server;
mod tasks;
mod wire;
#[path = "../world/mod.rs"]
mod world;

use serde_json::{Value, json};
use server::{Api, Server, Step};
use std::process::Command;
use world::{Ran, World, call};

const KEY: &str = "decoy-key-0123456789abcdef";

/// A project whose test passes once `src/answer` says 42. `more` goes into `[agent]`.
fn project(unlisted: &str, more: &str) -> World {
    let world = World::new();
    world.write("src/answer", "41\n").write("test.sh", "echo testing; grep -qx 42 src/answer\n");
    world.plan(&format!(
        "task = 'Fix the test'\n[files]\nwrite = ['src']\n\
         [shell]\nallow = ['sh test.sh']\nunlisted = '{unlisted}'\n[agent]\n{more}"
    ));
    world
}

fn fix() -> Value {
    call("write_file", json!({ "path": "src/answer", "text": "42\n" }))
}

fn command(world: &World, server: &Server) -> Command {
    let mut command = world.command(&["agent", "--json"]);
    command.args(server.flags()).args(["--key-env", "MODEL_KEY"]).env("MODEL_KEY", KEY);
    command
}

/// Runs the agent against `steps`, and checks its outcome and its exit code.
#[track_caller]
fn ends(world: &World, api: Api, steps: Vec<Step>, outcome: &str) -> (Value, Server) {
    let server = Server::start(api, steps);
    let ran = Ran::of(&mut command(world, &server));
    let report = ran.json();
    assert_eq!(report["outcome"], outcome, "{api:?}: {ran:#?}");
    ran.exits(i32::from(outcome != "done" || report["held"] != 0));
    (report, server)
}

#[track_caller]
fn because(report: &Value, text: &str) {
    assert!(report["reason"].as_str().unwrap().contains(text), "{report}");
}

fn log(world: &World, report: &Value) -> Vec<Value> {
    let jobs = world.pinion(&["jobs", "--json"]).ok().json();
    let job = jobs.as_array().unwrap().iter().find(|job| job["job"] == report["job"]).unwrap();
    let text = std::fs::read_to_string(format!("{}/log.jsonl", job["dir"].as_str().unwrap()));
    text.unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
