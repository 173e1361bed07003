//! What a person asks of a job's checkpoints. None of it is a proposal, so no entrance can send it.

use pinion_error::{Context, Error};
use pinion_gate::text::plural;
use pinion_store::log::{CallEvent, Event, Head, Log, PersonsStep};
use pinion_store::{Answer, ReasonCode, Record};
use serde::{Deserialize, Serialize};
use std::time::Instant;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Revision {
    /// Records what has changed since the last call ended.
    Checkpoint,
    /// Goes back to before this call.
    Rewind(u64),
    Sync,
    /// Copies the view into the folder of the job `name`, which the sender is making.
    Fork {
        name: String,
        before: Option<u64>,
    },
}

/// Paths and subjects are escaped for printing.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Revised {
    /// The revision's own call number.
    pub call: u64,
    /// How many files changed.
    pub changed: usize,
    /// The files that got conflict markers.
    pub marked: Vec<String>,
    /// The files that stay as they were.
    pub left: Vec<String>,
    /// The job's commits that a sync left as uncommitted changes.
    pub uncommitted: Vec<String>,
    /// What else the person has to know, as whole sentences. An older supervisor sends none.
    #[serde(default)]
    pub notes: Vec<String>,
}

/// Refuses a number that no call of the job has.
pub fn check_call(job: &Record, call: u64) -> Result<(), Error> {
    let (name, calls) = (job.name(), Head::of(job.dir()).context("read the job's log")?.calls);
    if (1..=calls).contains(&call) {
        return Ok(());
    }
    let calls = plural(calls as usize, "call");
    Err(Error::new(format!("job {name} has no call {call}, and so no checkpoint for it"))
        .with_help(format!("`pinion log --job {name}` lists its {calls}")))
}

/// Gives `step` a call number, has it carried out under that number, and logs how that went.
pub fn log_revision(
    log: &Log,
    step: PersonsStep,
    host: &str,
    carry_out: impl FnOnce(u64) -> Result<Revised, Error>,
) -> Result<Revised, Error> {
    let started = Instant::now();
    let call = log.append_call(CallEvent::persons_step(step, host))?;
    let outcome = carry_out(call);
    let answer = match &outcome {
        Ok(_) => Answer::ok(),
        Err(error) => Answer::error(ReasonCode::Io, error.cause()),
    };
    let (answer, ms) = (&Answer { call, ..answer }, started.elapsed().as_millis() as u64);
    // The revision stands, and a log that cannot be written stops the next call.
    let _ = log.append(&Event::Result { answer, rule: None, ms });
    outcome
}
