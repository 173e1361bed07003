//! Holding a cell's processes still.
//!
//! Without a cgroup to freeze, this is done with ptrace, not SIGSTOP: a process can arrange its own SIGCONT with a timer, and
//! its parent would see the stop.

use crate::cgroup::{CellGroup, Frozen};
use crate::{process_tree, sys};
use pinion_error::{Context, Error};
use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const STEP: &str = "pause the job's other processes";

/// While this lives, no process of the cell runs.
pub struct Paused {
    release: Option<Sender<()>>,
    tracer: Option<JoinHandle<()>>,
    _frozen: Option<Frozen>,
    clock: Clock,
}

/// A cell's time, which stands still while the cell is paused.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<Mutex<Pauses>>);

#[derive(Default)]
struct Pauses {
    total: Duration,
    since: Option<Instant>,
}

impl Clock {
    pub fn now(&self) -> Instant {
        let pauses = self.pauses();
        let now = pauses.since.unwrap_or_else(Instant::now);
        now.checked_sub(pauses.total).unwrap_or(now)
    }

    fn pauses(&self) -> MutexGuard<'_, Pauses> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Paused {
    pub(crate) fn nothing() -> Self {
        Self { release: None, tracer: None, _frozen: None, clock: Clock::default() }
    }

    pub(crate) fn by_freezing(clock: &Clock, cgroup: &CellGroup) -> Result<Self, Error> {
        let frozen = cgroup.freeze().context(STEP)?;
        clock.pauses().since = Some(Instant::now());
        Ok(Self { release: None, tracer: None, _frozen: Some(frozen), clock: clock.clone() })
    }

    /// The first `spared` generations below `init` run on.
    pub(crate) fn all_below(clock: &Clock, init: i32, spared: usize) -> Result<Self, Error> {
        let (release, released) = channel();
        let (report, reported) = channel();
        // The kernel lets every tracee go when the tracing thread ends, however it ends.
        let tracer = std::thread::Builder::new().spawn(move || {
            let _ = report.send(seize_all(init, spared));
            // Only the tracer can reap a process that is killed meanwhile, and init waits for that.
            while released.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout)
            {
                sys::reap_tracees();
            }
        });
        let paused = Self {
            release: Some(release),
            tracer: Some(tracer.context(STEP)?),
            _frozen: None,
            clock: clock.clone(),
        };
        clock.pauses().since = Some(Instant::now());
        reported.recv().map_err(|error| Error::failed(STEP, error))??;
        Ok(paused)
    }
}

impl Drop for Paused {
    fn drop(&mut self) {
        self.release = None;
        if let Some(tracer) = self.tracer.take() {
            let _ = tracer.join();
        }
        let mut pauses = self.clock.pauses();
        let length = pauses.since.take().map(|since| since.elapsed());
        pauses.total += length.unwrap_or_default();
    }
}

fn seize_all(init: i32, spared: usize) -> Result<(), Error> {
    let proc = process_tree::open_folder(rustix::fs::CWD, "/proc").context(STEP)?;
    let started = Instant::now();
    let mut seized = HashSet::new();
    // A process that forks and exits can slip through one reading of /proc, so take two.
    let mut quiet_rounds = 0;
    while quiet_rounds < 2 {
        if started.elapsed() > Duration::from_secs(10) {
            return Err(Error::failed(STEP, "they did not hold still; stop them and try again"));
        }
        quiet_rounds += 1;
        for thread in threads(proc.as_fd(), init, spared) {
            let Some(status) = process_tree::status(proc.as_fd(), thread) else { continue };
            if matches!(status.state, b'Z' | b'X') {
                continue;
            }
            if seized.insert(thread) {
                quiet_rounds = 0;
                if let Err(error) = sys::seize(thread)
                    && process_tree::status(proc.as_fd(), thread)
                        .is_some_and(|now| now.state != b'Z')
                {
                    return Err(debugged(proc.as_fd(), thread)
                        .unwrap_or_else(|| Error::failed(STEP, error)));
                }
            } else if status.state != b't' {
                // The parent of a paused vfork child waits in the kernel, and stops on its way out.
                let parked = status.state == b'D' && started.elapsed() > Duration::from_secs(1);
                quiet_rounds = if parked { quiet_rounds } else { 0 };
            }
        }
        std::thread::yield_now();
    }
    Ok(())
}

/// A thread has only one tracer. Pausing that tracer would not do: once it is killed, as by a timer
/// of its own, its tracees run.
fn debugged(proc: BorrowedFd<'_>, thread: i32) -> Option<Error> {
    let tracer = process_tree::field(proc, thread, "TracerPid:")?;
    let tracer = tracer.parse::<i32>().ok().filter(|&pid| pid != 0)?;
    let named = |pid| process_tree::describe(proc, pid);
    let (tracee, tracer) = (named(thread)?, named(tracer)?);
    let cause = format!(
        "cannot {STEP}: {tracee} is being traced by {tracer}, and can have only one debugger"
    );
    Some(Error::new(cause).with_help("end that debugger or detach it, then try again"))
}

fn threads(proc: BorrowedFd<'_>, init: i32, spared: usize) -> Vec<i32> {
    let mut processes = process_tree::descendants(proc, init, &HashSet::new());
    let mut elders = vec![init];
    for _ in 0..spared {
        let is_child = |pid: &mut i32| {
            process_tree::status(proc, *pid).is_some_and(|it| elders.contains(&it.parent))
        };
        elders = processes.extract_if(.., is_child).collect();
    }
    let processes = processes.into_iter();
    let tasks =
        processes.filter_map(|pid| process_tree::open_folder(proc, &format!("{pid}/task")).ok());
    tasks.flat_map(|task| process_tree::numbers(task.as_fd())).collect()
}
