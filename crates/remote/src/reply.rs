//! Reading a runner's reply. These are pure functions of untrusted bytes.

use crate::envelope::{Asked, Envelope, Runner};
use crate::tree::{self, Change};
use crate::wire::{MAX_BODY_BYTES, Outcome, Reply};
use crate::{Fault, PublicKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pinion_fs::sha256;
use pinion_gate::{Call, Tool};
use pinion_store::ReasonCode;
use pinion_store::{Answer, Status};
use serde_json::json;

/// A result that the plan's key signed for the question that was asked.
#[derive(Debug)]
pub struct Verified {
    pub envelope: Envelope,
    pub runner: Runner,
    pub output: String,
    /// Well formed each by itself. [`tree::Layer::accept`] checks them against the tree.
    pub changes: Vec<Change>,
    pub changes_digest: String,
    pub content: Option<Vec<u8>>,
}

/// Nothing but the outer object is read before the signature is checked.
pub fn parse(body: &[u8], key: &PublicKey, asked: &Asked) -> Result<Verified, Fault> {
    if body.len() as u64 > MAX_BODY_BYTES {
        return Err(Fault::TooLarge(MAX_BODY_BYTES));
    }
    if body.trim_ascii().is_empty() {
        return Err(Fault::Empty);
    }
    let Reply { envelope, output, changes, content } =
        serde_json::from_slice(body).map_err(Fault::schema)?;
    let changes_digest = sha256(changes.as_bytes());
    let runner = envelope.verify(key, asked, &output, &changes_digest)?;
    let changes = tree::decode(serde_json::from_str(&changes).map_err(Fault::schema)?)?;
    let content = content.map(|text| STANDARD.decode(text)).transpose().map_err(Fault::schema)?;
    Ok(Verified { envelope, runner, output, changes, changes_digest, content })
}

/// The answer that the output of a `call` step gives to `call`.
pub fn answer(output: &str, call: &Call) -> Result<Answer, Fault> {
    let outcome: Outcome = serde_json::from_str(output).map_err(Fault::schema)?;
    if outcome.status == Status::Blocked {
        // The agent gets Pinion's sentence, never the runner's.
        return match outcome.reason {
            Some(ReasonCode::Blocked(reason)) => Ok(Answer::blocked(reason)),
            _ => Err(Fault::schema("a blocked call lacks a reason that this Pinion knows")),
        };
    }
    check(&outcome, &call.0)?;
    Ok(Answer {
        status: outcome.status,
        reason: outcome.reason,
        message: outcome.message,
        text: outcome.text,
        process: outcome.process,
        running: outcome.running,
        exit_code: outcome.exit_code,
        stdout: outcome.stdout,
        stderr: outcome.stderr,
        truncated: outcome.truncated,
        would_change: outcome.would_change.map(|list| list.iter().map(|it| json!(it)).collect()),
        denied_hosts: outcome.denied_hosts,
        ..Answer::default()
    })
}

fn check(outcome: &Outcome, tool: &Tool) -> Result<(), Fault> {
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(Fault::schema(what)) };
    // 256 would become 0 as this process's own exit code.
    let code_fits = outcome.exit_code.is_none_or(|code| (0..=255).contains(&code));
    require(code_fits, "exit_code is not from 0 to 255")?;
    if outcome.status != Status::Ok {
        let is_code = |reason: &ReasonCode| {
            let reason = reason.to_string();
            reason.len() <= 40 && reason.bytes().all(|b| b.is_ascii_lowercase() || b == b'-')
        };
        let explained = outcome.reason.as_ref().is_some_and(is_code) && outcome.message.is_some();
        require(explained, "a failure lacks its reason or its message")?;
        return require(outcome.exit_code.is_none(), "a failure has an exit_code");
    }
    require(outcome.reason.is_none() && outcome.message.is_none(), "a success has a reason")?;
    match tool {
        Tool::RunShell { background: Some(true), .. } if outcome.process.is_some() => Ok(()),
        Tool::RunShell { .. } => {
            outcome.exit_code.ok_or(Fault::NoExitCode)?;
            let whole = outcome.stdout.is_some() && outcome.stderr.is_some();
            require(whole && outcome.truncated.is_some(), "a command's output is missing")
        }
        Tool::ReadProcess { .. } | Tool::StopProcess { .. } => {
            require(outcome.running.is_some(), "a process's state is missing")
        }
        _ => require(outcome.text.is_some(), "a tool's text is missing"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SigningKey;
    use crate::wire::to_json;

    #[test]
    fn no_changed_byte_of_a_reply_gives_another_result() {
        let key = SigningKey::from_pem(SigningKey::generate().unwrap().as_bytes()).unwrap();
        let [step, nonce, job, plan, request] = ["call", "n", "j", "p", "r"].map(String::from);
        let asked = Asked { step, nonce, job, plan, request };
        let changes = r#"[{"path":"a","is":"gone"}]"#;
        let reply = to_json(&Reply::sign(&key, asked.clone(), "{}".into(), changes.into(), None));
        let good = parse(reply.as_bytes(), &key.public(), &asked).unwrap();
        for at in 0..reply.len() {
            let mut bytes = reply.clone().into_bytes();
            bytes[at] ^= 1;
            // The key's name is only a hint, and is not signed.
            if let Ok(read) = parse(&bytes, &key.public(), &asked) {
                assert_eq!((&read.output, &read.changes), (&good.output, &good.changes));
            }
            assert!(parse(&bytes[..at], &key.public(), &asked).is_err());
        }
    }

    #[test]
    fn a_command_needs_an_exit_code_that_a_process_can_have() {
        let read = |code| {
            let output = json!({ "status": "ok", "exit_code": code, "stdout": "", "stderr": "", "truncated": false });
            answer(&output.to_string(), &Call::shell("true"))
                .map_err(|fault| fault.reason().as_str())
        };
        assert_eq!(read(json!(255)).unwrap().exit_code, Some(255));
        assert_eq!(read(json!(null)), Err("remote-exit-code"));
        for code in [json!(256), json!(-1), json!("0")] {
            assert_eq!(read(code), Err("remote-schema"));
        }
    }
}
