//! What a person asks of a job's checkpoints. None of it is a proposal, so no entrance can send it.

use pinion_error::{Context, Error};
use pinion_store::{Record, log::Head};
use serde::{Deserialize, Serialize};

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
}

/// Refuses a number that no call of the job has.
pub fn check_call(job: &Record, call: u64) -> Result<(), Error> {
    let (name, calls) = (job.name(), Head::of(job.dir()).context("read the job's log")?.calls);
    if (1..=calls).contains(&call) {
        return Ok(());
    }
    Err(Error::new(format!("job {name} has no call {call}, and so no checkpoint for it"))
        .with_help(format!("`pinion log --job {name}` lists its {calls} calls")))
}
