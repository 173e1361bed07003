//! Threads that a short command never needs. Starting and ending three of them takes a fifth of a
//! cold run, so one thread starts them once the process has lived a moment.

use crate::locked;
use std::sync::Mutex;
use std::thread::{self, Builder};
use std::time::Duration;

const MOMENT: Duration = Duration::from_millis(10);

type Work = Box<dyn FnOnce() + Send>;

/// `Some` during the moment.
static WAITING: Mutex<Option<Vec<Work>>> = Mutex::new(None);

/// Starts the moment, and does `chore` with it.
pub(crate) fn begin_with(chore: impl FnOnce(Duration) + Send + 'static) {
    let mut waiting = locked(&WAITING);
    let run = move || {
        let started = std::time::Instant::now();
        chore(MOMENT);
        thread::sleep(MOMENT.saturating_sub(started.elapsed()));
        for work in locked(&WAITING).take().into_iter().flatten() {
            // A job must not go on without its watcher, and its processes end with this one.
            if Builder::new().spawn(work).is_err() {
                std::process::exit(125);
            }
        }
    };
    if waiting.is_none() && Builder::new().spawn(run).is_ok() {
        *waiting = Some(Vec::new());
    }
}

/// Runs `work` in a thread of its own, at once or within a moment.
pub fn spawn_soon(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    match &mut *locked(&WAITING) {
        Some(waiting) => waiting.push(Box::new(work)),
        None => drop(Builder::new().spawn(work)?),
    }
    Ok(())
}
