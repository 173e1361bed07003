//! Every call can be seen, taken back and branched from, and a job can catch up with its project.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod fork;
mod kills;
mod open_files;
mod replay;
mod rewind;
mod sync;
#[path = "../world/mod.rs"]
mod world;

use serde_json::Value;
use world::client::Client;
use world::{Ran, World};

const PLAN: &str = "[shell]\nunlisted = 'contain'\n[files]\nwrite = ['.']\ndelete = true\n";
/// The first has an overlay, and the second a copy.
const LEVELS: [&str; 2] = ["namespaces", "landlock"];
/// Prints every entry with its mode and content.
const FILES: &str = "find . -mindepth 1 -name .git -prune -o -printf '%p %y %m %l\\n' | sort
    find . -name .git -prune -o -type f -exec cksum {} + | sort";
const GIT: &str = "git symbolic-ref HEAD; git log --all --format=%s%d; git status --porcelain";

/// A repository with one commit of what `setup` makes.
fn project(setup: &str) -> World {
    let world = World::new();
    world.plan(PLAN).sh(setup).ok();
    world.git_init();
    world
}

fn open(world: &World, level: &str) -> Client {
    Client::open(world, &["--job", "j", "--sandbox", level])
}

/// Runs a command of Pinion's on the job `j`.
fn on_job(world: &World, line: &str) -> Ran {
    world.pinion(&line.split(' ').chain(["--job", "j"]).collect::<Vec<_>>())
}

/// Runs a shell line in a job that is then stopped again.
#[track_caller]
fn run(world: &World, job: &str, line: &str) -> String {
    world.pinion(&["run", "--job", job, "--", line]).ok().stdout
}

/// The number of a call that must succeed.
#[track_caller]
fn call(job: &mut Client, line: &str) -> u64 {
    let answer = job.call(&world::shell(line));
    assert_eq!(answer["exit_code"], 0, "{line}: {answer}");
    answer["call"].as_u64().unwrap()
}

/// A job's changes other than scratch, each with its calls, and a `!` if it is held.
fn changes(world: &World, job: &str) -> Vec<String> {
    let listed = world.pinion(&["diff", "--job", job, "--json"]).ok().json();
    let listed = ["changes", "folders"].into_iter().flat_map(|key| listed[key].as_array().unwrap());
    let entry = |it: &Value| {
        let mark = if it["held"] == true { "!" } else { "" };
        format!("{}{mark} {}", it["path"].as_str().unwrap(), it["calls"])
    };
    listed.filter(|it| it["class"] != "scratch").map(entry).collect()
}
