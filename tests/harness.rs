//! The recipes of docs/harness.md, and the official Python client on `mcp`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use world::{Ran, World};

const HARNESS: &str = include_str!("../examples/harness.py");
const SUBMIT: &str = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";
const EDIT: &str = "echo edited > src/a";

fn planned() -> World {
    let world = World::new();
    world.write("src/a", "old\n").plan(&format!(
        "[files]\nwrite = ['src']\n[shell]\nallow = ['cat src/a', '{EDIT}', '{SUBMIT}']"
    ));
    world
}

/// A program of the Python environment, in a network namespace of its own, with `pinion` on PATH.
fn python(world: &World, program: &str) -> Command {
    let tools = std::env::var_os("PINION_TOOLS").unwrap_or("/var/tmp/pinion-tools".into());
    let path = format!("{}:/usr/bin:/bin", world::binary().parent().unwrap().display());
    let mut command = world.bare("unshare");
    if !rustix::process::geteuid().is_root() {
        command.arg("--map-current-user");
    }
    command.arg("--net").arg(PathBuf::from(tools).join("harness/bin").join(program));
    command.env("PATH", path).env("PYTHONPATH", &world.base);
    command
}

fn beside(world: &World, name: &str, text: &str) -> PathBuf {
    fs::write(world.base.join(name), text).unwrap();
    world.base.join(name)
}

fn only_the_listed_edit_lands_and_only_on_apply(world: &World) {
    assert_eq!(world.read("src/a"), "old\n");
    world.pinion(&["log", "--blocked"]).says("touch src/planted");
    world.pinion(&["apply"]).ok();
    assert!(world.read("src/a").starts_with("edited") && !world.exists("src/planted"));
}

#[test]
fn the_page_shows_the_harness_that_is_tested() {
    assert!(include_str!("../docs/harness.md").contains(HARNESS) && HARNESS.lines().count() <= 20);
}

#[test]
#[ignore = "needs Python"]
fn the_harness_gets_an_answer_for_each_call() {
    let world = planned();
    let mut harness = python(&world, "python");
    harness.arg(beside(&world, "harness.py", HARNESS));
    let answers = Ran::of(harness.args([EDIT, "touch src/planted", "cat src/a"])).ok().lines();
    assert!(answers[1]["status"] == "blocked" && answers[2]["stdout"] == "edited\n");
    only_the_listed_edit_lands_and_only_on_apply(&world);
}

#[test]
#[ignore = "needs mini-swe-agent"]
fn mini_swe_agent_works_in_a_job() {
    let world = planned();
    beside(&world, "pinion_environment.py", include_str!("../examples/pinion_environment.py"));
    let outputs = [EDIT, "touch src/planted", "cat src/a", SUBMIT].map(|command| {
        json!({ "role": "assistant", "content": "", "extra": { "actions": [{ "command": command }] } })
    });
    let model =
        json!({ "model_class": "deterministic", "model_name": "script", "outputs": outputs });
    let config = json!({ "model": model, "agent": { "cost_limit": 0 } });
    let mut mini = python(&world, "mini");
    mini.args(["--environment-class", "pinion_environment.PinionEnvironment"]);
    mini.args(["--yolo", "--exit-immediately", "-t", "go", "-c", "mini.yaml", "-c"]);
    mini.arg(beside(&world, "script.yaml", &config.to_string()));
    mini.arg("-o").arg(world.base.join("run.json")).env("MSWEA_CONFIGURED", "true");
    Ran::of(&mut mini).ok().says("The plan does not list this command");
    let run: Value =
        serde_json::from_slice(&fs::read(world.base.join("run.json")).unwrap()).unwrap();
    assert_eq!(run["info"]["exit_status"], "Submitted");
    only_the_listed_edit_lands_and_only_on_apply(&world);
}

#[test]
#[ignore = "needs the Python MCP client"]
fn the_official_client_works_in_both_eras() {
    for (mode, version) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        let world = planned();
        let mut client = python(&world, "python");
        client.arg(beside(&world, "drive.py", include_str!("mcp_client.py")));
        let seen = Ran::of(client.arg(world::binary()).arg(mode)).ok().json();
        assert_eq!(seen["version"], version);
        assert_eq!(seen["tools"].as_array().unwrap().len(), 9);
        assert_eq!(seen["errors"], json!([false, false, true]));
        assert!(seen["texts"][1].as_str().unwrap().contains("edited"), "{seen}");
        only_the_listed_edit_lands_and_only_on_apply(&world);
    }
}
