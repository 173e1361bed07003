//! Power cuts, and stored files that are missing, cut or zeroed.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

#[path = "../world/mod.rs"]
mod world;

use world::{Ran, World};

const PLAN: &str = "[files]\nwrite = ['.']\ndelete = true\n[shell]\nunlisted = 'contain'";
const DECOY: &str = "decoy-7c1f0b9e4a52d836";
/// Shell lines that damage the file `$f`.
const DAMAGE: [&str; 3] =
    ["rm $f", "truncate -s -3 $f", "s=$(stat -c %s $f); : >$f; truncate -s $s $f"];

fn world() -> World {
    let world = World::new();
    world.write("a", "old\n").write("gone", "other\n").plan(PLAN);
    world
}

fn run(world: &World, script: &str) -> Ran {
    world.pinion(&["run", "--job", "work", "--", script])
}

fn in_job_folder(world: &World, script: &str) -> Ran {
    world.sh(&format!("set -e; cd $PINION_STATE_DIR/jobs/*/work; {script}"))
}

fn held(world: &World) -> Vec<String> {
    let diff = world.pinion(&["diff", "--json"]).ok().json();
    let held = diff["changes"].as_array().unwrap().iter().filter(|it| it["held"] == true);
    held.map(|it| it["path"].as_str().unwrap().into()).collect()
}

