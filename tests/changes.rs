//! `diff`, `apply` and `undo` through the binary and the real sandbox.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::process::Stdio;
use world::{Ran, World, eventually};

const SRC: &str = "[files]\nwrite = [\"src\"]\n[shell]\nunlisted = \"contain\"";
const ANYTHING: &str = "[files]\nwrite = [\".\"]\ndelete = true\n[shell]\nunlisted = \"contain\"";

fn world(plan: &str, setup: &str) -> World {
    let world = World::new();
    world.sh(setup).ok();
    world.plan(plan);
    world
}

fn job(world: &World, script: &str) {
    world.pinion(&["run", "--job", "work", "--", script]).ok();
}

/// The project by `find`, with `more` fields for files and links. Git's own files are left out.
fn listing(world: &World, more: &str) -> String {
    let find = "find . -mindepth 1 -name .git -prune -o";
    let script = format!(
        "set -o pipefail; {{ {find} -type d -printf '%p/ %m\\0' -o -printf '%p %y %m %l {more}\\0'
         {find} -type f -exec sha256sum -z {{}} +; }} | LC_ALL=C sort -z | cat -v | sed 's/\\^@/\\n/g'"
    );
    world.sh(&script).ok().stdout
}

fn exact(world: &World) -> String {
    listing(world, "%T@ %u:%g")
}

/// What undo restores. It renews the time of a file whose content changes back.
fn undated(world: &World) -> String {
    listing(world, "%u:%g")
}

fn change(world: &World, path: &str) -> Value {
    let diff = world.pinion(&["diff", "--json"]).ok().json();
    let found = diff["changes"].as_array().unwrap().iter().find(|it| it["path"] == path);
    let it = found.unwrap_or_else(|| panic!("no {path} in {diff}"));
    json!([it["kind"], it["class"], it["held"], it["conflict"]])
}

#[test]
fn a_fix_that_also_changes_a_lockfile_and_ci_is_held_whole() {
    let setup =
        "mkdir -p src .github/workflows; echo bug | tee src/a uv.lock .github/workflows/ci.yml";
    let world = world(SRC, setup);
    let (start, undone) = (exact(&world), undated(&world));
    job(&world, "echo fix | tee src/a uv.lock .github/workflows/ci.yml");
    assert_eq!(change(&world, "src/a"), json!(["modified", "expected", false, false]));
    assert_eq!(change(&world, "uv.lock"), json!(["modified", "sensitive", true, false]));
    world.pinion(&["diff", "--check"]).exits(1);
    world.pinion(&["apply"]).exits(1).says("a lockfile").says("CI configuration");
    world.pinion(&["apply", "--accept", "uv.lock"]).exits(1);
    world.pinion(&["apply", "--accept", ".", "--skip", ".githb"]).exits(2).says("no change is at");
    assert_eq!(exact(&world), start);

    let applied = world.pinion(&["apply", "--accept", "uv.lock", "--skip", ".github", "--json"]);
    assert_eq!(applied.ok().json()["landed"].as_array().unwrap().len(), 2);
    let now = ["src/a", "uv.lock", ".github/workflows/ci.yml"].map(|path| world.read(path));
    assert_eq!(now, ["fix\n", "fix\n", "bug\n"]);
    world.pinion(&["apply", "--job", "work"]).exits(1).says("already applied");
    world.pinion(&["undo"]).ok();
    assert_eq!(undated(&world), undone);
    assert_eq!(change(&world, "src/a"), json!(["modified", "expected", false, false]));
    world.pinion(&["log", "--verify"]).ok();
}

#[test]
fn the_persons_edit_is_a_conflict_for_apply_and_for_undo() {
    let world = world(SRC, "mkdir src; echo bug >src/a");
    job(&world, "echo fix >src/a");
    world.write("src/a", "mine\n");
    assert_eq!(change(&world, "src/a"), json!(["modified", "expected", true, true]));
    world.pinion(&["apply"]).exits(1).says("conflict");
    assert_eq!(world.read("src/a"), "mine\n");
    Ran::of(world.command(&["apply", "--accept", "a"]).current_dir(world.project.join("src"))).ok();
    assert_eq!(world.read("src/a"), "fix\n");

    world.write("src/a", "later\n");
    world.pinion(&["undo"]).exits(1).says("conflict");
    assert_eq!(world.read("src/a"), "later\n");
    world.pinion(&["undo", "--accept", "src/a"]).ok();
    assert_eq!(world.read("src/a"), "mine\n");
}

