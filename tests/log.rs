//! The log: its chain, and many writers at once.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::json;
use std::fs;
use std::path::PathBuf;
use world::client::Client;
use world::{World, shell};

fn open_world() -> World {
    let world = World::new();
    world.plan("[files]\nwrite = ['.']\n[shell]\nunlisted = 'contain'");
    world
}

fn log_file(world: &World) -> PathBuf {
    PathBuf::from(world.pinion(&["jobs", "--json"]).json()[0]["dir"].as_str().unwrap())
        .join("log.jsonl")
}

#[test]
fn verify_finds_each_edited_removed_moved_or_cut_off_line() {
    let world = open_world();
    world.calls("job", &[shell("echo one"), shell("echo two")]);
    let file = log_file(&world);
    let text = fs::read_to_string(&file).unwrap();
    let lines: Vec<String> = text.split_inclusive('\n').map(Into::into).collect();
    let mut damaged =
        vec![text[..text.len() - 1].to_owned(), text[..text.len() - 20].to_owned(), String::new()];
    for at in 0..lines.len() {
        let changes: [fn(&mut Vec<String>, usize); 3] = [
            |lines, at| lines[at] = lines[at].replacen("\"event\"", " \"event\"", 1),
            |lines, at| drop(lines.remove(at)),
            |lines, at| lines.swap(at, at.checked_sub(1).unwrap_or(1)),
        ];
        damaged.extend(changes.map(|change| {
            let mut lines = lines.clone();
            change(&mut lines, at);
            lines.concat()
        }));
    }
    for text in damaged {
        fs::write(&file, text).unwrap();
        world.pinion(&["log", "--verify"]).exits(1).says("line");
    }
    fs::write(&file, text).unwrap();
    world.pinion(&["log", "--verify"]).ok();
}

#[test]
fn later_calls_do_not_mend_a_cut_log() {
    let world = open_world();
    world.calls("job", &[shell("echo one")]);
    world.sh(&format!("sed -i '$d' {:?}", log_file(&world))).ok();
    world.calls("job", &[shell("echo two")]);
    world.pinion(&["log", "--verify"]).exits(1);
}

#[test]
fn what_a_job_wrote_is_shown_as_text() {
    let world = open_world();
    world.calls("job", &[shell("echo '\u{1b}[2J\u{202e}\u{9b}'")]);
    for args in [&["log"][..], &["log", "--json"]] {
        let shown = world.pinion(args).ok().says("202e").stdout;
        assert!(!shown.contains(['\u{1b}', '\u{202e}', '\u{9b}']), "{shown}");
    }
}

#[test]
fn a_call_that_cannot_be_logged_does_not_run() {
    let world = open_world();
    let mut client = Client::open(&world, &["--job", "job"]);
    client.output("touch before");
    fs::remove_file(log_file(&world)).unwrap();
    assert_eq!(client.call(&shell("touch after"))["reason"], "log");
    let changes = world.pinion(&["diff", "--json"]).json()["changes"].clone();
    assert_eq!((changes.as_array().unwrap().len(), &changes[0]["path"]), (1, &json!("before")));
}

#[test]
fn eight_processes_share_one_job() {
    let world = open_world();
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let line = format!("echo {writer} >> shared");
            let world = &world;
            scope.spawn(move || {
                (0..6).for_each(|_| drop(world.pinion(&["run", "--job", "job", "--", &line]).ok()))
            });
        }
    });
    assert_eq!(
        world.calls("job", &[shell("wc -l < shared")])[0],
        json!({
            "status": "ok", "call": 49, "exit_code": 0, "stdout": "48\n", "stderr": "", "truncated": false
        })
    );
    world.pinion(&["log", "--verify"]).ok();
}

#[test]
fn thirty_two_jobs_share_one_project_and_their_applies_never_mix() {
    let world = open_world();
    world.write("a", "old\n").write("b", "old\n");
    let names: Vec<_> = (0..32).map(|number| format!("job{number}")).collect();
    let on_each = |work: &(dyn Fn(&str) -> i32 + Sync)| {
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                names.iter().map(|name| scope.spawn(move || work(name))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .filter(|&code| code == 0)
                .count()
        })
    };
    assert_eq!(
        on_each(&|job| world
            .pinion(&["run", "--job", job, "--", &format!("echo {job} | tee a b")])
            .code),
        32
    );
    assert_eq!(on_each(&|job| world.pinion(&["apply", "--job", job]).code), 1);
    assert!(world.read("a").starts_with("job") && world.read("a") == world.read("b"));
    assert_eq!(on_each(&|job| world.pinion(&["log", "--verify", "--job", job]).code), 32);
}
