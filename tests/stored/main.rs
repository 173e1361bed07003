//! What users stored with a release opens in every later one. Each folder here is the state of one
//! release, never edited: a plan, its pin, open jobs and applied jobs, with their logs.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../world/mod.rs"]
mod world;

mod client;
mod second;
mod supervisor;

use world::World;

/// Pins and jobs are filed under a digest of the project's path, so they move to this project's.
/// Git keeps no empty folder and no whiteout, which an applied job no longer needs.
fn restored(release: &str) -> World {
    let world = World::new();
    let stored = std::fs::canonicalize(format!("tests/stored/{release}")).unwrap();
    let restore = format!(
        "set -e; cp -r {stored:?}/project/. .; cp {stored:?}/plan.toml pinion.toml
         digest=$(printf %s \"$PWD\" | sha256sum | cut -c1-64); mkdir -m 700 $PINION_STATE_DIR
         cd $PINION_STATE_DIR; mkdir pins jobs; cp {stored:?}/pin.json pins/$digest.json
         cp -r {stored:?}/jobs jobs/${{digest:0:16}}; chmod -R u+w . ~; for job in jobs/*/*; do mkdir -p $job/mask; done"
    );
    world.sh(&restore).ok();
    world
}

#[test]
fn the_first_releases_plan_pin_and_logs_open() {
    let world = restored("v1");
    world.pinion(&["check", "--", "cat src/b src/new"]).ok();
    let jobs = world.pinion(&["jobs", "--json"]).json();
    assert_eq!([&jobs[0]["state"], &jobs[1]["state"]], ["applied", "open"]);
    for job in ["applied", "open"] {
        world.pinion(&["log", "--verify", "--job", job]).ok();
    }
    world.pinion(&["log", "--job", "open"]).ok().says("echo approved");
}

#[test]
fn the_first_releases_open_job_goes_on_and_lands() {
    let world = restored("v1");
    assert_eq!(
        world.pinion(&["run", "--job", "open", "--", "cat src/b src/new"]).ok().stdout,
        "open\nnew\n"
    );
    world.pinion(&["run", "--job", "open", "--", "echo approved"]).ok();
    // The copy has new inodes, so the file that the job changed counts as the person's edit too.
    world.pinion(&["apply", "--job", "open", "--accept", "src/b"]).ok();
    assert_eq!([world.read("src/b"), world.read("src/new")], ["open\n", "new\n"]);
    world.pinion(&["log", "--verify", "--job", "open"]).ok();
}

#[test]
fn the_first_releases_applied_job_is_undone() {
    let world = restored("v1");
    world.pinion(&["undo", "--job", "applied"]).ok();
    assert_eq!([world.read("src/a"), world.read("src/gone")], ["old\n", "old\n"]);
}

#[test]
fn the_first_releases_open_job_gets_a_base_and_keeps_its_conflict() {
    let world = restored("v1");
    world.pinion(&["run", "--job", "open", "--", "cat src/b src/new"]).ok();
    world.sh("grep -q 'pinion table v2' $PINION_STATE_DIR/jobs/*/open/baseline").ok();
    let listed = world.pinion(&["diff", "--job", "open", "--json"]).json();
    let conflicts = listed["changes"].as_array().unwrap().iter().map(|it| &it["conflict"]);
    assert_eq!(conflicts.collect::<Vec<_>>(), [true, false]);
}
