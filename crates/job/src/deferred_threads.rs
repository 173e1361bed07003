//! Delays helper threads by 10 ms, so that a short command never pays for them. Starting and ending
//! three takes a fifth of a cold run.

use pinion_fs::locked;
use std::sync::Mutex;
use std::thread::{self, Builder};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(10);

type Work = Box<dyn FnOnce() + Send>;

/// `Some` during the delay.
static DEFERRED: Mutex<Option<Vec<Work>>> = Mutex::new(None);

/// Starts the delay. Its thread does `cleanup` meanwhile, which must return by the deadline that it
/// is given, and calls it again without one when the deferred threads have started.
pub fn defer_threads(cleanup: impl Fn(Option<Instant>) + Send + 'static) {
    let mut deferred = locked(&DEFERRED);
    let run = move || {
        let deadline = Instant::now() + DELAY;
        cleanup(Some(deadline));
        thread::sleep(deadline.saturating_duration_since(Instant::now()));
        let due = locked(&DEFERRED).take();
        for work in due.into_iter().flatten() {
            // A job must not go on without its watcher, and its processes end with this one.
            if Builder::new().spawn(work).is_err() {
                std::process::exit(125);
            }
        }
        cleanup(None);
    };
    if deferred.is_none() && Builder::new().spawn(run).is_ok() {
        *deferred = Some(Vec::new());
    }
}

/// Runs `work` in a thread of its own, at once or when the delay is over.
pub fn spawn_soon(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    match &mut *locked(&DEFERRED) {
        Some(deferred) => deferred.push(Box::new(work)),
        None => drop(Builder::new().spawn(work)?),
    }
    Ok(())
}
