//! `apply --commits` and `apply --branch`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod branch;
mod guards;
mod kills;
mod landing;
mod left_behind;
mod signing;
mod submodules;
#[path = "../world/mod.rs"]
mod world;

use world::{Ran, World};

const OPEN: &str = "[files]\nwrite = ['.']\ndelete = true\n[shell]\nunlisted = 'contain'\n";
/// `save MESSAGE` commits everything.
const SAVE: &str = "set -e; save() { git add -A; git commit -qm \"$1\"; }";

/// A repository whose files `a` and `b` have the lines 1 to 30.
fn repository_with(plan: &str) -> World {
    let world = World::new();
    world.sh("seq 30 >a; seq 30 >b").ok();
    world.plan(plan).git_init();
    world
}

fn repository() -> World {
    repository_with(OPEN)
}

/// The same with reftables, where git has them.
fn with_reftables() -> World {
    let world = repository();
    world.sh("git refs migrate --ref-format=reftable || { rm -rf .git/logs; git refs migrate --ref-format=reftable; }");
    world
}

#[track_caller]
fn job(world: &World, script: &str) {
    world.pinion(&["run", "--job", "work", "--", &format!("{SAVE}; {script}")]).ok();
}

/// What the person's script prints.
#[track_caller]
fn person(world: &World, script: &str) -> String {
    world.sh(&format!("{SAVE}; {script}")).ok().stdout
}

fn apply(world: &World, flags: &str) -> Ran {
    world.pinion(&["apply"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

fn subjects(world: &World, branch: &str) -> String {
    person(world, &format!("git log --format=%s {branch} | paste -sd ' '")).trim().into()
}

/// All of the person's that an apply can change, objects aside. Git's checks must pass.
#[track_caller]
fn state(world: &World) -> String {
    person(
        world,
        "git fsck --strict --no-dangling --no-progress 2>&1; git for-each-ref; git rev-parse HEAD
         git ls-files -s; git --no-optional-locks status --porcelain -uall; git --no-optional-locks diff
         find . \"$(git rev-parse --git-common-dir)\" -name '*.lock' -o -name '.pinion-*'",
    )
}

/// Runs an apply that must fail, and change nothing.
#[track_caller]
fn refused(world: &World, flags: &str) -> Ran {
    let all = || (state(world), person(world, "git count-objects -v"));
    let before = all();
    let ran = apply(world, flags);
    assert_ne!(ran.code, 0, "{ran:#?}");
    assert_eq!(all(), before);
    ran
}
