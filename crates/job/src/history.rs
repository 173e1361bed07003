//! A job's log, gathered into calls and what became of each.

use crate::stored::StoredJob;
use pinion_error::Error;
use pinion_store::{Record, log};
use serde_json::Value;
use std::collections::BTreeMap;

/// Where a result holds what a tool or a command gave back.
pub const OUTPUTS: [&str; 3] = ["stdout", "stderr", "text"];

#[derive(Default)]
pub struct History {
    pub calls: BTreeMap<u64, Step>,
    /// The other events, in order.
    pub events: Vec<Value>,
    /// Lines that are no event.
    pub damaged: usize,
}

/// One call.
pub struct Step {
    pub number: u64,
    pub call: Value,
    /// Null until the call has ended.
    pub result: Value,
    /// It waited, and then a person let it run.
    pub approved: bool,
    /// The supervisor that took it is gone, so no result is to come.
    orphaned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    Blocked,
    /// Nothing kept it from running. It may still have failed.
    Permitted,
}

impl History {
    /// Keeps at most `kept_bytes` bytes of each output and each written text, as a log can be huge.
    pub fn read(job: &Record, kept_bytes: usize) -> Result<Self, Error> {
        let mut history = Self::default();
        // The last call that an earlier supervisor took.
        let mut ended = 0;
        for entry in log::entries(job.dir())? {
            let Ok(mut entry) = entry else {
                history.damaged += 1;
                continue;
            };
            let number = entry["call"].as_u64().unwrap_or(0);
            match (entry["event"].as_str(), history.calls.get_mut(&number)) {
                (Some("call"), _) => {
                    let (result, approved, orphaned) = (Value::Null, false, false);
                    let step = Step { number, call: entry, result, approved, orphaned };
                    history.calls.insert(number, step);
                }
                (Some("permit"), Some(step)) => step.approved = true,
                (Some("result"), Some(step)) => {
                    shorten(&mut entry, OUTPUTS, kept_bytes);
                    step.result = entry;
                    if step.progress() == Progress::Permitted
                        && let Some(args) = step.call.get_mut("args")
                    {
                        shorten(args, ["text", "old", "new"], kept_bytes);
                    }
                }
                (event, _) => {
                    if matches!(event, Some("stop" | "sandbox")) {
                        ended = history.calls.keys().next_back().copied().unwrap_or(0);
                    }
                    history.events.push(entry);
                }
            }
        }
        let ended = if job.is_running() { ended } else { u64::MAX };
        history.calls.range_mut(..=ended).for_each(|(_, step)| step.orphaned = true);
        Ok(history)
    }

    pub fn with_progress(&self, progress: Progress) -> impl Iterator<Item = &Step> {
        self.calls.values().filter(move |step| step.progress() == progress)
    }
}

impl Step {
    pub fn progress(&self) -> Progress {
        let unanswered = self.call["verdict"] == "ask" && !self.approved;
        if unanswered && self.result.is_null() && !self.orphaned {
            Progress::Waiting
        } else if unanswered
            || self.call["verdict"] == "block"
            || self.result["status"] == "blocked"
        {
            Progress::Blocked
        } else {
            Progress::Permitted
        }
    }

    /// The call's event, with the verdict, reason and rule that held in the end.
    pub fn settled(&self) -> Value {
        let mut call = self.call.clone();
        if self.progress() == Progress::Blocked && call["verdict"] != "block" {
            call["verdict"] = "block".into();
            if self.result["status"] == "blocked" {
                call["reason"] = self.result["reason"].clone();
                call["rule"] = self.result["rule"].clone();
            } else {
                call["rule"] = "the job stopped before it was approved".into();
            }
        }
        call
    }

    /// The line of a `run_shell` call, as the log has it.
    pub fn command(&self) -> Option<&str> {
        self.call["args"]["command"].as_str().filter(|_| self.call["tool"] == "run_shell")
    }
}

/// Keeps the head and the tail of each text.
fn shorten(fields: &mut Value, keys: [&str; 3], kept_bytes: usize) {
    for key in keys {
        if let Some(Value::String(text)) = fields.get_mut(key)
            && text.len() > kept_bytes
        {
            let head = text.floor_char_boundary(kept_bytes / 2);
            let tail = text.ceil_char_boundary(text.len() - kept_bytes / 2);
            *text =
                format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]);
        }
    }
}
