//! Remote jobs, against real runners and mock ones on loopback.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod checkpoints;
mod following;
mod hostile;
mod idle;
mod jobs;
mod kubernetes;
mod runner;
mod service;
mod taking_back;
mod tasks;
#[path = "../world/mod.rs"]
mod world;

use runner::{TOKEN, plan};
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use world::{Ran, World};

const OPEN: &str = "files.write = ['src']\nshell.unlisted = 'contain'";

fn client(world: &World, args: &[&str]) -> Command {
    let mut command = world.command(args);
    command.env("RUNNER_TOKEN", TOKEN);
    command
}

fn run(world: &World, job: &str, line: &str) -> Ran {
    Ran::of(&mut client(world, &["run", "--remote", "--job", job, "--", line]))
}

fn events(world: &World, job: &str, event: &str) -> Vec<Value> {
    let mut all = world.pinion(&["log", "--job", job, "--json"]).lines();
    all.retain(|entry| entry["event"] == event);
    all
}

/// A `pinion calls --remote` that stays open.
struct Calls(Child, BufReader<ChildStdout>);

impl Calls {
    fn start(world: &World, job: &str) -> Self {
        let mut command = client(world, &["calls", "--remote", "--job", job]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, answers)
    }

    fn send(&mut self, call: &Value) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{call}").unwrap();
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn ask(&mut self, call: &Value) -> Value {
        self.send(call);
        self.answer()
    }
}

impl Drop for Calls {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.0.kill();
        }
        let _ = self.0.wait();
    }
}
