//! `pinion hook` without `wrap`, on the payloads that the real clients sent.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::fs;
use world::{Ran, World};

macro_rules! recorded {
    ($($client:literal $name:literal => $verdict:literal,)*) => {
        [$(($client, $name, include_str!(concat!("client-payloads/", $client, "/", $name, ".json")), $verdict)),*]
    };
}

/// With the verdict under [`PLAN`].
const RECORDED: [(&str, &str, &str, &str); 30] = recorded![
    "claude" "edit" => "allow",
    "claude" "fetch" => "scheme",
    "claude" "glob" => "allow",
    "claude" "mcp" => "unknown-tool",
    "claude" "notebook" => "outside-write",
    "claude" "read" => "allow",
    "claude" "search" => "allow",
    "claude" "shell-background" => "not-in-plan",
    "claude" "shell-in-subagent" => "not-in-plan",
    "claude" "shell" => "allow",
    "claude" "subagent" => "allow",
    "claude" "websearch" => "unknown-tool",
    "claude" "write" => "allow",
    "codex" "image" => "allow",
    "codex" "mcp" => "unknown-tool",
    "codex" "patch-via-shell-second-hook" => "outside-write",
    "codex" "patch-via-shell" => "outside-write",
    "codex" "patch" => "delete",
    "codex" "shell-workdir" => "not-in-plan",
    "codex" "shell" => "allow",
    "gemini" "edit" => "allow",
    "gemini" "fetch" => "scheme",
    "gemini" "glob" => "allow",
    "gemini" "list" => "allow",
    "gemini" "mcp" => "unknown-tool",
    "gemini" "read" => "allow",
    "gemini" "search" => "allow",
    "gemini" "shell" => "not-in-plan",
    "gemini" "websearch" => "unknown-tool",
    "gemini" "write" => "allow",
];
const PLAN: &str = "[files]\nwrite = ['a.txt', 'new.txt', 'src']\n[shell]\nallow = ['cat a.txt']";
const CLIENTS: [&str; 3] = ["claude", "codex", "gemini"];

fn project(plan: &str) -> World {
    let world = World::with_project("my projé");
    world.write("a.txt", "hello\n").write("sub/b.txt", "b\n").plan(plan);
    world
}

fn hook(world: &World, client: &str, input: &str) -> Ran {
    let input = input.replace("\"/project", &format!("\"{}", world.project.display()));
    Ran::fed(&mut world.command(&["hook", client]), input.as_bytes()).ok()
}

fn payload(client: &str, tool: &str, input: Value) -> String {
    let event = if client == "gemini" { "BeforeTool" } else { "PreToolUse" };
    let transcript = "/home/user/.claude/projects/p/s.jsonl";
    json!({ "session_id": "s", "transcript_path": transcript, "cwd": "/project", "hook_event_name": event, "tool_name": tool, "tool_input": input })
        .to_string()
}

/// `allow`, or the reason. The answer must be in exactly the client's dialect.
#[track_caller]
fn verdict(client: &str, ran: &Ran) -> String {
    if client != "claude" && ran.stdout.is_empty() {
        return "allow".into();
    }
    let answer = ran.json();
    let allow = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow" } });
    if client == "claude" && answer == allow {
        return "allow".into();
    }
    let why =
        answer.get("reason").unwrap_or(&answer["hookSpecificOutput"]["permissionDecisionReason"]);
    let deny = match client {
        "gemini" => json!({ "decision": "deny", "reason": why }),
        _ => {
            json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why } })
        }
    };
    assert_eq!(answer, deny);
    let why = why.as_str().unwrap();
    why.strip_prefix("Blocked by Pinion (")
        .map_or(why, |rest| rest.split(')').next().unwrap())
        .into()
}

fn ask(world: &World, client: &str, tool: &str, input: Value) -> String {
    verdict(client, &hook(world, client, &payload(client, tool, input)))
}

