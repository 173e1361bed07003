//! The shell that OpenCode is given in its cell: Pinion's own program, under another name.
//!
//! It asks the hook for a ticket and redeems it. So the commands in a skill or a slash command,
//! which no plugin is told of, cross the gate too.

use crate::profile::PINION;
use serde_json::{Value, json};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub const SHELL: &str = "/run/pinion/shell/bash";

/// Becomes the command that `words` ask for. It returns only if that fails.
pub fn run(words: &[String], ask: fn(Vec<u8>) -> io::Result<String>) -> io::Error {
    let session = std::env::var("PINION_SESSION").ok();
    let mut program = match words {
        [flag, command] if flag == "-c" => match ticket(command, session, ask) {
            Ok(ticket) => ticket,
            Err(error) => return error,
        },
        // A `!command` that the person types gets a login shell.
        [flag, ..] if flag == "-l" && session.is_none() => {
            let mut shell = Command::new(pinion_local::cells::shell());
            shell.args(words);
            shell
        }
        _ => return io::Error::other("this shell takes only `-c COMMAND`"),
    };
    program.exec()
}

fn ticket(
    command: &str,
    session: Option<String>,
    ask: fn(Vec<u8>) -> io::Result<String>,
) -> io::Result<Command> {
    let payload = json!({
        "hook_event_name": "PreToolUse",
        "session_id": session.unwrap_or_default(),
        "cwd": std::env::current_dir()?.to_str(),
        "tool_name": "bash",
        "tool_input": { "command": command },
    });
    let verdict: Value = serde_json::from_str(&ask(payload.to_string().into())?)?;
    let verdict = &verdict["hookSpecificOutput"];
    let line = verdict["updatedInput"]["command"].as_str().and_then(|it| it.strip_prefix(PINION));
    let refusal = || verdict["permissionDecisionReason"].as_str().unwrap_or_default();
    let mut ticket = Command::new(PINION);
    // The label that follows is for a client's display.
    ticket.args(line.ok_or_else(|| io::Error::other(refusal()))?.split_whitespace().take(3));
    Ok(ticket)
}
