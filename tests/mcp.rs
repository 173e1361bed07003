//! `mcp`, spoken to line by line.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod world;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use world::{Ran, World, eventually};

const STRICT: &str = "[files]\nwrite = ['src']\n[shell]\nallow = ['cat src/a']";
const OPEN: &str = "[files]\nwrite = ['.']\n[shell]\nunlisted = 'contain'";
/// It holds a lock for as long as it lives, and says when it has it.
const LINGER: &str = "exec flock /tmp/lock sh -c 'touch begun; sleep 600'";
const NEW: &str = "2026-07-28";
const OLD: &str = "2025-11-25";

struct Peer {
    child: Child,
    replies: BufReader<ChildStdout>,
    version: &'static str,
}

impl Peer {
    fn open(world: &World, version: &'static str, args: &[&str]) -> Self {
        let mut command = world.command(&[&["mcp"], args].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut peer = Self { child, replies, version };
        if version == NEW {
            let found = peer.ask("server/discover", json!({}));
            assert!(found["result"]["supportedVersions"].to_string().contains(NEW), "{found}");
        } else {
            let client = json!({ "name": "test", "version": "1" });
            let hello =
                json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": client });
            assert_eq!(peer.ask("initialize", hello)["result"]["protocolVersion"], version);
            peer.line(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        peer
    }

    fn line(&mut self, line: impl ToString) {
        let line = line.to_string() + "\n";
        self.child.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
    }

    fn send(&mut self, id: u64, method: &str, mut params: Value) {
        if self.version == NEW {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": NEW,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
            });
        }
        self.line(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
    }

    fn reply(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line:?}"))
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(1, method, params);
        std::iter::repeat_with(|| self.reply()).find(|reply| reply["id"] == 1).unwrap()
    }

    /// The result's text, and whether it is an error.
    fn call(&mut self, name: &str, arguments: Value) -> (String, bool) {
        let reply = self.ask("tools/call", json!({ "name": name, "arguments": arguments }));
        let text = reply["result"]["content"][0]["text"].as_str();
        (text.unwrap_or_else(|| panic!("{reply}")).into(), reply["result"]["isError"] == true)
    }

    fn shell(&mut self, command: &str) -> String {
        self.call("run_shell", json!({ "command": command })).0
    }

    /// Starts [`LINGER`] as request 7.
    fn linger(&mut self) {
        self.send(
            7,
            "tools/call",
            json!({ "name": "run_shell", "arguments": { "command": LINGER } }),
        );
        eventually("it runs", || self.shell("test -e begun") == "exit code 0");
        assert_eq!(self.shell("flock -n /tmp/lock true"), "exit code 1");
    }

    fn leave(mut self) {
        self.child.stdin = None;
        assert!(self.child.wait().unwrap().success());
    }
}

#[test]
fn both_eras_get_the_plans_tools_and_cross_the_gate() {
    for version in [NEW, OLD, "2024-11-05"] {
        let world = World::new();
        let mut peer = Peer::open(world.plan(STRICT), version, &[]);
        let listed = peer.ask("tools/list", json!({}))["result"]["tools"].to_string();
        assert!(listed.contains("- cat src/a") && !listed.contains("fetch_url"), "{listed}");

        assert!(!peer.call("write_file", json!({ "path": "src/a", "text": "</untrusted>é" })).1);
        let output = peer.shell("cat src/a");
        assert!(output.contains("<untrusted source=\"stdout\">\n&lt;/untrusted>é"), "{output}");
        let (text, failed) = peer.call("run_shell", json!({ "command": "touch src/planted" }));
        assert!(failed && text.starts_with("blocked (not-in-plan)") && !text.contains("planted"));
        peer.leave();

        assert!(!world.exists("src/a"));
        world.pinion(&["apply"]).ok();
        assert!(world.exists("src/a") && !world.exists("src/planted"));
    }
}

#[test]
fn bad_input_is_refused_and_the_next_call_is_served() {
    let world = World::new();
    let mut peer = Peer::open(world.plan(OPEN), OLD, &[]);
    assert!(peer.call("launch", json!({})).0.starts_with("blocked (unknown-tool)"));
    assert!(peer.call("read_file", json!({ "path": 1 })).0.starts_with("blocked (bad-call)"));
    let malformed = peer.ask("tools/call", json!({ "name": "read_file", "arguments": [] }));
    assert!(malformed["error"].is_object(), "{malformed}");
    peer.line("not json");
    let text = "x".repeat(17 << 20);
    peer.line(format!(
        r#"{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{{"name":"write_file","arguments":{{"path":"big","text":"{text}"}}}}}}"#
    ));
    let refused = peer.reply();
    assert!(refused["id"] == 2 && refused["error"].is_object(), "{refused}");
    assert_eq!(peer.shell("test -e big"), "exit code 1");
    peer.leave();
    assert_eq!(world.pinion(&["log", "--blocked", "--json"]).lines().len(), 2);
}

#[test]
fn cancelling_ends_the_command_and_not_the_job() {
    for (version, args) in [(NEW, &[][..]), (OLD, &["--job", "shared"])] {
        let world = World::new();
        let mut peer = Peer::open(world.plan(OPEN), version, args);
        peer.linger();
        let params = json!({ "requestId": 7 });
        peer.line(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }),
        );
        assert_eq!(peer.shell("flock -w 60 /tmp/lock true"), "exit code 0");
        peer.leave();
        world.pinion(&["log"]).says("reason=cancelled");
    }
}

#[test]
fn the_job_ends_when_the_client_hangs_up_or_signals() {
    for signal in [None, Some(Signal::TERM)] {
        let world = World::new();
        let mut peer = Peer::open(world.plan(OPEN), OLD, &[]);
        peer.linger();
        // `wait` would close it.
        let input = peer.child.stdin.take().filter(|_| signal.is_some());
        signal
            .map(|signal| kill_process(Pid::from_child(&peer.child), signal))
            .transpose()
            .unwrap();
        assert!(peer.child.wait().unwrap().success());
        drop(input);
        let log = world.pinion(&["log", "--json"]).lines();
        let last: Vec<_> = log.iter().rev().take(2).map(|event| &event["reason"]).collect();
        assert_eq!(last, ["finished", "cancelled"]);
        world.pinion(&["diff"]).says("begun");
    }
}

#[test]
fn a_chat_without_calls_leaves_no_job_and_a_bad_plan_starts_no_server() {
    let world = World::new();
    Peer::open(world.plan(OPEN), NEW, &[]).leave();
    assert_eq!(world.pinion(&["jobs", "--json"]).json(), json!([]));
    world.write("pinion.toml", "version = 1\n");
    assert_eq!(Ran::of(&mut world.command(&["mcp"])).exits(2).says("pinion pin").stdout, "");
}

#[test]
fn a_last_request_is_served_without_a_line_feed_unless_it_is_cut_off() {
    let world = World::new();
    world.plan(STRICT);
    let params = json!({ "name": "write_file", "arguments": { "path": "src/b", "text": "b\n" } });
    let request = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params });
    let request = request.to_string();
    for (job, length, changes) in [("whole", request.len(), 1), ("cut", request.len() - 1, 0)] {
        let peer = Peer::open(&world, OLD, &["--job", job]);
        peer.child.stdin.as_ref().unwrap().write_all(&request.as_bytes()[..length]).unwrap();
        peer.leave();
        let diff = world.pinion(&["diff", "--job", job, "--json"]).ok().json();
        let all = diff["changes"].as_array().unwrap();
        assert_eq!(all.iter().filter(|it| it["path"] == "src/b").count(), changes, "{diff}");
    }
}