#[test]
fn diff_names_the_job_that_apply_would_take_and_undo_is_news_to_a_build_tool() {
    let world = world(SRC, "mkdir src; echo 1 >src/a; touch -d 2001-01-01 src/a");
    job(&world, "echo 2 >src/a");
    world.pinion(&["run", "--", "true"]).ok();
    world.pinion(&["diff"]).ok().says("pinion diff --job work");
    world.pinion(&["apply"]).ok();
    world.sh("touch -d 2002-01-01 ../built").ok();
    world.pinion(&["undo"]).ok();
    world.sh("test src/a -nt ../built").ok();
}

#[test]
fn undo_says_when_the_files_were_already_as_before() {
    let remark = "already as before";
    let world = world(SRC, "mkdir src; echo bug >src/a");
    world.git_init().sh("git branch other").ok();
    job(&world, "echo fix >src/a");
    for undo in [&["undo"][..], &["undo", "--skip", "src/a"]] {
        world.pinion(&["apply"]).ok();
        assert!(!world.pinion(undo).ok().stdout.contains(remark), "{undo:?}");
    }

    job(&world, "echo better >src/a");
    world.sh("git checkout -q src/a").ok();
    world.pinion(&["apply", "--accept", "src/a"]).ok();
    world.sh("git commit -qam fix && git checkout -q other").ok();
    world.pinion(&["undo"]).ok().says(remark).says("A commit that holds its changes");
    assert_eq!(world.sh("cat src/a; git show main:src/a").ok().stdout, "bug\nbetter\n");
}

#[test]
fn expect_refuses_changes_made_after_the_review() {
    let world = world(SRC, "mkdir src");
    let digest = || world.pinion(&["diff", "--json"]).json()["digest"].as_str().unwrap().to_owned();
    job(&world, "echo 1 >src/a");
    let reviewed = digest();
    world.pinion(&["diff"]).ok().says(&reviewed);
    job(&world, "echo 2 >src/a");
    world.pinion(&["apply", "--expect", &reviewed]).exits(1);
    assert!(!world.exists("src/a"));
    world.pinion(&["apply", "--expect", &digest()]).ok();
    assert_eq!(world.read("src/a"), "2\n");
}

#[test]
fn nothing_in_the_project_is_run_while_judging() {
    let world = World::new();
    let marker = world.base.join("marker");
    let touch = format!("#!/bin/sh\necho ran >>{}\n", marker.display());
    world.write("iniconfig.py", format!("open({marker:?}, 'a')\n")).write("src/a", "1\n");
    world
        .write("git", &touch)
        .write("monitor", &touch)
        .write("pytest.ini", "[pytest]\n")
        .git_init();
    world.sh("chmod +x git monitor; git config core.fsmonitor ./monitor").ok();
    let path = format!(".:{}:/usr/bin:/bin", world.project.display());
    let pinion = |args: &[&str]| Ran::of(world.command(args).env("PATH", &path)).ok();

    pinion(&["init"]);
    world.plan(SRC);
    pinion(&["check"]);
    job(&world, "echo 2 >src/a");
    for args in [&["diff"][..], &["diff", "--patch"], &["apply"], &["undo"]] {
        pinion(args);
    }
    assert!(!marker.exists());
    for control in ["git status", "PATH=.:$PATH git"] {
        world.sh(control);
        std::fs::remove_file(&marker).expect(control);
    }
}

#[test]
fn what_a_job_wrote_cannot_drive_the_terminal() {
    let world = world(SRC, "mkdir src");
    job(&world, r"printf 'a\033[2J\r\342\200\256\n' >$'src/\e]0;x\a'; ln -s $'/\e[1m' $'\xff\n'");
    for args in [&["diff"][..], &["diff", "--json"], &["apply"]] {
        let ran = world.pinion(args);
        let all = ran.stdout + &ran.stderr;
        assert!(!all.contains(['\x1b', '\r', '\x07', '\u{202e}']), "{all:?}");
    }
    world.pinion(&["diff"]).says(r"+a\u{1b}[2J\r\u{202e}");
    world.pinion(&["apply", "--skip", r"\xff\n"]).ok();
}

#[test]
fn commits_leave_by_a_bundle_and_never_by_apply() {
    let world = world(SRC, "mkdir src; echo 1 >src/a");
    world.git_init();
    let bundle = world.base.join("work.bundle");
    let make_bundle = || world.pinion(&["diff", "--bundle", bundle.to_str().unwrap()]);
    job(&world, "echo 2 >src/a");
    make_bundle().exits(1);
    assert!(!bundle.exists());

    job(&world, "git -c user.name=Job -c user.email=job@example.com commit -qam 'The fix'");
    make_bundle().ok();
    world.pinion(&["apply", "--accept", ".git"]).ok();
    assert_eq!(world.sh("git log --format=%s").stdout, "start\n");
    let fetch = format!("git fetch -q {} main && git log --format=%s FETCH_HEAD", bundle.display());
    assert_eq!(world.sh(&fetch).ok().stdout, "The fix\nstart\n");
}