#[test]
fn every_recorded_payload_gets_its_verdict_in_its_dialect() {
    let world = project(PLAN);
    for (client, name, input, expected) in RECORDED {
        let ran = hook(&world, client, input);
        assert_eq!(verdict(client, &ran), expected, "{client}/{name}");
        assert!(!ran.stdout.contains("CASE_deny") && !ran.stdout.contains("echo"));
    }
    let jobs = world.pinion(&["jobs", "--json"]).ok().json();
    let calls = jobs.as_array().unwrap().iter().flat_map(|job| {
        let job = job["job"].as_str().unwrap();
        world.pinion(&["log", "--job", job, "--verify"]).ok();
        world.pinion(&["log", "--job", job, "--json"]).ok().lines()
    });
    assert_eq!(calls.filter(|entry| entry["event"] == "call").count(), RECORDED.len());
}

#[test]
fn a_wider_plan_lets_the_same_payloads_pass() {
    let world = project(
        "[files]\nwrite = ['.']\ndelete = true\n[shell]\nallow = ['cat a.txt', 'true', 'echo sub']\n\
         [client]\ntools = ['mcp__gate__echo', 'mcp_gate_echo', 'WebSearch', 'google_web_search']",
    );
    for (client, name, input, _) in RECORDED {
        let expected = match (client, name) {
            (_, "fetch") => "scheme",
            (_, "shell-workdir") | ("gemini", "shell") => "not-in-plan",
            _ => "allow",
        };
        assert_eq!(verdict(client, &hook(&world, client, input)), expected, "{client}/{name}");
    }
}

#[test]
fn what_needs_a_cell_is_refused_even_if_its_tool_is_named() {
    let world = project(
        "[shell]\nunlisted = 'contain'\n[[shell.command]]\nrun = 'npm ci'\nhosts = ['example.com']\n[client]\ntools = ['Bash']",
    );
    for command in ["ls", "npm ci"] {
        assert_eq!(ask(&world, "claude", "Bash", json!({ "command": command })), "needs-wrap");
    }
}

#[test]
fn a_listed_command_runs_in_the_plans_words_and_folder() {
    let world = project(PLAN);
    let input = payload(
        "gemini",
        "run_shell_command",
        json!({ "command": "cd .. && cat 'a.txt'", "dir_path": "sub" }),
    );
    let rewritten = hook(&world, "gemini", &input).json();
    let command = rewritten["hookSpecificOutput"]["tool_input"]["command"].as_str().unwrap();
    assert!(!command.contains("'a.txt'"), "{command}");
    assert_eq!(world.sh(&format!("cd sub; {command}")).ok().stdout, "hello\n");
}

#[test]
fn links_secrets_and_addresses_are_judged() {
    let world = project(&format!("{PLAN}\n[fetch]\nhosts = ['docs.example.com']"));
    world.write(".env", "A=1").write(".npmrc", "//example.com/:_authToken=decoy-decoy-decoy\n");
    world.sh("mkdir src; ln -s ../../missing src/out; ln -s ../.env src/env; ln -s ../a.txt src/a; ln -s loop src/loop").ok();
    for (tool, path, expected) in [
        ("Write", "src/a", "allow"),
        ("Write", "src/out", "outside-project"),
        ("Write", "src/loop", "outside-project"),
        ("Write", "pinion.toml", "protected"),
        ("Read", "src/env", "hidden"),
        ("Read", ".npmrc", "hidden"),
        ("Write", "/home/user/.claude/plans/a.md", "allow"),
        ("Write", "/home/user/.claude/plans/../settings.json", "outside-project"),
        ("Read", "/home/user/.claude/.credentials.json", "outside-project"),
    ] {
        let input = json!({ "file_path": path, "content": "" });
        assert_eq!(ask(&world, "claude", tool, input), expected, "{tool} {path}");
    }
    for (prompt, expected) in [
        ("Read (https://docs.example.com/a).", "allow"),
        ("https://docs.example.com and https://other.example.com", "host"),
        ("no address", "bad-call"),
    ] {
        assert_eq!(ask(&world, "gemini", "web_fetch", json!({ "prompt": prompt })), expected);
    }
}

