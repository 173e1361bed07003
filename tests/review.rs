//! `pinion review`. The rules themselves are tested in their own crate.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use world::{Ran, World};

const SLOW: &str = "import requests\ndef page(url):\n    return requests.get(url)\n";
const BOUNDED: &str = "import requests\ndef page(url):\n    return requests.get(url, timeout=5)\n";

fn found(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let place = |f: &serde_json::Value| {
        format!("{} {}:{}", f["rule"], f["path"], f["line"]).replace('"', "")
    };
    report["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn the_exit_code_tells_findings_from_nothing_and_from_not_knowing() {
    let world = World::new();
    world.write("a.py", BOUNDED);
    world.pinion(&["review"]).ok().says("No findings in 1 file.");
    world.write("gen/b.py", "def broken(:\n");
    world.pinion(&["review"]).exits(2).says("not reviewed: gen/b.py: cannot be parsed at line 1");
    world.pinion(&["review", "--exclude", "./gen/"]).ok().says("skipped: gen: excluded");
    world.write("a.py", SLOW);
    world.pinion(&["review"]).exits(1).says("warning[no-timeout]").says("--> a.py:3:12");
    world.pinion(&["review", "missing"]).exits(2).says("cannot read missing").says("help:");
    world.write("notes.md", "# Notes\n");
    world
        .pinion(&["review", "notes.md"])
        .exits(2)
        .says("not Python, JavaScript, TypeScript or shell");
}

#[test]
fn paths_are_spelled_as_they_were_typed() {
    let world = World::new();
    world.write("my código/a.py", SLOW).git_init();
    for typed in [".", "my código", "./my código/", "my código/a.py"] {
        let ran = world.pinion(&["review", typed, "--json"]).exits(1);
        assert_eq!(found(&ran), ["no-timeout my código/a.py:3"]);
    }
    let inside =
        Ran::of(world.command(&["review", "--json"]).current_dir(world.project.join("my código")));
    assert_eq!(found(&inside), ["no-timeout a.py:3"]);
}

#[test]
fn each_format_carries_the_finding() {
    let world = World::new();
    world.write("a.py", SLOW);
    let json = world.pinion(&["review", "--json"]).exits(1).json();
    assert_eq!((&json["version"], &json["findings"][0]["severity"]), (&1.into(), &"medium".into()));
    let sarif = world.pinion(&["review", "--sarif"]).exits(1).json();
    assert_eq!(sarif["runs"][0]["results"][0]["ruleId"], "no-timeout");
    let table = world.pinion(&["review", "--markdown"]).exits(1);
    table.says("| Change | Trust | Revert | Test next |").says("| a.py:3: ");
    world.pinion(&["review", "--json", "--sarif"]).exits(2);
}

#[test]
fn base_reports_what_is_new_also_from_packs_and_worktrees() {
    let world = World::new();
    world.write("old.py", SLOW).write("src/fine.py", BOUNDED).git_init();
    world.pinion(&["review", "--base", "HEAD"]).ok();
    world.write("src/fine.py", SLOW).write("new.py", SLOW);
    let both = ["no-timeout new.py:3", "no-timeout src/fine.py:3"];
    assert_eq!(found(&world.pinion(&["review", "--base", "main", "--json"]).exits(1)), both);
    assert_eq!(found(&world.pinion(&["review", "src", "--base", "main", "--json"])), both[1..]);

    world.sh("git add -A && git commit -qm more && git gc -q && git worktree add -q ../linked && git clone -qs . ../borrower").ok();
    for folder in ["project", "linked", "borrower"] {
        let mut command = world.command(&["review", "--base", "HEAD~1", "--json"]);
        assert_eq!(found(&Ran::of(command.current_dir(world.home.join(folder))).exits(1)), both);
    }
}

#[test]
fn a_base_that_cannot_be_read_is_an_error() {
    let world = World::new();
    world.write("a.py", BOUNDED);
    world.pinion(&["review", "--base", "HEAD"]).exits(2).says("not in a git repository");
    world.git_init();
    for revision in ["--base=nowhere", "--base=--help"] {
        world.pinion(&["review", revision]).exits(2).says("cannot read the revision").says("help:");
    }
}

#[test]
fn a_replace_ref_cannot_make_a_change_look_old() {
    let world = World::new();
    world.write("a.py", BOUNDED).git_init().write("a.py", SLOW);
    world.sh("git replace $(git rev-parse HEAD:a.py) $(git hash-object -w a.py)").ok();
    assert_eq!(world.sh("git show HEAD:a.py").ok().stdout, SLOW);
    world.pinion(&["review", "--base", "HEAD"]).exits(1);
}

#[test]
fn nothing_that_the_project_plants_or_configures_runs() {
    let world = World::new();
    let marker = world.base.join("ran");
    world.write("a.py", BOUNDED).git_init();
    world.write("git", format!("#!/bin/sh\n: > '{}'\nexit 1\n", marker.display()));
    // With an object gone, git asks the promised remote for it, by a command of the project's choice.
    world
        .sh(r#"chmod +x git && git config remote.origin.url "ext::$PWD/git" &&
            git config protocol.ext.allow always && git config remote.origin.promisor true &&
            git rev-parse HEAD:a.py | sed 's,^..,.git/objects/&/,' | xargs rm -f"#)
        .ok();
    world.sh("GIT_NO_LAZY_FETCH=0 git ls-tree -r -l HEAD");
    assert!(marker.exists(), "the control did not run the planted program");
    std::fs::remove_file(&marker).unwrap();

    let path = format!("{}:/usr/bin:/bin", world.project.display());
    let ran = Ran::of(world.command(&["review", "--base", "HEAD"]).env("PATH", path));
    assert!(!marker.exists());
    ran.exits(2).says("cannot read");
}

#[test]
fn a_job_is_reviewed_as_it_would_land() {
    let world = World::new();
    world
        .write("old.py", SLOW)
        .write("src/fine.py", BOUNDED)
        .write("moved.py", SLOW.replace("page", "load"));
    world.plan("[shell]\nunlisted = \"contain\"");
    let line = "sed -i 's/, timeout=5//' src/fine.py && mv moved.py src/moved.py && mkdir new && cp old.py new/copy.py";
    assert_eq!(world.calls("fix", &[world::shell(line)])[0]["exit_code"], 0);

    let both = ["no-timeout new/copy.py:3", "no-timeout src/fine.py:3"];
    assert_eq!(found(&world.pinion(&["review", "--job", "fix", "--json"]).exits(1)), both);
    assert_eq!(found(&world.pinion(&["review", "new", "--job", "fix", "--json"])), both[..1]);
    assert_eq!(world.read("src/fine.py"), BOUNDED);
    world.pinion(&["review", "--job", "other"]).exits(2).says("no job other");

    world.calls("link", &[world::shell("ln -s /etc/passwd users.py")]);
    world.pinion(&["review", "--job", "link"]).exits(2).says("not reviewed: users.py");
}

#[test]
fn sarif_gives_paths_from_the_top_of_the_repository() {
    let world = World::new();
    world.write("src/agent/a.py", SLOW).git_init();
    let file = world.project.join("src/agent/a.py");
    for typed in [".", "agent", "../src/agent/a.py", file.to_str().unwrap()] {
        let mut command = world.command(&["review", typed, "--sarif"]);
        let sarif = Ran::of(command.current_dir(world.project.join("src"))).exits(1).json();
        let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(place["artifactLocation"]["uri"], "src/agent/a.py", "{typed}");
    }
}

#[test]
fn base_reports_the_sink_in_a_file_that_did_not_change() {
    let world = World::new();
    let guard = "    if urlsplit(url).hostname not in HOSTS:\n        raise ValueError\n";
    let tool =
        format!("from net import page\n@tool\ndef read(url):\n{guard}    return page(url)\n");
    world.write("net.py", "import httpx\ndef page(url):\n    return httpx.get(url)\n");
    world.write("tools.py", &tool).git_init();
    world.pinion(&["review"]).ok();
    world.write("tools.py", tool.replace(guard, ""));
    let ran = world.pinion(&["review", "--base", "HEAD", "--json"]).exits(1);
    assert_eq!(found(&ran), ["model-url-fetched net.py:3"]);
    world.pinion(&["review", "--base", "HEAD"]).says("= flow: tools.py:3: def read(url):");
}

#[test]
fn settings_are_reviewed_by_name_and_since_a_base() {
    let world = World::new();
    let open = r#"{ "permissions": { "allow": ["Bash"] } }"#;
    world.write(".claude/settings.json", open);
    for typed in [".", ".claude", ".claude/settings.json"] {
        let ran = world.pinion(&["review", typed, "--json"]).exits(1);
        assert_eq!(found(&ran), ["permissions-off .claude/settings.json:1"]);
    }
    world.git_init().write("app/.claude/settings.json", open);
    let ran = world.pinion(&["review", "--base", "HEAD", "--json"]).exits(1);
    assert_eq!(found(&ran), ["permissions-off app/.claude/settings.json:1"]);
}