#[test]
fn a_dry_run_reports_changes_against_the_jobs_view() {
    let world =
        world(&SRC.replace("contain", "dry-run"), "mkdir -p src/d; echo 1 | tee src/d/a src/b");
    let write = world::call("write_file", json!({"path": "src/d/new", "text": "1\n"}));
    let answers = world.calls("work", &[write, world::shell("rm -r src/d; touch src/b src/c")]);
    let changes = answers[1]["would_change"].as_array().unwrap().iter();
    let found: Vec<_> = changes.map(|it| json!([it["path"], it["kind"]])).collect();
    assert_eq!(
        json!(found),
        json!([["src/c", "added"], ["src/d/a", "deleted"], ["src/d/new", "deleted"]])
    );
}

/// Shell lines that may each fail, over a few names, so that they often meet.
fn operations(seed: u64, count: usize) -> String {
    const NAMES: [&str; 9] =
        ["a", "b", "d", "d/a", "d/e", "d/e/f", "'s p'", r"$'d/\xff\n\e'", "./-é\\\"\\\\"];
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut below = |bound: usize| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        (state >> 16) as usize % bound
    };
    let mut script = String::from("umask 022; mkdir -p w; cd w\n");
    for number in 0..count {
        let (one, other) = (NAMES[below(NAMES.len())], NAMES[below(NAMES.len())]);
        script += &match below(13) {
            0 | 1 => format!("echo {seed} {number} >{one}"),
            2 => format!("printf 'more\\r\\n\\0' >>{one}"),
            3 | 4 => format!("mkdir -p {one}"),
            5 => format!("rm -rf {one}"),
            6 => format!("mv -fT {one} {other}"),
            7 => format!("ln -sfT {one} {other}"),
            8 => format!("chmod {} {one}", ["700", "755", "750", "777"][below(4)]),
            9 => format!("[ -f {one} ] && chmod {} {one}", ["600", "444", "664"][below(3)]),
            10 => format!("rm -rf {one}; mkdir {one}"),
            11 => format!("rm -rf {one}; : >{one}"),
            _ => format!("cp -aT {one} {other}"),
        };
        script.push('\n');
    }
    script + "true"
}

#[test]
fn a_job_plus_apply_equals_the_same_operations_bare() {
    let seeds = std::env::var("PINION_TEST_SEEDS").map_or(16, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let (setup, work) = (operations(2 * seed, 25), operations(2 * seed + 1, 25));
        let (bare, world) = (world(ANYTHING, &setup), world(ANYTHING, &setup));
        let (start, undone) = (exact(&world), undated(&world));
        bare.sh(&work).ok();
        job(&world, &work);
        assert_eq!(exact(&world), start, "seed {seed}");
        world.pinion(&["apply", "--accept", "."]).ok();
        assert_eq!(listing(&world, ""), listing(&bare, ""), "seed {seed}\n{setup}\n{work}");
        world.pinion(&["undo"]).ok();
        assert_eq!(undated(&world), undone, "seed {seed}");
    }
}

/// The changes crate kills at every step. This shows that any next command recovers.
#[test]
fn after_sigkill_the_next_command_makes_the_project_whole() {
    let world = world(ANYTHING, "for i in $(seq 400); do echo old >$i; done");
    let old = listing(&world, "");
    job(&world, "for i in $(seq 400); do echo new >$i; done");
    world.pinion(&["apply"]).ok();
    let new = listing(&world, "");
    for (command, before, after, text) in
        [("undo", &new, &old, "old\n"), ("apply", &old, &new, "new\n")]
    {
        let mut child = world.command(&[command]).stdout(Stdio::null()).spawn().unwrap();
        let begun =
            || std::fs::read(world.project.join("1")).is_ok_and(|now| now == text.as_bytes());
        while !begun() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        world.pinion(&["check"]).ok();
        if listing(&world, "") == *before {
            world.pinion(&[command]).ok();
        }
        assert_eq!(listing(&world, ""), *after);
    }
}