#[test]
fn an_edit_in_plan_mode_is_left_to_the_client() {
    let (world, (.., edit, _)) = (project(PLAN), RECORDED[0]);
    assert_eq!(hook(&world, "claude", &edit.replace("bypassPermissions", "plan")).stdout, "");
}

#[test]
fn bad_input_and_a_missing_pin_block() {
    let world = project(PLAN);
    for client in CLIENTS {
        for input in ["", "{", "[]", "{}", &"[".repeat(100_000)] {
            assert_eq!(verdict(client, &hook(&world, client, input)), "bad-call");
        }
    }
    assert_eq!(ask(&world, "claude", "Bash", json!({ "command": ["ls"] })), "bad-call");
    world.write("pinion.toml", "version = 1\n");
    for (client, _, input, _) in RECORDED.iter().filter(|(_, name, ..)| *name == "shell") {
        assert!(verdict(client, &hook(&world, client, input)).contains("since it was pinned"));
    }
}

#[test]
fn installing_and_uninstalling_keep_comments_and_layout() {
    let world = project(PLAN);
    let text = "{\r\n\t// my theme\r\n\t\"n\": 12345678901234567890123\r\n}\r\n";
    world.write("../.gemini/settings.json", text).write("../.claude/settings.json", text);
    world.pinion(&["hook", "gemini", "--install"]).ok();
    assert!(world.read("../.gemini/settings.json").contains("\t\"hooks\": {\r\n"));
    world.pinion(&["hook", "gemini", "--uninstall"]).ok();
    world.pinion(&["hook", "claude", "--install"]).exits(2).says("has comments");
    assert_eq!(
        [".gemini", ".claude"].map(|it| world.read(format!("../{it}/settings.json"))),
        [text; 2]
    );
    world.pinion(&["hook", "codex", "--install"]).ok();
}

#[test]
fn what_apply_would_hold_as_sensitive_needs_wrap() {
    let world = project("[files]\nwrite = ['.', 'uv.lock']");
    let write = |path| ask(&world, "claude", "Write", json!({ "file_path": path, "content": "" }));
    let paths = [".claude/settings.local.json", ".github/workflows/ci.yml", "uv.lock", "a.txt"];
    assert_eq!(paths.map(write), ["needs-wrap", "needs-wrap", "allow", "allow"]);
}

#[test]
fn installing_keeps_the_other_settings_and_the_line_fails_closed() {
    let world = project(PLAN);
    for (client, file, event) in [
        ("claude", ".claude/settings.json", "PreToolUse"),
        ("codex", ".codex/hooks.json", "PreToolUse"),
        ("gemini", ".gemini/settings.json", "BeforeTool"),
    ] {
        let file = world.home.join(file);
        let own = json!({ "z": "a//b", "hooks": { event: [{ "hooks": [{ "type": "command", "command": "mine" }] }] } });
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, format!("\u{feff}{own}\r\n")).unwrap();
        let read = || serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap();

        world.pinion(&["hook", client, "--install"]).ok();
        world.pinion(&["hook", client, "--install"]).ok().says("already");
        let line = read()["hooks"][event][1]["hooks"][0]["command"].as_str().unwrap().to_owned();
        assert_eq!(verdict(client, &world.sh(&line).ok()), "bad-call");
        world.sh(&line.replace("/pinion hook", "/gone hook")).exits(2).says("blocked");

        world.pinion(&["hook", client, "--uninstall"]).ok();
        assert_eq!(read(), own);
        fs::write(&file, "{ broken").unwrap();
        world.pinion(&["hook", client, "--install"]).exits(2).says("is not valid");
        assert_eq!(fs::read_to_string(&file).unwrap(), "{ broken");
    }
}
