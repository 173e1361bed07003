//! What a job costs while it waits. A loaded machine only makes timers fire less often.

use crate::runner::Runner;
use crate::world::client::Client;
use crate::world::{eventually, shell};
use crate::{OPEN, client, events};
use std::time::{Duration, Instant};

/// How often each thread of a process has gone to sleep, by its id.
fn sleeps(process: u32) -> Vec<(u32, u64)> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let read = |thread: std::fs::DirEntry| -> Option<(u32, u64)> {
        let status = std::fs::read_to_string(thread.path().join("status")).ok()?;
        let count = status.lines().find_map(|it| it.strip_prefix("voluntary_ctxt_switches:"))?;
        Some((thread.file_name().to_str()?.parse().ok()?, count.trim().parse().ok()?))
    };
    threads.filter_map(read).collect()
}

/// Whether, in one of many tries, the wake-ups a second of the `counted` threads are as `wanted`.
fn wakes(process: u32, counted: impl Fn(u32) -> bool, wanted: impl Fn(f64) -> bool) -> bool {
    let total = || sleeps(process).iter().filter(|it| counted(it.0)).map(|it| it.1).sum::<u64>();
    (0..60).any(|_| {
        let (started, before) = (Instant::now(), total());
        std::thread::sleep(Duration::from_secs(1));
        let count = total().checked_sub(before);
        count.is_some_and(|count| wanted(count as f64 / started.elapsed().as_secs_f64()))
    })
}

#[test]
fn an_agent_that_waits_seldom_wakes_and_still_hears_of_a_kill() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let args = ["agent", "--remote", "--json", "--job", "j", "--script", "-"];
    let mut agent = Client::start(client(&world, &args));
    agent.send(&shell("true"));
    eventually("the call is answered", || !events(&world, "j", "result").is_empty());
    assert!(wakes(agent.child.id(), |_| true, |rate| rate < 15.0));
    world.pinion(&["kill", "--job", "j"]).ok();
    assert_eq!(agent.receive()["outcome"], "killed");
}

#[test]
fn a_runner_watches_a_job_closely_only_while_it_has_a_process() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let mut calls = Client::start(client(&world, &["calls", "--remote"]));
    // The first thread serves all jobs.
    let (process, of_jobs) = (runner.child.id(), |thread| thread != runner.child.id());
    calls.output("true");
    assert!(wakes(process, of_jobs, |rate| rate < 6.0));
    calls.output("sleep 600 >/dev/null 2>&1 &");
    assert!(wakes(process, of_jobs, |rate| rate > 6.0));
}
