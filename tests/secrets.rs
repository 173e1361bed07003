//! Secrets that appear mid-job, and the file tools on masked text.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use serde_json::{Value, json};
use std::fs;
use world::client::Client;
use world::{World, call, shell};

const BODY: &str = "0123456789abcdefghijABCDEFGHIJ012345";

fn world(files: &str) -> World {
    let world = World::new();
    world.plan(&format!("[files]\nwrite = [\".\"]\n{files}\n[shell]\nunlisted = \"contain\""));
    world
}

fn open(world: &World) -> Client {
    Client::open(world, &["--job", "j"])
}

fn read(path: &str) -> Value {
    call("read_file", json!({ "path": path }))
}

fn write(path: &str, text: &str) -> Value {
    call("write_file", json!({ "path": path, "text": text }))
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    call("edit_file", json!({ "path": path, "old": old, "new": new }))
}

/// The job's version of a file, in an encoding that is not masked.
fn really(job: &mut Client, path: &str) -> String {
    let bytes = job.output(&format!("od -An -v -tu1 {path}"));
    bytes.split_whitespace().map(|byte| char::from(byte.parse::<u8>().unwrap())).collect()
}

#[test]
fn a_revealed_file_that_is_saved_mid_job_is_masked() {
    let world = world("reveal = [\".env.test\", \".env.new\", \"deep/*.env\"]");
    world.write(".env.test", "KEY=decoyvalue1\n");
    let mut job = open(&world);
    assert_eq!(job.output("cat .env.test"), "KEY=[masked]\n");
    for (number, path) in (2..).zip([".env.test", ".env.new", "deep/a.env"]) {
        let text = format!("KEY=decoyvalue{number}\n");
        world.write(path, &text);
        assert_eq!(job.output(&format!("cat {path}")), "KEY=[masked]\n", "{path}");
        assert_eq!(really(&mut job, path), text);
    }
    world.write(".env.test", "KEY=decoyvalue9\n").write("plain", "KEY=controlvalue1\n");
    assert_eq!(job.call(&read(".env.test"))["text"], "KEY=[masked]\n");
    assert_eq!(job.call(&read("plain"))["text"], "KEY=controlvalue1\n");
    let log = world.sh("cat \"$PINION_STATE_DIR\"/jobs/*/j/log.jsonl").ok().stdout;
    assert!(log.contains("controlvalue1") && !log.contains("decoyvalue"), "{log}");
}

#[test]
fn a_revealed_file_too_large_to_learn_stops_calls_until_it_is_mended() {
    let world = world("reveal = [\".env.test\"]");
    let mut job = open(&world);
    job.output("true");
    world.write(".env.test", format!("KEY=decoyvalue1\n{}", "#\n".repeat(1 << 19)));
    for attempt in [shell("touch ran; head -1 .env.test"), read(".env.test")] {
        let answer = job.call(&attempt).to_string();
        assert!(answer.contains("over 1 MiB") && !answer.contains("decoyvalue"), "{answer}");
    }
    let other = world.pinion(&["run", "--", "head", "-1", ".env.test"]).says("over 1 MiB");
    assert_eq!(other.stdout, "");
    world.write(".env.test", "KEY=decoyvalue1\n");
    assert_eq!(job.output("test ! -e ran && cat .env.test"), "KEY=[masked]\n");
}

#[test]
fn a_login_mid_job_stays_out_of_caches_and_outside_folders() {
    let world = world("cache = [\"~/.cargo\", \"~/.cache\"]\noutside = [\"~/tools\", \"~/kit\"]");
    world.sh("cd; mkdir -p .cargo .cache/huggingface tools kit/.env; chmod 750 tools").ok();
    world
        .sh("cd; echo decoy > .cache/.netrc; echo venv > kit/.env/cfg; echo a=b > kit/.npmrc")
        .ok();
    let mut job = open(&world);
    assert_eq!(
        job.output("cd; ls -A tools; stat -c %a tools; cat kit/.env/cfg kit/.npmrc"),
        "750\nvenv\na=b\n"
    );
    let logins = ".cargo/credentials.toml .cargo/credentials .cache/huggingface/token tools/.env tools/.npmrc tools/.aws/config";
    let controls = ".cargo/new .cache/huggingface/new tools/new";
    world
        .sh(&format!(
            "cd; mkdir tools/.aws; echo decoy | tee {logins}; echo plain | tee {controls}"
        ))
        .ok();
    assert_eq!(
        job.output(&format!("cd; cat .cache/.netrc {logins} {controls}; true")),
        "plain\n".repeat(3)
    );
    assert_eq!(job.output("cd ~/.cargo; echo own > credentials; cat credentials"), "own\n");
    assert_eq!(fs::read_to_string(world.home.join(".cargo/credentials")).unwrap(), "decoy\n");
}

