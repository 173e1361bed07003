//! Work comes home beside the person's own: merged, with the job kept open, and shown readably.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod asking;
mod keeping;
mod merging;
mod showing;
mod taking_back;
mod three_way;
#[path = "../world/mod.rs"]
mod world;

use serde_json::Value;
use world::client::Client;
use world::{Ran, World};

const PLAN: &str = "[shell]\nunlisted = 'contain'\n[files]\nwrite = ['.']\ndelete = true\n";
/// The first has an overlay, and the second a copy.
const LEVELS: [&str; 2] = ["namespaces", "landlock"];

/// A repository with one commit: `list`, with the lines 1 to 30, and what `setup` makes.
fn project(more_plan: &str, setup: &str) -> World {
    let world = World::new();
    world.plan(&format!("{PLAN}{more_plan}")).sh(&format!("seq 30 >list\n{setup}")).ok();
    world.git_init();
    world
}

/// The lines 1 to 30, with some replaced.
fn list(edits: &[(u32, &str)]) -> String {
    let edit = |number| edits.iter().find(|(line, _)| *line == number);
    (1..=30)
        .map(|number| edit(number).map_or(number.to_string(), |it| it.1.into()) + "\n")
        .collect()
}

fn open(world: &World, level: &str) -> Client {
    let mut job = Client::open(world, &["--job", "j", "--sandbox", level]);
    job.output("true");
    job
}

/// Runs `line` in the job `j`, which then stops.
fn work(world: &World, line: &str) {
    Client::open(world, &["--job", "j"]).output(line);
}

/// `words` are a command and its flags, for the job `j`.
fn pinion(world: &World, words: &str) -> Ran {
    world.pinion(&[&words.split(' ').collect::<Vec<_>>()[..], &["--job", "j"]].concat())
}

fn entry(world: &World, path: &str) -> Value {
    let diff = pinion(world, "diff --json").ok().json();
    let found = diff["changes"].as_array().unwrap().iter().find(|it| it["path"] == path);
    found.unwrap_or_else(|| panic!("no {path} in {diff}")).clone()
}

/// The paths of the job's changes other than scratch, with a `!` after each conflict.
fn changes(world: &World) -> Vec<String> {
    let diff = pinion(world, "diff --json").ok().json();
    let listed = diff["changes"].as_array().unwrap().iter().filter(|it| it["class"] != "scratch");
    let mark = |it: &Value| if it["conflict"] == true { "!" } else { "" };
    listed.map(|it| format!("{}{}", it["path"].as_str().unwrap(), mark(it))).collect()
}

/// A plan's table for a verifier that runs `script` in the tree that would land.
fn verifier(script: &str) -> String {
    format!(
        "[[verify]]\nname = 'check'\nwhen = 'apply'\n\
         run = ['/bin/sh', '-c', 'cd $PINION_TREE && {script}']\n"
    )
}