#[test]
fn of_two_applies_at_once_one_lands_whole() {
    let world = world(ANYTHING, "for i in $(seq 50); do echo old >$i; done");
    let names = ["one", "two"];
    for name in names {
        world.pinion(&["run", "--job", name, "--", &format!("echo {name} | tee $(seq 50)")]).ok();
    }
    let start = |name| {
        world.command(&["apply", "--job", name]).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    let codes = names.map(start).map(|child| child.unwrap().wait().unwrap().code().unwrap());
    assert!(codes == [0, 1] || codes == [1, 0], "{codes:?}");
    assert_eq!(world.sh("sort -u [0-9]*").stdout.trim(), names[codes[0] as usize]);
}

#[test]
fn apply_stops_the_jobs_processes_first() {
    let world = world(SRC, "mkdir src");
    let writer = "while :; do echo x >>src/grows; done";
    let mut running = world
        .command(&["run", "--job", "work", "--", writer])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the job writes", || world.pinion(&["diff"]).stdout.contains("src/grows"));
    world.pinion(&["apply"]).ok();
    assert!(!running.wait().unwrap().success());
    assert!(world.read("src/grows").starts_with("x\n"));
}

#[test]
#[ignore = "needs unshare"]
fn a_really_full_disk_on_another_file_system_loses_nothing() {
    let world = World::new();
    let script = format!(
        r#"mount -t tmpfs -o size=1m none "$PWD"; cd "$PWD"
        pinion() {{ '{}' "$@"; }}
        echo old >a; head -c 600K /dev/urandom >filler
        pinion try --job work -- 'echo new >a; head -c 600K /dev/urandom >big'
        pinion apply --accept . && exit 9
        echo $(ls -A) $(cat a)
        rm filler; pinion apply --accept . >&2
        echo $(ls -A) $(cat a)"#,
        world::binary().display()
    );
    let ran = Ran::of(world.bare("unshare").args(["-rm", "bash", "-ec", &script])).ok();
    assert_eq!(ran.says("free some space").stdout, "a filler old\na big new\n");
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_apply_asks_about_each_held_change() {
    use std::io::{Read, Write};
    let world = world(SRC, "");
    job(&world, "touch one two");
    let mut script = world.bare("script");
    script.args(["-qec", &format!("'{}' apply", world::binary().display()), "/dev/null"]);
    let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut screen = child.stdout.take().unwrap();
    for answer in ["what\n", "a\n", "s\n"] {
        let mut byte = [0];
        while byte != *b"?" {
            screen.read_exact(&mut byte).unwrap();
        }
        child.stdin.as_ref().unwrap().write_all(answer.as_bytes()).unwrap();
    }
    screen.read_to_end(&mut Vec::new()).unwrap();
    assert!(child.wait().unwrap().success());
    assert!(world.exists("one") && !world.exists("two"));
}

#[test]
fn an_apply_that_is_mistyped_or_held_leaves_the_job_running() {
    let world = world(SRC, "mkdir src");
    let mut client = world::client::Client::open(&world, &["--job", "work"]);
    client.output("touch outside");
    world.pinion(&["apply", "--skip", "outsid"]).exits(2);
    world.pinion(&["apply", "--accept", ".", "--expect", "0"]).exits(1);
    world.pinion(&["apply"]).exits(1).says("outside files.write");
    assert_eq!(client.output("ls outside"), "outside\n");
}

#[test]
fn a_move_through_the_sandbox_takes_ignored_and_hidden_files_along() {
    let setup = "mkdir old; echo a >old/a; echo rows >old/local.db; echo KEY=decoy >old/.env
                 echo 'only copy' >notes; printf '*.db\\nout/\\n.env\\n' >.gitignore";
    let (bare, world) = (world(ANYTHING, setup), world(ANYTHING, setup));
    let (work, start) = ("mv old new; mkdir out; mv notes out", undated(world.git_init()));
    bare.sh(work).ok();
    job(&world, work);
    assert!(!world.pinion(&["diff"]).ok().says("old/a -> new/a").stdout.contains("decoy"));
    world.pinion(&["apply"]).exits(1).says("moved to where git ignores it");
    world.pinion(&["apply", "--accept", "."]).ok();
    assert_eq!(listing(&world, ""), listing(&bare, ""));
    world.pinion(&["undo"]).ok();
    assert_eq!(undated(&world), start);
}

#[test]
fn a_conflict_is_shown_and_patched_against_the_base() {
    let world = world(ANYTHING, "seq 20 >a");
    job(world.git_init(), "sed -i s/^10$/ten/ a");
    world.sh("sed -i s/^8$/eight/ a; git commit -qam mine").ok();
    let diff = world.pinion(&["diff"]).ok().says("conflict").says("-10\n  +ten");
    assert!(!diff.stdout.contains("eight"));
    assert!(!world.pinion(&["log", "--html", "-"]).says("+ten").stdout.contains("-eight"));

    world.write("../patch", world.pinion(&["diff", "--patch"]).ok().stdout);
    world.sh("git apply ../patch").exits(1);
    world.sh("git apply --3way ../patch").ok();
    assert!(world.read("a").contains("eight\n9\nten\n"));
}
