//! `[[verify]]`, with shell programs. Those in other languages are in `probe.rs`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::fs;
use world::{Ran, World, shell};

const OPEN: &str = "[files]\nwrite = ['src']\noutside = ['~/gates']\n[shell]\nunlisted = 'contain'\nenv = ['CI']\n";

fn verifier(when: &str, run: &[&str]) -> String {
    format!("[[verify]]\nname = '{when} check'\nwhen = '{when}'\nrun = {}\n", json!(run))
}

fn checked_by(when: &str, script: &str) -> World {
    let world = World::new();
    world.write("src/a", "old\n").plan(&format!("{OPEN}{}", verifier(when, &["sh", "-c", script])));
    world
}

fn events(world: &World, event: &str) -> Vec<Value> {
    let mut entries = world.pinion(&["log", "--json"]).ok().lines();
    entries.retain(|entry| entry["event"] == event);
    entries
}

#[test]
fn a_start_verifier_stands_before_every_entrance() {
    let world = checked_by("start", "test -e $PINION_TREE/fine || { echo not fine; exit 3; }");
    let call = format!("{}\n", shell("echo ran"));
    for (args, code) in [
        (&["run", "--", "echo ran"][..], 126),
        (&["try", "--", "echo ran"], 126),
        (&["run", "--job", "named", "--", "echo ran"], 126),
        (&["run", "--job", "named", "--", "echo ran"], 126),
        (&["calls"], 1),
        (&["agent", "--script", "-"], 1),
        (&["calls", "--job", "named"], 1),
    ] {
        let ran = Ran::fed(&mut world.command(args), call.as_bytes()).exits(code);
        assert_eq!(ran.says("checked and refused (exit 3)").says("| not fine").stdout, "");
        assert!(events(&world, "call").is_empty());
    }
    let jobs = world.pinion(&["jobs", "--json"]).json();
    assert!(jobs.as_array().unwrap().iter().all(|job| job["state"] == "refused"));

    world.write("fine", "");
    world.pinion(&["run", "--job", "named", "--", "echo ran"]).ok().says("ran");
    fs::remove_file(world.project.join("fine")).unwrap();
    world.pinion(&["run", "--job", "named", "--", "echo continued"]).ok().says("continued");
    world.pinion(&["log", "--job", "named", "--verify"]).ok();
}

#[test]
fn a_hook_allows_nothing_until_the_start_verifiers_pass() {
    let world = World::new();
    let check = verifier("start", &["test", "-e", "$PINION_TREE/fine"]);
    world.plan(&format!("[shell]\nallow = ['true']\n{check}"));
    let payload = json!({
        "session_id": "s", "hook_event_name": "PreToolUse", "cwd": world.project,
        "tool_name": "Bash", "tool_input": { "command": "true" },
    });
    let ask = || Ran::fed(&mut world.command(&["hook", "claude"]), payload.to_string().as_bytes());
    ask().says("\"deny\"").says("checked and refused");
    world.write("fine", "");
    assert!(!ask().ok().stdout.contains("deny"));
}

#[test]
fn verifiers_read_a_copy_at_the_landlock_level() {
    let world = World::new();
    let start = verifier("start", &["grep", "old", "$PINION_TREE/src/a"]);
    let apply = verifier("apply", &["sh", "-c", "! grep -r bad $PINION_TREE/src"]);
    world.write("src/a", "old\n").plan(&format!("{OPEN}{start}{apply}"));
    world.pinion(&["run", "--sandbox", "landlock", "--", "echo new >src/a; echo bad >src/b"]).ok();
    world.pinion(&["apply"]).exits(1).says("checked and refused");
    world.pinion(&["apply", "--skip", "src/b"]).ok();
    assert!(world.read("src/a") == "new\n" && !world.exists("src/b"));
}

#[test]
fn a_refused_name_starts_afresh_under_the_present_plan() {
    let world = checked_by("start", "false");
    world.pinion(&["run", "--job", "named", "--", "true"]).exits(126);
    world.plan(OPEN).pinion(&["run", "--job", "named", "--", "echo ran"]).ok().says("ran");
}

#[test]
fn a_verifier_inherits_nothing_and_the_log_says_what_it_got() {
    let world = checked_by(
        "apply",
        "env; echo found: $(ls -A . ; ls -A /tmp | grep -v '^.tmp'; ls -A ~); ls -A $PINION_TREE; touch $PINION_TREE/new || echo read-only",
    );
    world.write(".env", "KEY=decoy\n");
    let with_variables = |args: &[&str]| {
        Ran::of(world.command(args).env("CI", "decoy").env("PATH", "decoy:/usr/bin:/bin")).ok()
    };
    with_variables(&["run", "--", "touch ~/left /tmp/left src/b; echo $CI $PATH"])
        .says("decoy decoy:");
    with_variables(&["apply"]);

    let seen = events(&world, "verdict")[0]["stdout"].as_str().unwrap().to_owned();
    assert!(
        seen.ends_with("found:\npinion.toml\nsrc\nread-only\n") && !seen.contains("decoy"),
        "{seen}"
    );
    let given = &events(&world, "verify")[0];
    assert_eq!(given["args"][0], "sh");
    assert!(seen.contains(&format!("PWD={}\n", given["cwd"].as_str().unwrap())));
    for (name, value) in given["env"].as_object().unwrap() {
        assert!(seen.contains(&format!("{name}={}\n", value.as_str().unwrap())), "{name}");
    }
}

