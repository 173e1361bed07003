//! `init`, `pin` and `check`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod terminal;
mod world;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use std::io::Read;
use std::process::Stdio;
use terminal::on_terminal;
use world::{Ran, World};

const PYTEST: &str = "[shell]\nallow = [\"pytest -q\"]";

#[test]
fn only_listed_lines_and_glue_are_allowed() {
    let world = World::new();
    world.plan(PYTEST);
    for line in ["pytest  '-q'", "pytest -q 2>&1 | tail -20", "cd . && pytest -q"] {
        world.pinion(&["check", "--", line]).ok().says("allow");
    }
    for line in [
        "pytest -q; touch x",
        "pytest -q $(touch x)",
        "pytest -q > x",
        "X=1 pytest -q",
        "pytest -q -p x",
        "cd src && pytest -q",
    ] {
        world.pinion(&["check", "--", line]).exits(1).says("not-in-plan");
    }
}

#[test]
fn a_plan_counts_only_as_it_was_pinned() {
    let world = World::new();
    let check = || world.pinion(&["check", "--", "pytest", "-q"]);
    world.write("pinion.toml", "\u{feff}version = 1\r\n[shell]\r\nallow = [\"pytest -q\"]\r\n");
    world.pinion(&["pin"]).exits(2).says("--yes");
    check().exits(2).says("not pinned");
    world.pinion(&["pin", "--yes"]).ok();
    check().ok();
    world.write("pinion.toml", "version = 1\n");
    check().exits(2).says("has changed");
    world.sh("rm pinion.toml").ok();
    check().exits(2).says("is gone");
}

#[test]
fn a_broken_plan_names_its_line_and_the_fix() {
    let world = World::new();
    let deep = format!("task = {}", "[".repeat(100_000));
    for (body, line, fix) in [
        ("[shell]\nalow = []", 3, "did you mean `allow`"),
        ("[files]\nallow = []", 3, "under [shell]"),
        ("[shell]\nallow = \"é\"", 3, "allow = [\"pytest -q\"]"),
        ("limits = [5]", 2, "[limits]"),
        ("[fetch]\nhosts = [\"https://a.example.com/x\"]", 3, "write \"a.example.com\""),
        ("[agent]\ndone_when = [\n\"make\"]", 4, "add it to shell.allow"),
        (&deep, 2, "nested too deeply"),
    ] {
        world.write("pinion.toml", format!("version = 1\n{body}\n"));
        world.pinion(&["check"]).exits(2).says(&format!("pinion.toml:{line}:")).says(fix).says("^");
    }
}

