//! `agent --tasks --remote`

use crate::runner::Runner;
use crate::world::{Ran, World, shell};
use crate::{OPEN, client};
use serde_json::json;

pub fn tasks(world: &World, count: usize, line: &str) -> [&'static str; 7] {
    let lines = (0..count).map(|n| format!("{}\n", json!({ "job": format!("t{n}"), "task": "t" })));
    std::fs::write(world.home.join("tasks"), lines.collect::<String>()).unwrap();
    std::fs::write(world.home.join("script"), shell(line).to_string()).unwrap();
    ["agent", "--remote", "--json", "--script", "../script", "--tasks", "../tasks"]
}

#[test]
fn tasks_run_on_the_runner_and_land_as_branches() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    world.write("src/a", "1\n").git_init();
    let args = tasks(&world, 4, "echo 2 >> src/a");
    for _ in 0..2 {
        let ran = Ran::of(client(&world, &args).args(["--parallel", "3"])).ok();
        assert_eq!((ran.lines().len(), runner.reports("began")), (4, 4));
    }
    for job in ["t0", "t3"] {
        world.pinion(&["log", "--job", job, "--verify"]).ok();
        world.pinion(&["apply", "--job", job, "--branch", job]).ok();
        assert_eq!(world.sh(&format!("git show {job}:src/a")).stdout, "1\n2\n");
    }
}

#[test]
fn a_runner_that_refuses_every_start_is_not_asked_for_every_task() {
    let runner = Runner::start(&[]);
    let world = runner.project(OPEN);
    let args = tasks(&world, 8, "true");
    let ran = Ran::of(client(&world, &args).env("RUNNER_TOKEN", "wrong")).exits(2);
    let count = |text| ran.stdout.matches(text).count();
    assert_eq!((count("refused the token"), count("not tried")), (5, 3), "{ran:#?}");
    assert_eq!(Ran::of(&mut client(&world, &args)).ok().lines().len(), 8);
}
