//! Ends a run from outside: at its deadline, on a signal, or when its job is stopped.

use crate::{Ending, Outcome, job};
use pinion_job::StoredJob;
use pinion_sandbox::Channel;
use pinion_store::Record;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

pub(crate) const TICK: Duration = Duration::from_millis(50);

/// Whether a signal has asked this process to end. Once true, it stays so.
pub type Interrupted<'a> = &'a (dyn Fn() -> bool + Sync);

pub(crate) struct Watch<'a> {
    record: &'a Record,
    interrupted: Interrupted<'a>,
    seconds: u64,
    pub deadline: Instant,
    ending: OnceLock<Ending>,
}

impl<'a> Watch<'a> {
    pub fn new(record: &'a Record, interrupted: Interrupted<'a>, seconds: u64) -> Self {
        let deadline = Instant::now() + Duration::from_secs(seconds);
        Self { record, interrupted, seconds, deadline, ending: OnceLock::new() }
    }

    /// Looks until `finished` hangs up or the run must end. Closing `nudges` cancels any call.
    pub fn keep(&self, finished: Receiver<()>, nudges: Channel) {
        while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) && self.check().is_ok()
        {
            if !self.record.is_running() {
                self.ending.get_or_init(|| job::why_stopped(self.record));
            }
        }
        drop(nudges);
    }

    /// The first cause to be seen is the one that counts.
    pub fn check(&self) -> Result<(), Ending> {
        if (self.interrupted)() {
            self.ending.get_or_init(|| Outcome::Killed.because("a signal ended the run"));
        } else if Instant::now() >= self.deadline {
            let reason = format!("the run passed {} seconds (agent.seconds)", self.seconds);
            self.ending.get_or_init(|| Outcome::Timeout.because(reason));
        }
        self.ending.get().cloned().map_or(Ok(()), Err)
    }
}