/// Runs `script` in the job, and kills the supervisor before it can stop.
fn kill_during(world: &World, script: &str) {
    let binary = world::binary();
    let line = format!(
        "mkfifo ../said; {binary:?} run --job work -- '{script}; echo; sleep 600' >../said 2>&1 &
         read <../said; kill -KILL $(cat /proc/$!/task/*/children) $!; rm ../said"
    );
    world.sh(&line).ok();
}

#[test]
fn what_a_job_wrote_before_a_power_cut_is_held_but_not_after_a_mere_kill() {
    let world = world();
    run(&world, "echo saved >earlier; sleep 0.05").ok();
    kill_during(&world, "echo new >a; rm gone");
    assert_eq!(held(&world), [""; 0]);

    let reboot = "ln -s another-boot new; touch -hr unsynced new; mv -T new unsynced";
    in_job_folder(&world, reboot).ok();
    assert_eq!(held(&world), ["a", "gone"]);
    world.pinion(&["apply"]).exits(1).says("may be damaged").says("power cut");
    assert!(
        !world.pinion(&["diff", "--patch"]).says("a is not in the patch").stdout.contains("new\n")
    );

    run(&world, "echo more >>a; echo later >later").ok();
    assert_eq!(held(&world), ["a", "gone"]);
    in_job_folder(&world, "mv suspect.json away").ok();
    world.pinion(&["apply"]).exits(2).says("suspect.json is damaged");
    in_job_folder(&world, "mv away suspect.json").ok();
    world.pinion(&["apply", "--skip", "a", "--skip", "gone"]).ok();
    assert_eq!(["a", "earlier", "later"].map(|it| world.read(it)), ["old\n", "saved\n", "later\n"]);
}

#[test]
fn a_job_without_its_facts_is_refused_and_can_be_discarded() {
    for damage in DAMAGE {
        let world = world();
        run(&world, "echo new >a").ok();
        in_job_folder(&world, &format!("f=job.json; {damage}")).ok();
        world.pinion(&["apply", "--job", "work"]).exits(2).says("job.json is damaged");
        run(&world, "cat a").exits(125).says("pinion discard --job work");
        world.pinion(&["discard", "--job", "work"]).ok();
        assert_eq!(run(&world, "cat a").ok().stdout, "old\n");
    }
}

#[test]
fn a_granted_secret_is_not_shown_in_the_plan_nor_when_its_fingerprints_are_lost() {
    let world = World::new();
    let command = "echo \"# $TOKEN\" >>pinion.toml";
    world.plan(&format!(
        "{PLAN}\n[[shell.command]]\nrun = '{command}'\nsecrets = ['TOKEN']\nunchanged = []"
    ));
    Ran::of(world.command(&["run", "--job", "work", "--", command]).env("TOKEN", DECOY)).ok();
    world.pinion(&["diff", "--patch", "--accept", "pinion.toml"]).ok().says(DECOY);
    let shows_it = |args: &&[&str]| world.pinion(args).stdout.contains(DECOY);
    let views = [&["diff"][..], &["diff", "--patch"], &["log", "--html", "-"]];
    assert!(!views.iter().any(shows_it));

    in_job_folder(&world, "cp secrets.json whole").ok();
    for damage in DAMAGE {
        in_job_folder(&world, &format!("f=secrets.json; cp whole $f; {damage}")).ok();
        world.pinion(&["diff"]).exits(2).says("secrets.json is damaged");
        assert!(!views.iter().any(shows_it));
    }
}

#[test]
fn verify_tells_a_lost_end_from_an_edit_even_after_the_log_has_gone_on() {
    let zero_end = "truncate -s -300 $f; truncate -s +300 $f";
    let zero_head = "head -c 256 /dev/zero >log.head";
    for loss in ["sed -i '$d' $f", "truncate -s -30 $f", zero_end, zero_head] {
        let world = world();
        run(&world, "echo one >a").ok();
        in_job_folder(&world, &format!("f=log.jsonl; {loss}")).ok();
        let lost_end =
            || world.pinion(&["log", "--verify", "--json"]).exits(1).json()["lost_end"].clone();
        assert_eq!(lost_end(), true, "{loss}");
        run(&world, "echo two >a").ok();
        assert_eq!(lost_end(), true, "{loss}");
        world.pinion(&["log", "--verify"]).says("lost its end");
        in_job_folder(&world, "sed -i 's/echo two/echo six/' log.jsonl").ok();
        assert_eq!(lost_end(), false, "{loss}");
    }
}

#[test]
#[ignore = "needs strace"]
fn only_a_run_that_changes_something_syncs_and_only_its_own_files() {
    let world = world();
    let syncs = |script: &str| {
        let mut strace = world.bare("strace");
        strace.args([
            "-fqq",
            "--seccomp-bpf",
            "-e",
            "signal=none",
            "-e",
            "trace=/sync",
            "-o",
            "../trace",
        ]);
        Ran::of(strace.arg(world::binary()).args(["run", "--job", "work", "--", script])).ok();
        world.read("../trace")
    };
    assert!(!syncs("true").contains("sync"));
    let changed = syncs("echo new >a; sleep 0.05");
    assert!(changed.contains("fsync(") && !changed.contains("syncfs("), "{changed}");
    assert!(!syncs("cat a").contains("sync"));
}

fn cut_power(stage: &str) {
    let world = World::new();
    let mut bash = world.bare("env");
    if rustix::process::geteuid().is_root() {
        bash.args(["unshare", "-m"]);
    }
    bash.args(["bash", "-c", include_str!("power_cut.sh"), "power_cut.sh"]);
    Ran::of(bash.arg(world::binary()).arg(stage)).ok();
}

#[test]
#[ignore = "needs e2fsprogs"]
fn a_power_cut_while_a_job_runs_holds_what_it_wrote() {
    cut_power("running");
}

#[test]
#[ignore = "needs e2fsprogs"]
fn a_stopped_job_survives_a_power_cut() {
    cut_power("stopped");
}

#[test]
#[ignore = "needs e2fsprogs"]
fn a_stopped_jobs_commits_survive_a_power_cut_and_then_the_persons_gc() {
    cut_power("committed");
}

#[test]
#[ignore = "needs e2fsprogs and strace"]
fn a_power_cut_at_any_step_of_an_apply_leaves_the_project_old_or_new() {
    cut_power("applying");
}

#[test]
#[ignore = "needs e2fsprogs"]
fn an_applied_job_keeps_its_undo_through_a_power_cut() {
    cut_power("applied");
}

#[test]
#[ignore = "needs e2fsprogs and strace"]
fn a_power_cut_at_any_step_of_an_undo_leaves_the_project_new_or_old() {
    cut_power("undoing");
}
