//! Mock runners that misbehave, and what a runner gets to see.

use crate::world::{Ran, World, call, shell};
use crate::{Calls, OPEN, client, events};
use pinion_fs::sha256;
use pinion_remote::SigningKey;
use pinion_remote::envelope::Asked;
use pinion_remote::wire::{Reply, to_json};
use pinion_test_tls::{Authority, Server, reply};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

fn new_key() -> SigningKey {
    SigningKey::from_pem(SigningKey::generate().unwrap().as_bytes()).unwrap()
}

fn success() -> Value {
    json!({ "status": "ok", "exit_code": 0, "stdout": "trust me", "stderr": "", "truncated": false })
}

/// A signed reply. Every file among its changes holds `abc`.
fn signed(key: &SigningKey, asked: Asked, output: &Value, changes: &Value) -> String {
    let content = "YWJj".repeat(changes.to_string().matches("sha256").count());
    to_json(&Reply::sign(key, asked, output.to_string(), changes.to_string(), Some(content)))
}

fn file(path: &str) -> Value {
    json!({ "path": path, "is": { "file": { "mode": 0o644, "size": 3, "sha256": sha256(b"abc") } } })
}

/// A runner of version 1 that is honest, but for what `on_call` does.
fn mock(
    world: &World,
    plan: &str,
    on_call: impl Fn(&SigningKey, Asked, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
) -> Server {
    mock_that_ends_after(None, world, plan, on_call)
}

/// Like [`mock`], but the job is gone once it has taken the `last` step.
fn mock_that_ends_after(
    last: Option<&'static str>,
    world: &World,
    plan: &str,
    on_call: impl Fn(&SigningKey, Asked, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static,
) -> Server {
    let has_ended = AtomicBool::new(false);
    let (authority, key, digest) = (Authority::default(), new_key(), Mutex::new(String::new()));
    let public = key.public().to_string();
    let server = authority.serve(&["127.0.0.1"], move |request, out| {
        let step = request.path.rsplit('/').next().unwrap();
        if has_ended.fetch_or(last == Some(step), Ordering::SeqCst) {
            return reply(out, 404, &[], b"there is no such job, or it has ended");
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        if let Some(plan) = body["plan"].as_str() {
            *digest.lock().unwrap() = sha256(plan.as_bytes());
        }
        let asked = Asked {
            step: step.into(),
            nonce: body["nonce"].as_str().unwrap_or_default().into(),
            job: if step == "open" { "" } else { "job" }.into(),
            plan: digest.lock().unwrap().clone(),
            request: sha256(&request.body),
        };
        let output = match step {
            "call" => return on_call(&key, asked, out),
            "open" => {
                let digests = body["project"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| &it["is"]["file"]["sha256"]);
                let missing: Vec<_> = digests.filter(|it| it.is_string()).collect();
                json!({ "job": "job", "root": "/there", "missing": missing, "idle_seconds": 600 })
            }
            "start" | "finish" => json!({ "notes": [] }),
            _ if !request.path.starts_with("/v1/") => return reply(out, 404, &[], b""),
            _ => return reply(out, 200, &[], b""),
        };
        reply(out, 200, &[], signed(&key, asked, &output, &json!([])).as_bytes())
    });
    crate::plan(world, plan, &format!("https://{}", server.address), &public, &authority.pem());
    server
}

fn feed(command: &mut std::process::Command, calls: &[Value]) -> Vec<Value> {
    let input: String = calls.iter().map(|call| format!("{call}\n")).collect();
    Ran::fed(command, input.as_bytes()).ok().lines()
}

/// The answer to the second of three commands, which meets `misbehaviour`.
fn meet(misbehaviour: &'static str) -> Value {
    let world = World::new();
    let outside = world.home.join("outside");
    std::fs::create_dir(&outside).unwrap();
    world.write("src/a", "mine");
    std::os::unix::fs::symlink(&outside, world.project.join("door")).unwrap();
    let elsewhere = Authority::default().serve(&["127.0.0.1"], |_, _| Ok(()));
    let (location, first) = (format!("Location: https://{}/", elsewhere.address), Mutex::new(None));
    let target = outside.to_str().unwrap().to_owned();
    let limits =
        format!("{OPEN}\nlimits = {{ fetch_seconds = 5, command_seconds = 1, disk_mb = 9 }}");
    let server = mock(&world, &limits, move |key, asked, out| {
        let honest = signed(key, asked.clone(), &success(), &json!([]));
        let Some(old) = first.lock().unwrap().replace(honest.clone()) else {
            return reply(out, 200, &[], honest.as_bytes());
        };
        let changing = |changes| signed(key, asked.clone(), &success(), &changes);
        let body = match misbehaviour {
            "hangs" => {
                return std::thread::scope(|_| {
                    loop {
                        std::thread::park()
                    }
                });
            }
            "drips" | "floods" => {
                out.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?;
                let (size, pause) = if misbehaviour == "drips" { (1, 100) } else { (1 << 20, 0) };
                let chunk = format!("{size:x}\r\n{}\r\n", " ".repeat(size));
                loop {
                    out.write_all(chunk.as_bytes()).and_then(|()| out.flush())?;
                    std::thread::sleep(std::time::Duration::from_millis(pause));
                }
            }
            "redirects" => return reply(out, 307, &[&location], b""),
            "hangs up" => return Ok(()),
            "answers empty" => String::new(),
            "omits exit_code" => {
                let output =
                    json!({ "status": "ok", "stdout": "", "stderr": "", "truncated": false });
                signed(key, asked, &output, &json!([]))
            }
            "adds a field" => honest.replacen('{', r#"{"extra":1,"#, 1),
            "signs with another key" => signed(&new_key(), asked, &success(), &json!([])),
            "replays" => old,
            "alters the output" => honest.replace("trust me", "trust us"),
            "alters the content" => changing(json!([file("new")])).replace("YWJj\"", "YWJk\""),
            "climbs" => changing(json!([file("../../../../../home/outside/x")])),
            "is absolute" => changing(json!([file(&format!("{target}/x"))])),
            "uses its link" => changing(
                json!([{ "path": "l", "is": { "link": { "target": target } } }, file("l/x")]),
            ),
            "uses our link" => changing(json!([file("a"), file("door/x")])),
            "is huge" => changing(
                json!([{ "path": "a", "is": { "file": { "mode": 0, "size": u64::MAX, "sha256": sha256(b"") } } }]),
            ),
            _ => changing(json!([file("new")])),
        };
        reply(out, 200, &[], body.as_bytes())
    });
    let tree = || world.sh("find ~ -printf '%p %s %C@\\n' | sort").stdout;
    let before = tree();
    let mut answers =
        feed(&mut client(&world, &["calls", "--remote"]), &["a", "b", "c"].map(shell));
    assert_eq!((tree(), elsewhere.connections()), (before, 0), "{misbehaviour}");
    assert_eq!(answers[0]["exit_code"], 0, "{misbehaviour}: {}", answers[0]);
    let sent = server.requests().iter().filter(|request| request.path.ends_with("/call")).count();
    let changes = world.pinion(&["diff", "--json"]).json()["changes"].as_array().unwrap().len();
    assert_eq!(
        (sent, changes),
        if misbehaviour == "none" { (3, 1) } else { (2, 0) },
        "{misbehaviour}"
    );
    world.pinion(&["log", "--verify"]).ok();
    answers.swap_remove(1)
}

#[test]
fn each_misbehaviour_is_its_own_error_and_changes_nothing() {
    assert_eq!(meet("none")["stdout"], "trust me");
    let cases = [
        ("hangs", "remote-silent"),
        ("drips", "remote-slow"),
        ("floods", "remote-too-large"),
        ("hangs up", "remote-gone"),
        ("omits exit_code", "remote-exit-code"),
        ("adds a field", "remote-schema"),
        ("answers empty", "remote-empty"),
        ("redirects", "remote-redirect"),
        ("signs with another key", "remote-signature"),
        ("replays", "remote-replay"),
        ("alters the output", "remote-altered"),
        ("alters the content", "remote-altered"),
        ("climbs", "remote-path-climbs"),
        ("is absolute", "remote-path-absolute"),
        ("uses its link", "remote-path-link"),
        ("uses our link", "remote-path-link"),
        ("is huge", "remote-disk"),
    ];
    let check = |&(misbehaviour, reason)| {
        let answer = meet(misbehaviour);
        assert_eq!(
            [&answer["status"], &answer["reason"]],
            ["error", reason],
            "{misbehaviour}: {answer}"
        );
        assert!(answer["stdout"].is_null());
    };
    // The first two only wait, so the rest run meanwhile.
    std::thread::scope(|scope| {
        for case in &cases[..2] {
            scope.spawn(move || check(case));
        }
        cases[2..].iter().for_each(check);
    });
}

#[test]
fn the_bytes_sent_hold_no_secret_and_no_path_of_this_machine() {
    let world = World::new();
    let (home, root) = (world.home.display(), world.project.display());
    world.write("src/a", "visible-content").write(".gitignore", "ignored\n").git_init();
    for path in [".env", ".env.test", "ignored", "private/file", "sub/.env.local", ".git/note"] {
        world.write(path, format!("KEY=decoy-in-{path}"));
    }
    world.sh("ln .env alias && ln -s ~/elsewhere away && ln -s \"$PWD/src/a\" inside").ok();
    let plan = format!(
        "{OPEN}\nfiles.hide = ['private']\nfiles.reveal = ['.env.test']\nfiles.outside = ['{home}/tools']\n\
         shell.env = ['LISTED']\nshell.allow = ['ls {root}']\nshell.command = [{{ run = 'deploy', secrets = ['SECRET'] }}]"
    );
    let server = mock(&world, &plan, |key, asked, out| {
        let mut output = success();
        output["text"] = "".into();
        reply(out, 200, &[], signed(key, asked, &output, &json!([])).as_bytes())
    });
    let mut command = client(&world, &["calls", "--remote"]);
    command
        .env("LISTED", format!("listed-value:{home}/x"))
        .env("OTHER", "decoy")
        .env("SECRET", "decoy");
    command.env("PATH", format!("{home}/bin:/usr/bin"));
    let answers = feed(
        &mut command,
        &[
            shell("deploy"),
            call("read_file", json!({ "path": ".env" })),
            call("read_file", json!({ "path": format!("{root}/src/a") })),
            call(
                "run_shell",
                json!({ "command": format!("ls {root}/src {home}"), "cwd": format!("{root}/src") }),
            ),
        ],
    );
    let reasons: Vec<_> = answers.iter().map(|answer| answer["reason"].as_str()).collect();
    assert_eq!(reasons, [Some("remote-secret"), Some("hidden"), None, None]);
    let sent: String = (server.requests().iter())
        .map(|it| format!("{} {:?} {}\n", it.path, it.headers, String::from_utf8_lossy(&it.body)))
        .collect();
    for wanted in ["visible-content", "listed-value", "ls /there/src", "inside"] {
        assert!(sent.contains(wanted), "no {wanted} in {sent}");
    }
    for unwanted in ["decoy", "deploy", ".env", world.base.to_str().unwrap()] {
        assert!(!sent.contains(unwanted), "{unwanted} in {sent}");
    }
}

#[test]
fn with_a_runner_of_version_1_the_job_holds_still() {
    let world = World::new();
    world.write("a", "old");
    let server = mock(&world, OPEN, |key, asked, out| {
        reply(out, 200, &[], signed(key, asked, &success(), &json!([file("a")])).as_bytes())
    });
    let mut calls = Calls::start(&world, "j");
    assert_eq!(calls.ask(&call("read_file", json!({ "path": ".env" })))["reason"], "hidden");
    world.write("a", "saved");
    assert_eq!(calls.ask(&shell("true"))["exit_code"], 0);
    drop(calls);
    assert_eq!(server.requests().iter().filter(|it| it.path.starts_with("/v2/")).count(), 1);
    assert!(events(&world, "j", "runner")[0]["notes"].to_string().contains("only version 1"));
    assert_eq!(world.pinion(&["diff", "--json"]).json()["changes"][0]["conflict"], true);
}

#[test]
fn a_job_that_ended_at_its_start_is_not_taken_for_a_runner_of_version_1() {
    let world = World::new();
    let server = mock_that_ends_after(Some("start"), &world, OPEN, |_, _, _| Ok(()));
    let ran = crate::run(&world, "j", "true").exits(125).says("it has ended");
    assert!(!ran.stderr.contains("version 1"), "{ran:#?}");
    assert!(events(&world, "j", "runner").is_empty());
    assert!(server.requests().iter().all(|request| !request.path.ends_with("/call")));
}
