//! What `agent` and `canary` print and take.

pub mod attempt;
pub mod debug;
pub mod fleet;
pub mod model;
pub mod progress;
pub mod promote;
pub mod rehearsal;
mod table;
pub mod tasks;

use pinion_sandbox::Signals;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// One request to end can arrive twice, at the process and at its group.
const SAME_REQUEST: Duration = Duration::from_secs(1);

static FIRST_SIGNAL: OnceLock<Instant> = OnceLock::new();

/// Whether a signal that [`catch_signals`] took has asked for the end.
pub fn is_interrupted() -> bool {
    FIRST_SIGNAL.get().is_some()
}

/// A second request to end ends the process at once. Call this before any thread starts.
pub fn catch_signals() -> std::io::Result<()> {
    let signals = Signals::catch(&[Signal::INT, Signal::TERM, Signal::HUP])?;
    let listen = move || {
        let wait = || poll(&mut [PollFd::new(&signals, PollFlags::IN)], None);
        while rustix::io::retry_on_intr(wait).is_ok() {
            if let Some(signal) = signals.next()
                && FIRST_SIGNAL.get_or_init(Instant::now).elapsed() > SAME_REQUEST
            {
                std::process::exit(128 + signal.as_raw());
            }
        }
    };
    std::thread::Builder::new().spawn(listen).map(drop)
}
