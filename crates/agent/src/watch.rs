//! Ends a run from outside: at its deadline, on a signal, or when its job is stopped.

use crate::{Ending, Outcome, job};
use pinion_job::{Executor, StoredJob};
use pinion_sandbox::Channel;
use pinion_store::Record;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// A fleet has a thousand watches, so they wake no more often than a person would notice.
const TICK: Duration = Duration::from_millis(250);

/// Whether a signal has asked this process to end. Once true, it stays so.
pub type Interrupted<'a> = &'a (dyn Fn() -> bool + Sync);

pub(crate) struct Watch<'a> {
    executor: &'a dyn Executor,
    record: &'a Record,
    interrupted: Interrupted<'a>,
    run: Thread,
    seconds: u64,
    pub deadline: Instant,
    ending: OnceLock<Ending>,
}

impl<'a> Watch<'a> {
    /// For a run on this thread.
    pub fn new(
        executor: &'a dyn Executor,
        record: &'a Record,
        interrupted: Interrupted<'a>,
    ) -> Self {
        let seconds = executor.gate().plan().agent.seconds.get();
        let deadline = Instant::now() + Duration::from_secs(seconds);
        let (run, ending) = (thread::current(), OnceLock::new());
        Self { executor, record, interrupted, run, seconds, deadline, ending }
    }

    /// Looks until `finished` hangs up or the run must end. Then it cancels any call, by closing
    /// `caller_events`, and unparks the run.
    pub fn keep(&self, finished: Receiver<()>, caller_events: Channel) {
        let pause = || TICK.min(self.deadline.saturating_duration_since(Instant::now()));
        while finished.recv_timeout(pause()) == Err(RecvTimeoutError::Timeout) {
            if self.check_with_job().is_err() {
                break;
            }
        }
        drop(caller_events);
        self.run.unpark();
    }

    /// Like [`check`](Self::check), and sees whether the job still runs.
    pub fn check_with_job(&self) -> Result<(), Ending> {
        self.check()?;
        if !self.executor.is_known_to_run() && !self.record.is_running() {
            self.ending.get_or_init(|| job::why_stopped(self.record));
        }
        self.check()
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
