//! Call in, answer out: what every entrance talks to.

use crate::Answer;
use pinion_gate::{Call, Gate, Host, Reason, Refusal, Request};
use pinion_sandbox::Channel;
use serde::{Deserialize, Serialize};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

/// Something that gates, logs and carries out calls for one job.
pub trait Executor: Send + Sync {
    /// The job's name.
    fn job(&self) -> &str;

    /// The frozen plan, for describing it. The verdict that counts is given in [`submit`](Self::submit).
    fn gate(&self) -> Arc<Gate>;

    /// Any failure is an answer with the status `error`. Calls may overlap.
    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer;

    fn call(&self, call: Call) -> Answer {
        self.submit(Proposal::Call(call), Attachment::default())
    }
}

/// What an entrance puts before the gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Call(Call),
    /// Judged as under the stage `dry-run`.
    DryRun(Call),
    /// A command judged as any other, but run in a fresh cell and home, on only what would land.
    /// Nothing that it writes is kept. The paths are left out besides those that the job's own
    /// classes leave out.
    AsLanded(Call, Vec<Vec<u8>>),
    /// Not a call at all. It is logged and blocked.
    Invalid {
        text: String,
        reason: Reason,
        rule: String,
    },
    /// The person's own command. Only the host can send one.
    Person {
        script: String,
        cwd: Vec<u8>,
        hosts: Vec<Host>,
    },
}

impl Proposal {
    /// One line of input, and the `id` that its answer repeats.
    pub fn read(line: &[u8]) -> (Option<serde_json::Value>, Self) {
        let request = Request::parse(line);
        (request.id, request.call.map_or_else(|refusal| Self::invalid(line, &refusal), Self::Call))
    }

    pub fn invalid(text: &[u8], refusal: &Refusal) -> Self {
        let text = String::from_utf8_lossy(&text[..text.len().min(crate::log::MAX_TEXT)]).into();
        Self::Invalid { text, reason: refusal.reason(), rule: refusal.rule().into() }
    }
}

/// What ties a running call to its caller.
#[derive(Clone, Copy, Default)]
pub struct Attachment<'a> {
    /// Takes [`Nudge`]s. Closing the other end cancels the call.
    pub nudges: Option<&'a Channel>,
    /// The caller's streams, to pass a command's through to.
    pub stdio: Option<Stdio<'a>>,
}

/// A command never gets these themselves, but pipes or a pseudo-terminal.
#[derive(Clone, Copy)]
pub struct Stdio<'a> {
    pub input: BorrowedFd<'a>,
    pub output: BorrowedFd<'a>,
    pub errors: BorrowedFd<'a>,
}

/// Something that happened to the caller while its command ran.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Nudge {
    Signal(i32),
    Resized,
    Cancel,
}
