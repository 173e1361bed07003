//! A job stands on a frozen base of its own, follows the person, and loses none of their work.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod commits;
mod interleaving;
mod saves;
mod sharing;
mod starting;
#[path = "../world/mod.rs"]
mod world;

use std::path::PathBuf;
use world::World;
use world::client::Client;

const PLAN: &str = "[shell]\nunlisted = 'contain'\n[files]\nwrite = ['.']\ndelete = true\n";
const REF_FORMATS: [&str; 2] = ["files", "reftable"];
/// The first has an overlay, and the second a copy.
const LEVELS: [&str; 2] = ["namespaces", "landlock"];

/// A repository with one commit of what `setup` makes. `None` if git is too old for the format.
fn repository(format: &str, files: &str, setup: &str) -> Option<World> {
    let world = World::new();
    world.plan(&format!("{PLAN}{files}")).sh(setup).ok();
    if format != "files" && world.sh(&format!("git init -qb main --ref-format={format}")).code != 0
    {
        return None;
    }
    world.git_init();
    Some(world)
}

fn project(setup: &str) -> World {
    repository("files", "", setup).unwrap()
}

fn open(world: &World, level: &str) -> Client {
    let mut job = Client::open(world, &["--job", "j", "--sandbox", level]);
    job.output("true");
    job
}

/// The job's changes other than scratch, with a `!` after each conflict.
fn changes(world: &World) -> Vec<String> {
    let listed = world.pinion(&["diff", "--job", "j", "--json"]).json();
    let listed = listed["changes"].as_array().unwrap().iter().filter(|it| it["class"] != "scratch");
    let mark = |conflict: bool| if conflict { "!" } else { "" };
    listed
        .map(|it| format!("{}{}", it["path"].as_str().unwrap(), mark(it["conflict"] == true)))
        .collect()
}

/// The shared layers of one kind in the state folder.
fn layers(world: &World, kind: &str) -> Vec<PathBuf> {
    let found = world.sh(&format!("find $PINION_STATE_DIR/bases -maxdepth 2 -name '{kind}-*'"));
    found.stdout.lines().map(PathBuf::from).collect()
}