#[test]
fn a_refusal_at_apply_leaves_the_project_untouched_and_the_job_intact() {
    let world = checked_by("apply", "! grep -r bad $PINION_TREE/src");
    world.pinion(&["run", "--job", "j", "--", "echo bad >src/a; echo new >src/b"]).ok();
    let before = world.pinion(&["diff", "--json"]).json();
    let ran = world.pinion(&["apply", "--json"]).exits(1).says("checked and refused");
    assert_eq!(ran.json()["applied"], false);
    assert!(world.read("src/a") == "old\n" && !world.exists("src/b"));
    assert_eq!(world.pinion(&["diff", "--json"]).json(), before);

    world.pinion(&["run", "--job", "j", "--", "echo good >src/a"]).ok();
    world.pinion(&["apply"]).ok();
    assert_eq!(world.read("src/a") + &world.read("src/b"), "good\nnew\n");
}

#[test]
fn the_tree_is_what_would_land() {
    let world = checked_by(
        "apply",
        "cd $PINION_TREE; grep -r --exclude-dir=.git --exclude=pinion.toml --exclude=.gitignore . . | sort",
    );
    world.write(".gitignore", "build\n").write("gone", "x\n").write("kept", "old\n").git_init();
    let work = "echo new | tee src/a src/skipped kept accepted build; rm gone";
    world.pinion(&["run", "--", work]).ok();
    let settled = "apply --skip src/skipped --skip kept --accept accepted --accept gone";
    world.pinion(&settled.split(' ').collect::<Vec<_>>()).ok();
    assert_eq!(events(&world, "verdict")[0]["stdout"], "./accepted:new\n./kept:old\n./src/a:new\n");
}

#[test]
fn what_could_not_check_is_told_from_a_refusal() {
    let probed = format!("{}probe = ['false']\n", verifier("apply", &["true"]));
    for (verifier, cause) in [
        (probed, "its probe exited with 1"),
        (verifier("apply", &["no-such-program"]), "no-such-program"),
        (verifier("apply", &["sh", "-c", "no-such-program"]), "exit 127"),
        (verifier("apply", &["sh", "~/unlisted.sh"]), "unlisted.sh"),
        (verifier("apply", &["~/crlf.sh"]), "carriage return"),
        (verifier("apply", &["sh", "-c", "kill -SEGV $$"]), "crashed (signal 11)"),
        (verifier("apply", &["sleep", "100"]) + "[limits]\ncommand_seconds = 2", "timed out"),
    ] {
        let world = World::new();
        fs::write(world.home.join("unlisted.sh"), "true").unwrap();
        fs::write(world.home.join("crlf.sh"), "#!/bin/sh\r\n").unwrap();
        world.write("src/a", "").plan(&format!("{OPEN}{verifier}"));
        world.calls("j", &[world::call("write_file", json!({ "path": "src/b", "text": "" }))]);
        world.pinion(&["apply"]).exits(2).says("could not check").says(cause);
        assert!(!world.exists("src/b"));
    }
}

#[test]
fn a_program_of_the_projects_is_never_run() {
    let world = World::new();
    world.write("tools/judge", "#!/bin/sh\necho judge ran\n");
    world.sh("chmod +x tools/judge; mkdir ~/gates ~/other; cp tools/judge ~/gates/own; cp tools/judge ~/other").ok();
    world.sh("ln -s $PWD/tools/judge ~/gates/linked; ln -s ~/other chosen").ok();
    let start = |run: &[&str]| {
        let outside = "['~/gates', '~/project/tools', '~/project/chosen', '~']";
        world.plan(&format!("[files]\noutside = {outside}\n{}", verifier("start", run)));
        let ran = world.pinion(&["try", "--", "true"]);
        (ran, events(&world, "verdict")[0]["stdout"] == "judge ran\n")
    };
    for run in [
        &["judge"][..],
        &["linked"],
        &["tools/judge"],
        &["~/project/tools/judge"],
        &["~/gates/linked"],
        &["$PINION_TREE/tools/judge"],
        &["sh", "$PINION_TREE/tools/judge"],
        &["sh", "-c", "~/project/tools/judge"],
    ] {
        let (ran, judged) = start(run);
        ran.exits(125).says("could not check");
        assert!(!judged, "{run:?}");
    }
    let (ran, judged) = start(&["own"]);
    assert!(ran.code == 0 && judged, "{ran:?}");
}

#[test]
fn git_in_a_verifier_runs_no_command_of_the_trees() {
    let world = checked_by(
        "start",
        "git -C $PINION_TREE status --short; git -C $PINION_TREE diff; ! ls /tmp/ran-*",
    );
    world.write(".gitattributes", "a filter=x diff=x\n").git_init().write("src/a", "new\n");
    let keys = ["core.fsmonitor", "filter.x.clean", "diff.x.textconv"];
    for key in keys {
        world.sh(&format!("git config {key} 'touch /tmp/ran-{key}; cat </dev/null'")).ok();
    }
    let control = "git status; git diff; ls /tmp/ran-*";
    let plan = world.read("pinion.toml");
    keys.iter().fold(world.plan("").pinion(&["try", "--", control]), |ran, key| {
        ran.says(&format!("/tmp/ran-{key}\n"))
    });
    world.plan(plan.trim_start_matches("version = 1\n")).pinion(&["run", "--", "true"]).ok();
    assert!(events(&world, "verdict")[0]["stdout"].as_str().unwrap().contains("+new"));
}

#[test]
fn a_revealed_value_is_masked_in_a_verifiers_words() {
    let world = World::new();
    let check = verifier("start", &["sh", "-c", "cat $PINION_TREE/.env; false"]);
    world
        .write(".env", "API_TOKEN=decoy-4f9a81c7e2\n")
        .plan(&format!("[files]\nreveal = ['.env']\n{check}"));
    let ran = world.pinion(&["try", "--", "true"]).exits(126).says("API_TOKEN=");
    assert!(!(ran.stderr + &world.pinion(&["log", "--json"]).stdout).contains("4f9a81c7e2"));
}