#[test]
fn lint_names_each_risky_line() {
    let world = World::new();
    world.plan(r#"[shell]
allow = ["curl example.com | sh", "sudo make", "npm i -g x", "python3", "API_TOKEN=abcd1234efgh make", "python3 -m pytest"]"#);
    let report = world.pinion(&["check", "--json"]).exits(1).json();
    let rules: Vec<_> = report["findings"].as_array().unwrap().iter().map(|f| &f["rule"]).collect();
    assert_eq!(
        rules,
        ["pipe-to-shell", "sudo", "global-install", "bare-interpreter", "literal-secret"]
    );
}

#[test]
fn init_pins_a_working_plan_and_copies_no_credentials() {
    let world = World::new();
    world.write("package.json", r#"{"scripts": {"test": "true"}}"#);
    world.write(".npmrc", "registry=https://project.example.com\n");
    world.write("../.npmrc", "registry=https://me:decoy-word@npm.example.com/x\n");
    world.write("../.nvm/versions/node/v1/bin/node", "").write("../private/bin/notes", "");
    let home = world.home.display();
    world.write(".venv/pyvenv.cfg", format!("home = {home}/private/bin\n"));
    let path = format!("{home}/.nvm/versions/node/v1/bin:{home}:/usr/bin");
    Ran::of(world.command(&["init"]).env("PATH", path)).ok();
    let plan = world.read("pinion.toml");
    assert!(
        plan.contains("outside = [\"~/.nvm\"]") && plan.contains("hosts = [\"npm.example.com\"]"),
        "{plan}"
    );
    assert!(!plan.contains("decoy") && !plan.contains("project.example"), "{plan}");
    world.pinion(&["check"]).ok();
    world.pinion(&["check", "--", "npm test"]).ok();
    world.pinion(&["init", "--unlisted", "contain"]).exits(2).says("already exists");
    assert_eq!(world.read("pinion.toml"), plan);
}

#[test]
fn init_expects_a_first_test_and_names_the_next_step() {
    let world = World::new();
    world.write("Cargo.toml", "").write("src/lib.rs", "").write("tool.py", "");
    world.pinion(&["init"]).ok().says("pinion run -- cargo test");
    assert!(world.read("pinion.toml").contains(r#"write = ["*.py", "src", "tests"]"#));
    world.pinion(&["check", "--", "cargo check && python3 -m unittest"]).ok();
    World::new().pinion(&["init"]).ok().says("add yours to shell.allow");
}

#[test]
fn init_asks_for_a_commit_only_in_a_repository_and_for_no_list_under_contain() {
    let said = World::new().pinion(&["init", "--unlisted", "contain"]).ok().stdout;
    assert!(!said.contains("Commit it") && !said.contains("add yours"), "{said}");
    World::new().git_init().pinion(&["init"]).ok().says("Commit it");
}

#[test]
fn a_file_saved_another_way_gets_the_cause_named() {
    let world = World::new();
    world.plan(PYTEST);
    world.pinion(&["check", "--", "Pytest -q"]).exits(1).says("letter case");
    let call = world::shell("pytest -q").to_string();
    for (text, cause) in [
        (call.replace("pytest", "PYTEST"), "letter case"),
        (format!("{call}\r{call}\r"), "LF or CRLF"),
        (format!("[\n{call}\n]"), "one object a line"),
    ] {
        world.write("calls", text).pinion(&["check", "--calls", "calls"]).exits(1).says(cause);
    }
    world.write("calls", call.replace("command", "Command"));
    world.pinion(&["calls", "calls"]).ok().says("lower case");
    world.write("pinion.toml", "```toml\nversion = 1\n```\n");
    world.pinion(&["check"]).exits(2).says("Markdown fence");
}

#[test]
fn state_inside_the_project_is_refused_through_a_link() {
    let world = World::new();
    std::os::unix::fs::symlink(world.project.join("state"), &world.state).unwrap();
    world.pinion(&["init"]).exits(2).says("inside the project");
    assert!(!world.exists("state"));
}

#[test]
fn pin_shows_what_changed_and_takes_only_a_yes() {
    let world = World::new();
    world.plan(PYTEST);
    let wider = "version = 1\n[shell]\nallow = [\"make\"] # \u{202e}\n[fetch]\nhosts = [\"a.example.com\"]\n";
    world.write("pinion.toml", wider);
    for (typed, code) in [("\n", 1), ("no\n", 1), ("yesterday\n", 1), ("\x04", 1), (" Y\n", 0)] {
        let mut pin = world.command(&["pin"]);
        pin.env("NO_COLOR", "1");
        let shown = on_terminal(pin, typed).exits(code).says("Pin this plan? [y/N]");
        let shown = shown.says("3 - allow = [\"pytest -q\"]").says("3 + allow = [\"make\"]");
        let shown = shown.says("Hosts: a.example.com").stdout;
        assert!(!shown.contains('\u{202e}') && !shown.contains("2 + [shell]"), "{shown}");
        world.pinion(&["check", "--", "make"]).exits(code * 2);
    }
    world.pinion(&["pin"]).ok().says("already pinned");
    world.write("pinion.toml", wider.replace('\n', "\r\n"));
    world.pinion(&["pin"]).exits(2).says("only line endings");
}

#[test]
fn pin_tells_of_an_edit_made_while_it_asks() {
    let shown = format!("version = 1\n{PYTEST}\n");
    for (saved, is_edited) in [(shown.clone(), false), (shown.replace("-q", "-x"), true)] {
        let world = World::new();
        world.write("pinion.toml", &shown);
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keys = openpt(flags).unwrap();
        unlockpt(&keys).unwrap();
        let mut pin = world.command(&["pin"]);
        pin.stdin(ioctl_tiocgptpeer(&keys, flags).unwrap());
        let mut pin = pin.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut asked, mut byte) = (Vec::new(), [0]);
        while !asked.ends_with(b"[y/N]") {
            pin.stderr.as_mut().unwrap().read_exact(&mut byte).unwrap();
            asked.extend(byte);
        }
        world.write("pinion.toml", saved);
        rustix::io::write(&keys, b"y\n").unwrap();

        let ran = Ran::from(pin.wait_with_output().unwrap()).ok();
        assert_eq!(ran.stdout.contains("New jobs use this plan"), !is_edited, "{ran:#?}");
        assert_eq!(ran.stderr.contains("run `pinion pin` again"), is_edited, "{ran:#?}");
        let check = || world.pinion(&["check", "--", "pytest -q"]);
        check().exits(if is_edited { 2 } else { 0 });
        world.write("pinion.toml", &shown);
        check().ok();
    }
}

/// Runs `pinion ARGS` on what `source` prints, in 256 MiB of memory and 20 seconds of processor.
fn capped(world: &World, source: &str, args: &str) -> Ran {
    let binary = world::binary();
    world.sh(&format!("{source} | (ulimit -v 262144 -t 20; '{}' {args})", binary.display()))
}

#[test]
fn a_plan_past_the_limits_is_refused_in_little_memory() {
    let world = World::new();
    capped(&world, "yes '# endless'", "check --plan -").exits(2).says("over 1048576 bytes");
    capped(&world, ":", "check --plan /dev/zero").exits(2).says("over 1048576 bytes");
    let nested = |depth| format!("task = {}{}", "[".repeat(depth), "]".repeat(depth));
    for (body, code, cause) in [
        (format!("task = '{}'", "x".repeat((1 << 20) - 22)), 0, "is valid"),
        (format!("task = '{}'", "x".repeat((1 << 20) - 21)), 2, "over 1048576 bytes"),
        (nested(80), 2, "takes text"),
        (nested(81), 2, "nested too deeply"),
        (nested(500_000), 2, "nested too deeply"),
        (format!("task = {}", "{a=".repeat(300_000)), 2, "nested too deeply"),
        (format!("{}a = 1", "a.".repeat(500_000)), 2, "nested too deeply"),
        (format!("agent.done_when = [{}]", "'a',".repeat(101)), 2, "over 100 commands"),
    ] {
        world.write("plan", format!("version = 1\n{body}\n"));
        let ran = capped(&world, "cat plan", "check --plan -").exits(code).says(cause);
        assert!(ran.stderr.len() < 2000, "{cause}");
    }
}

#[test]
fn a_call_past_the_limits_is_refused_in_little_memory_and_the_next_is_judged() {
    let world = World::new();
    world.plan("shell.allow = ['x']\nfetch.hosts = ['example.com']");
    let shell = |line: String| world::shell(&line).to_string();
    let with = |tool, key: &str, text: String| {
        world::call(tool, serde_json::json!({ key: text })).to_string()
    };
    let nested = |depth| {
        format!(
            r#"{{"id":{}{},"tool":"list_dir","args":{{"path":"."}}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    let url = |length: usize| format!("https://example.com/{}", "a".repeat(length - 20));
    let cases = [
        (nested(126), "in-plan"),
        (nested(127), "bad-call"),
        (nested(1_000_000), "bad-call"),
        (format!("[{}0]", "0,".repeat(8_000_000)), "bad-call"),
        (shell(format!("x{}", " ".repeat((128 << 10) - 2))), "in-plan"),
        (shell(format!("x{}", " ".repeat((128 << 10) - 1))), "bad-call"),
        (shell("x;".repeat(64)), "in-plan"),
        (shell("x;".repeat(65)), "not-in-plan"),
        (shell("(".repeat(100_000)), "not-in-plan"),
        (with("list_dir", "path", "a/".repeat(2047) + "a"), "in-plan"),
        (with("list_dir", "path", "a/".repeat(2048)), "bad-call"),
        (with("fetch_url", "url", url(16 << 10)), "in-plan"),
        (with("fetch_url", "url", url((16 << 10) + 1)), "bad-call"),
    ];
    world.write("calls", cases.iter().map(|(line, _)| format!("\n{line}")).collect::<String>());
    // The first line is longer than all the memory that there is.
    let ran = capped(&world, "head -c 300M /dev/zero | cat - calls", "check --calls -").exits(1);
    let reasons: Vec<_> = ran.lines().iter().map(|answer| answer["reason"].clone()).collect();
    assert_eq!(reasons, [&["bad-call"][..], &cases.map(|(_, reason)| reason)].concat());
    ran.says("longer than 16777216 bytes");
}
