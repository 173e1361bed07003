//! A rewind or sync whose supervisor is killed happens whole or not at all.

use super::*;
use rustix::process::{Pid, Signal, kill_process};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

const SETUP: &str = "mkdir d; for n in $(seq 100 199); do seq 9 > d/$n; done";

/// What shows, in the job's folder, that a step has begun.
type Step = fn(&Path) -> bool;

fn has(folder: &Path, path: &str, text: &str) -> bool {
    std::fs::read_to_string(folder.join(path)).is_ok_and(|it| it.contains(text))
}

fn supervisor(client: &Child) -> Pid {
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", client.id()));
    Pid::from_raw(children.unwrap().trim().parse().unwrap()).unwrap()
}

/// Kills the job's supervisor as soon as `line` has come to `step`, or has ended.
fn kill_during(world: &World, line: &[&str], step: Step) {
    let folder = PathBuf::from(world.sh("echo $PINION_STATE_DIR/*/*/j").stdout.trim());
    let mut job = Client::open(world, &["--job", "j"]);
    job.output("true");
    let (supervisor, mut command) = (supervisor(&job.child), world.command(line));
    command.args(["--job", "j"]).stdout(Stdio::null()).stderr(Stdio::null());
    let mut command = command.spawn().unwrap();
    while !step(&folder) && command.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
    kill_process(supervisor, Signal::KILL).unwrap();
    command.wait().unwrap();
}

/// What the job has, and whether any of it is held.
fn state(world: &World) -> (String, bool) {
    let is_held = changes(world, "j").iter().any(|change| change.contains('!'));
    (run(world, "j", &format!("{FILES}; {GIT}")), is_held)
}

#[test]
fn a_sync_or_rewind_that_is_killed_at_any_step_loses_nothing() {
    let world = project(SETUP);
    run(&world, "j", "sed -i 1s/.*/job/ d/*; git commit -qam job");
    world.sh("sed -i 9s/.*/person/ d/*; git commit -qam person").ok();
    let behind = state(&world);
    on_job(&world, "sync").ok();
    let synced = state(&world);
    assert!(behind.1 && !synced.1);
    // The state before the first sync, which is call 3.
    let back = ["rewind", "3"];
    on_job(&world, "rewind 3").ok();

    let syncing: [Step; 5] = [
        |job| job.join("unfinished").exists(),
        |job| job.join("upper/.git/ORIG_HEAD").exists(),
        |job| has(job, "upper/.git/logs/HEAD", "pinion sync"),
        |job| has(job, "upper/d/100", "person"),
        |job| has(job, "upper/d/199", "person"),
    ];
    let rewinding: [Step; 5] = [
        |job| job.join("unfinished").exists(),
        |job| !has(job, "upper/.git/logs/HEAD", "pinion sync"),
        |job| !has(job, "upper/d/100", "person"),
        |job| !has(job, "upper/d/150", "person"),
        |job| !has(job, "upper/d/199", "person"),
    ];
    for (number, (sync, rewind)) in syncing.into_iter().zip(rewinding).enumerate() {
        kill_during(&world, &["sync"], sync);
        let now = state(&world);
        assert!(now == behind || now == synced, "sync, step {number}: {now:#?}");
        on_job(&world, "sync").ok();
        kill_during(&world, &back, rewind);
        assert_eq!(state(&world), behind, "rewind, step {number}");
    }
    on_job(&world, "sync").ok();
    on_job(&world, "apply").ok();
    assert_eq!(world.sh("cat d/* | grep -c -e job -e person").stdout, "200\n");
}
