//! Many remote tasks from one client, and a start on a cluster.

use crate::Result;
use crate::measure::{self, compare, peak_of_run, say, scaled};
use crate::network::{Runner, with_token};
use crate::project::{Client, PLAN, Project};
use serde_json::json;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

/// Only the number of tasks scales. A thousand jobs at once are too many for two cores.
const AT_ONCE: usize = 200;
const IMAGE: &str = "localhost/runner:1";

pub fn all() -> Result<()> {
    let project = Project::tracked(200)?;
    let _runner = Runner::start(&project)?;
    let open = || Client::open(with_token(project.pinion(&["calls", "--remote"])));
    let (mut busy, mut clean) = (open()?, open()?);
    let files = scaled(20_000);
    busy.run(&format!("mkdir many && cd many && seq {files} | xargs touch"))?;
    compare(
        &format!("remote call after {files} changed files / in a clean job"),
        None,
        21,
        &mut || busy.run("echo x >> file"),
        &mut || clean.run("echo x >> file"),
    )?;
    busy.report_memory()?;
    drop((busy, clean));
    memory(&project)
}

fn memory(project: &Project) -> Result<()> {
    let tasks = scaled(AT_ONCE);
    let task = |n| format!("{}\n", json!({ "job": format!("t{n}"), "task": "t" }));
    let call = |line| format!("{}\n", json!({ "tool": "run_shell", "args": { "command": line } }));
    project.write("../tasks", &String::from_iter((0..tasks).map(task)))?;
    // Long enough for all of them to run at once.
    project.write("../script", &["echo x > file", "sleep 30"].map(call).concat())?;
    let parallel = AT_ONCE.to_string();
    let args = [
        "agent",
        "--remote",
        "--tasks",
        "../tasks",
        "--script",
        "../script",
        "--parallel",
        &parallel,
    ];
    let started = Instant::now();
    let peak = peak_of_run(&mut with_token(project.pinion(&args)))?;
    let seconds = started.elapsed().as_secs();
    let verdict = if peak < 200.0 { "met" } else { "MISSED" };
    say(&format!(
        "the client of {tasks} remote tasks, {AT_ONCE} at once: {seconds} s, {peak:.0} MB  target 200: {verdict}"
    ));
    Ok(())
}

/// Under `scripts/cluster/with`.
pub fn cluster() -> Result<()> {
    let Some(folder) = std::env::var_os("PINION_TEST_CLUSTER").map(PathBuf::from) else {
        say("cluster: left out, as it runs only under scripts/cluster/with");
        return Ok(());
    };
    let files = scaled(200);
    let project = Project::tracked(files)?;
    project
        .plan(&format!("{PLAN}[remote.kubernetes]\nimage = '{IMAGE}'\nnamespace = 'agents'\n"))?;
    let logged_in = |mut command: Command| {
        command.env("KUBECONFIG", folder.join("admin"));
        command.env("PATH", format!("{}/bin:/usr/bin:/bin", folder.display()));
        command
    };
    let sh =
        |line: &str| measure::time(&mut logged_in(project.command("/bin/bash", &["-c", line])));
    let settle = || {
        sh(
            "kubectl -n agents delete jobs --all && kubectl -n agents delete pods --all --grace-period=1",
        )
    };
    let plain_pod = format!(
        "kubectl -n agents create job plain --image {IMAGE} -- sleep 600 &&
         for try in 1 2 3 4 5; do kubectl -n agents wait --for=condition=Ready pod -l job-name=plain && exit; done; false"
    );
    compare(
        &format!("first result on a cluster, {files} files / a plain Job's Pod ready"),
        Some(1.5),
        5,
        &mut || {
            settle()?;
            let started = Instant::now();
            let mut client = Client::open(logged_in(project.pinion(&["calls", "--remote"])))?;
            client.run("true").map(|_| started.elapsed())
        },
        &mut || settle().and_then(|_| sh(&plain_pod)),
    )
}
