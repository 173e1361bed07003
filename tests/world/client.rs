//! A `pinion calls` that stays open, so that a test can act between two calls.

use super::World;
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

pub struct Client {
    pub child: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    /// `args` follow `calls`.
    pub fn open(world: &World, args: &[&str]) -> Self {
        Self::start(world.command(&[&["calls"], args].concat()))
    }

    pub fn start(mut command: std::process::Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn send(&mut self, call: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{call}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error}: {line:?}"))
    }

    pub fn call(&mut self, call: &Value) -> Value {
        self.send(call);
        self.receive()
    }

    /// What a command prints. It must succeed.
    #[track_caller]
    pub fn output(&mut self, command: &str) -> String {
        let answer = self.call(&super::shell(command));
        assert_eq!(answer["exit_code"], 0, "{answer}");
        answer["stdout"].as_str().unwrap().into()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.stdin = None;
        let _ = self.child.wait();
    }
}
