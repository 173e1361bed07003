//! How a wrapped run starts and ends.

use crate::scripted::client;
use crate::world::{Ran, World};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;

/// Runs the command on a terminal where `typed` waits. Returns its exit code and the screen.
fn on_a_terminal(mut command: Command, typed: &str) -> (i32, String) {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&ours).unwrap();
    let (name, flags) = (pty::ptsname(&ours, Vec::new()).unwrap(), OFlags::RDWR | OFlags::NOCTTY);
    let theirs = || rustix::fs::open(&*name, flags | OFlags::CLOEXEC, Mode::empty()).unwrap();
    let mut child = command.stdin(theirs()).stdout(theirs()).stderr(theirs()).spawn().unwrap();
    drop(command);
    let (mut ours, mut screen) = (File::from(ours), Vec::new());
    ours.write_all(typed.as_bytes()).unwrap();
    // A terminal ends with an error.
    let _ = ours.read_to_end(&mut screen);
    (child.wait().unwrap().code().unwrap(), String::from_utf8_lossy(&screen).into())
}

#[test]
fn a_project_without_a_plan_gets_one_after_a_question() {
    for (typed, flags) in
        [("what\nn\n", &["init", "--unlisted", "contain"][..]), ("y\n", &["init", "--installs"])]
    {
        let world = World::new();
        world.write("package.json", "{}");
        std::fs::write(world.home.join(".npmrc"), "registry=https://registry.example.com/\n")
            .unwrap();
        let (code, screen) =
            on_a_terminal(client(&world, "claude", "shell 'echo it-$((1+1))'"), typed);
        assert!(
            code == 0 && screen.contains("unlisted = \"contain\"") && screen.contains("it-2"),
            "{screen}"
        );

        let written = world.read("pinion.toml");
        assert_eq!(written.contains("[[network.registry]]"), typed == "y\n");
        std::fs::remove_file(world.project.join("pinion.toml")).unwrap();
        let mut init = world.command(flags);
        Ran::of(init.env("PATH", format!("{}/bin:/usr/bin:/bin", world.home.display()))).ok();
        assert_eq!(written, world.read("pinion.toml"));
    }
}

#[test]
fn no_plan_is_written_or_pinned_unasked() {
    let world = World::new();
    let start = || client(&world, "claude", "echo it-ran");
    Ran::of(&mut start()).exits(125).says("pinion init");
    for typed in ["q\n", "\n\x04"] {
        assert_eq!(on_a_terminal(start(), typed).0, 125);
        assert!(!world.exists("pinion.toml"));
    }
    world.write("pinion.toml", "version = 1\n");
    let (code, screen) = on_a_terminal(start(), "n\n");
    assert!(code == 125 && screen.contains("pinion pin") && !screen.contains("it-ran"), "{screen}");
}

#[test]
fn init_says_what_the_repository_sets_up() {
    let world = World::new();
    world.write(".mcp.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#);
    world
        .pinion(&["init"])
        .ok()
        .says("`wrap claude` leaves out the repository's 1 MCP server (.mcp.json)");
    assert!(!world.read("pinion.toml").contains("trust_repository = true"));
}

#[test]
fn the_terminal_is_restored_after_a_client_that_was_ended() {
    for (ending, is_restored) in [("exit 1", false), ("kill -9 $$", true), ("sleep 60", true)] {
        let world = World::new();
        world.plan(if ending == "sleep 60" { "limits.job_seconds = 3" } else { "" });
        let script = format!("printf '\\e[?1049h\\e[?25l\\e[?1000h'; {ending}");
        let (_, screen) = on_a_terminal(client(&world, "claude", &script), "");
        let after = screen.split("\x1b[?1000h").last().unwrap().split("Job j").next().unwrap();
        for reset in ["\x1b[?1049l", "\x1b[?25h", "\x1b[?1000l"] {
            assert_eq!(after.contains(reset), is_restored, "{ending}: {screen:?}");
        }
    }
}

#[test]
fn a_worktree_or_a_cloud_is_refused_before_a_job_is_made() {
    let world = World::new();
    world.plan("");
    for (name, flag) in [("claude", "-w"), ("codex", "--worktree"), ("gemini", "--worktree=a")] {
        Ran::of(client(&world, name, "").args(["--", flag])).exits(125).says("apply --branch");
    }
    for cloud in ["CLAUDE_CODE_USE_MANTLE", "CLAUDE_CODE_USE_ANTHROPIC_AWS"] {
        Ran::of(client(&world, "claude", "").env(cloud, "1")).exits(125).says(cloud);
    }
    assert_eq!(world.pinion(&["jobs", "--json"]).ok().json(), serde_json::json!([]));
}
