//! What the loop learns from the job on disk, whichever executor runs its calls.

use crate::{Ending, Outcome};
use pinion_changes::{Change, Changes};
use pinion_error::Error;
use pinion_gate::Gate;
use pinion_job::StoredJob;
use pinion_store::{Record, log};

/// The job's changes as `diff` lists them, and the digest of all that can land.
pub fn changes(record: &Record, gate: &Gate) -> Result<(Vec<Change>, Option<String>), Error> {
    let Some(workspace) = record.workspace(gate)? else { return Ok(Default::default()) };
    let changes = Changes::compute(gate, &workspace, &record.detector()?)?;
    let digest = changes.all().any(|change| changes.can_land(change)).then(|| changes.digest());
    Ok((changes.all().cloned().collect(), digest))
}

/// Why the job no longer runs: a limit of the plan, or someone's word.
pub(crate) fn why_stopped(record: &Record) -> Ending {
    // The supervisor hangs up first, and logs just after.
    for _ in 0..10 {
        let entries = log::entries(record.dir()).into_iter().flatten().flatten();
        let last = entries.filter(|entry| entry["event"] == "stop" || entry["event"] == "sandbox");
        if let Some(stop) = last.last().filter(|entry| entry["event"] == "stop") {
            let outcome =
                if stop["reason"] == "limit" { Outcome::Timeout } else { Outcome::Killed };
            let message = stop["message"].as_str().unwrap_or_default();
            return outcome.because(format!("the job was stopped: {message}"));
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Outcome::Killed.because("the job's supervisor is gone")
}
