//! What `agent` and `canary` print and take.

pub mod debug;
pub mod model;
pub mod progress;
pub mod promote;
pub mod rehearsal;

use pinion_sandbox::Signals;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// One request to end can arrive twice, at the process and at its group.
const SAME_REQUEST: Duration = Duration::from_secs(1);

/// Gives a test of whether a signal has asked for the end. Asking again ends the process at once.
/// Call this before any thread starts.
pub fn catch_signals() -> std::io::Result<impl Fn() -> bool + Sync> {
    let signals = Signals::catch(&[Signal::INT, Signal::TERM, Signal::HUP])?;
    let first = Arc::new(OnceLock::new());
    let asked = Arc::clone(&first);
    let listen = move || {
        let wait = || poll(&mut [PollFd::new(&signals, PollFlags::IN)], None);
        while rustix::io::retry_on_intr(wait).is_ok() {
            if let Some(signal) = signals.next()
                && first.get_or_init(Instant::now).elapsed() > SAME_REQUEST
            {
                std::process::exit(128 + signal.as_raw());
            }
        }
    };
    std::thread::Builder::new().spawn(listen)?;
    Ok(move || asked.get().is_some())
}
