//! Whether the person has asked for the end, for work that takes signals only between its steps.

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

/// Whether a signal that asks for the end was caught, and nothing has read it yet.
pub fn end_is_pending() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
    let endings = [Signal::INT, Signal::QUIT, Signal::TERM, Signal::HUP];
    endings.iter().any(|signal| mask & (1 << (signal.as_raw() - 1)) != 0)
}
