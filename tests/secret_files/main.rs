//! Redacted files, and ignored settings files with a credential.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod ignored;
mod redacted;
#[path = "../world/mod.rs"]
mod world;

use serde_json::{Value, json};
use world::client::Client;
use world::{World, call};

const KEY: &str = "decoyQ7c1f0b9e4a52d836Zx";
/// The overlay and the copy.
const LEVELS: [&str; 2] = ["namespaces", "landlock"];

/// A repository that ignores `ignored`. `files` are lines of the plan's `[files]`.
fn project(ignored: &str, files: &str) -> World {
    let world = World::new();
    let plan =
        format!("shell.unlisted = 'contain'\n[files]\nwrite = ['.']\ndelete = true\n{files}");
    world.write(".gitignore", ignored).write("web/app", "").plan(&plan).git_init();
    world
}

fn open(world: &World, level: &str) -> Client {
    Client::open(world, &["--job", "j", "--sandbox", level])
}

fn read(path: &str) -> Value {
    call("read_file", json!({ "path": path }))
}

/// What a client with only Pinion's hook is told when it wants to read `path`.
fn hook_allows(world: &World, path: &str) -> bool {
    let input = json!({
        "hook_event_name": "PreToolUse", "session_id": "s", "cwd": world.project,
        "tool_name": "Read", "tool_input": { "file_path": world.project.join(path) },
    });
    let ran =
        world::Ran::fed(&mut world.command(&["hook", "claude"]), input.to_string().as_bytes());
    ran.code == 0 && !ran.stdout.contains("deny")
}
