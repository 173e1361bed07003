//! A wrapped client's shell and file tools, with a shell script in the client's place.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../world/mod.rs"]
mod world;

mod files;
mod folders;
mod streams;

use pinion_gate::shell::quote;
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use world::{Ran, World};

const CONTAIN: &str = "shell.unlisted = 'contain'";
const SECRET: &str = "decoy-value-4711-of-the-plan";

/// `hook TOOL INPUT` prints the verdict. `bash_tool INPUT` runs what it returns, as Claude Code does.
const PRELUDE: &str = r#"#!/bin/bash
hook() { printf '{"transcript_path":"/c/projects/p/s.jsonl","cwd":"%s","hook_event_name":"PreToolUse","tool_name":"%s","tool_input":%s}' "$PWD" "$1" "$2" | /run/pinion/pinion hook --wrapped; }
bash_tool() { eval "$(hook Bash "$1" | sed -E 's/.*"command":"(([^"\\]|\\.)*)".*/\1/; t; s/.*/echo blocked/')"; }
"#;

fn project(plan: &str) -> World {
    let world = World::new();
    world.write("src/a.txt", "a\n").plan(&format!("files.write = ['.']\n{plan}"));
    world
}

/// The script's line for one use of the shell tool.
fn shell(command: &str) -> String {
    format!("bash_tool {}", quote(&json!({ "command": command }).to_string()))
}

fn client(world: &World, script: &str) -> Command {
    let program = world.home.join("bin/claude");
    std::fs::create_dir_all(world.home.join("bin")).unwrap();
    std::fs::write(&program, format!("{PRELUDE}{script}\n")).unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = world.command(&["wrap", "claude"]);
    command.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()));
    command.env("DEPLOY_TOKEN", SECRET);
    command
}

fn wrap(world: &World, script: &str) -> Ran {
    Ran::of(&mut client(world, script)).ok()
}

fn calls(world: &World) -> Vec<Value> {
    let log = world.pinion(&["log", "--json"]).ok().lines();
    log.into_iter().filter(|entry| entry["event"] == "call").collect()
}
