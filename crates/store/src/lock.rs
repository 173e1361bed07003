//! The sole right to run a job or to change its files.

use pinion_error::{Context, Error};
use rustix::fs::{FlockOperation, flock};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::{Duration, Instant};

/// It lasts until its last copy is closed, in whichever process.
#[derive(Debug)]
pub struct JobLock(OwnedFd);

impl JobLock {
    /// `None` while someone else holds it.
    pub fn try_take(dir: &Path) -> Result<Option<Self>, Error> {
        let folder = File::open(dir).context(format_args!("open {}", dir.display()))?;
        match flock(&folder, FlockOperation::NonBlockingLockExclusive) {
            Err(rustix::io::Errno::WOULDBLOCK) => Ok(None),
            taken => taken.context("lock the job").map(|()| Some(Self(folder.into()))),
        }
    }

    /// A copy for another process, which keeps the job locked while it lives.
    pub fn share(&self) -> Result<OwnedFd, Error> {
        self.0.try_clone().context("hand the job's lock on")
    }

    /// `shared` is from [`share`](Self::share).
    pub fn inherit(shared: OwnedFd) -> Self {
        Self(shared)
    }
}

/// One step of waiting for another process that holds the job.
pub fn wait_a_moment(name: &str, started: Instant) -> Result<(), Error> {
    let waited = started.elapsed();
    if waited > Duration::from_secs(120) {
        let cause = format!("job {name} is held by another Pinion process that does not answer");
        return Err(Error::new(cause).with_help("wait for it, or end it"));
    }
    std::thread::sleep((waited / 8).clamp(Duration::from_micros(500), Duration::from_millis(50)));
    Ok(())
}