#[test]
fn masked_text_is_not_written_over_the_real_value() {
    let world = world("");
    let (real, example) = (format!("T = \"ghp_{BODY}\"\n"), "AKIAIOSFODNN7EXAMPLE\n");
    world.write("t.py", &real).write("both", format!("[masked]\n{real}")).write("aws", example);
    let mut job = open(&world);
    for path in ["t.py", "both"] {
        let seen = job.call(&read(path))["text"].as_str().unwrap().to_owned();
        let answer = job.call(&write(path, &format!("{seen}x = 1\n")));
        assert_eq!(answer["reason"], "secret", "{answer}");
        assert!(answer["message"].as_str().unwrap().contains("edit_file"));
        assert_eq!(really(&mut job, path), world.read(path));
    }
    assert_eq!(job.call(&read("aws"))["text"], example);
    for (path, text) in
        [("aws", "[masked]"), ("new", "[masked]"), ("both", "[masked]"), ("t.py", "T = 1")]
    {
        assert_eq!(job.call(&write(path, text))["status"], "ok");
        assert_eq!(really(&mut job, path), text);
    }
}

#[test]
fn an_edit_neither_spells_out_nor_unmasks_a_secret() {
    let world = world("reveal = [\".env.test\"]");
    let text = format!("KEY=decoyvalue1\nT=ghp_{BODY}\n# value\n");
    world.write(".env.test", &text).write("t", format!("T=ghp_other{BODY}\n"));
    let mut job = open(&world);
    let wrong = job.call(&edit(".env.test", "=x", "=x\n"));
    assert_eq!(wrong["reason"], "no-match");
    for old in ["=d", "=decoy", "oyv", "1\nT", "ghp_0", "0"] {
        let answer = job.call(&edit(".env.test", old, &format!("{old}\n")));
        assert_eq!((&answer["reason"], &answer["message"]), (&wrong["reason"], &wrong["message"]));
    }
    assert_eq!(job.call(&edit("t", "ghp_", "ghp "))["reason"], "secret");
    assert_eq!(really(&mut job, "t"), world.read("t"));
    assert_eq!(really(&mut job, ".env.test"), text);
    // The "value" inside the secret does not make a second match.
    for (old, new) in [("value", "note"), ("KEY=", "API_KEY="), ("T=", "TOKEN=")] {
        assert_eq!(job.call(&edit(".env.test", old, new))["status"], "ok", "{old}");
    }
    let edited = format!("API_KEY=decoyvalue1\nTOKEN=ghp_{BODY}\n# note\n");
    assert_eq!(really(&mut job, ".env.test"), edited);
}

#[test]
fn a_search_says_what_it_did_not_check() {
    let world = world("");
    world
        .write("small/text", "NEEDLE\n")
        .write("small/binary", "NEEDLE\0")
        .write("shut/text", "NEEDLE\n");
    // The limit falls inside the token.
    let filler = " ".repeat((16 << 20) - 20);
    world.write("big/text", format!("{filler}\nghp_{BODY}\nNEEDLE\n"));
    let mut job = open(&world);
    job.output("mkfifo small/pipe; chmod 0 shut/text");
    let mut search =
        |path| job.call(&call("search", json!({ "pattern": "NEEDLE|ghp_0", "path": path })));
    let whole = search("small");
    assert_eq!(
        (&whole["text"], &whole["truncated"]),
        (&json!("small/text:1:NEEDLE\n"), &json!(false))
    );
    let big = search("big/text");
    assert_eq!((&big["text"], &big["truncated"]), (&json!(""), &json!(true)));
    assert_eq!(search("small/binary")["reason"], "binary");
    assert_eq!(search("small/pipe")["reason"], "io");
    // Root reads it all the same.
    let (folder, file) = (search("shut"), search("shut/text"));
    if folder["text"] == "" {
        assert_eq!((&folder["truncated"], &file["reason"]), (&json!(true), &json!("io")));
    } else {
        assert_eq!(file["text"], "shut/text:1:NEEDLE\n");
    }
}
