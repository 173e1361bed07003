//! Every project's jobs, kept up to date in slices that are too short to delay a key.

mod counter;
mod job;

pub use job::{Facts, Job, Request};

use counter::Counter;
use pinion_store::Record;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How often the logs of running jobs are looked at.
const GLANCE: Duration = Duration::from_millis(200);
/// How often all jobs are, unless that would take more than one part in `IDLE_SHARE` of the time.
const SWEEP: Duration = Duration::from_millis(400);
const IDLE_SHARE: u32 = 800;
const SLICE: Duration = Duration::from_millis(5);

pub struct JobList {
    home: PathBuf,
    state: PathBuf,
    /// Those that run come first, and then the newest.
    pub jobs: Vec<Job>,
    /// Goes up whenever a job changes.
    pub version: u64,
    next_sweep: Instant,
    counter: Counter,
}

impl JobList {
    pub fn new(home: PathBuf, state: PathBuf) -> Self {
        let (jobs, version, counter) = Default::default();
        Self { home, state, jobs, version, next_sweep: Instant::now(), counter }
    }

    pub fn job(&self, dir: &Path) -> Option<&Job> {
        self.jobs.iter().find(|job| job.dir == dir)
    }

    pub fn requests(&self) -> impl Iterator<Item = (&Job, &Request)> {
        self.jobs.iter().flat_map(|job| job.requests.iter().map(move |request| (job, request)))
    }

    /// After the person has done something.
    pub fn look_again(&mut self) {
        self.next_sweep = Instant::now();
    }

    /// Does one slice of work, and says how soon to do the next. Changes are counted only for the
    /// jobs that are `shown`.
    pub fn refresh(&mut self, shown: &[PathBuf]) -> Duration {
        let started = Instant::now();
        if started >= self.next_sweep {
            self.sweep();
            self.next_sweep = started + SWEEP.max(started.elapsed() * IDLE_SHARE).min(SWEEP * 10);
        } else {
            self.jobs.iter_mut().filter(|job| job.is_running()).for_each(Job::look);
        }
        let has_read = self.read(Instant::now() + SLICE);
        if has_read {
            self.jobs.sort_by(Job::order);
        }
        let has_counted = self.counter.take_turn(&mut self.jobs, shown);
        self.version += u64::from(has_read || has_counted);
        match () {
            () if has_read => Duration::ZERO,
            () if self.counter.is_busy() => GLANCE / 10,
            () => GLANCE,
        }
    }

    fn sweep(&mut self) {
        let projects = Record::project_folders(&self.state);
        let mut new: HashSet<_> = projects.iter().flat_map(|it| Record::folders_in(it)).collect();
        let known = self.jobs.len();
        self.jobs.retain(|job| new.remove(&job.dir));
        self.jobs.iter_mut().for_each(Job::look_closely);
        if known > self.jobs.len() || !new.is_empty() {
            self.jobs.extend(new.into_iter().map(Job::new));
            self.jobs.sort_by(Job::order);
            self.version += 1;
        }
    }

    /// Records come before logs, so that one long log does not keep the list empty.
    fn read(&mut self, deadline: Instant) -> bool {
        let (mut has_read, Self { jobs, home, state, .. }) = (false, self);
        for job in jobs.iter_mut().filter(|job| job.needs_facts()) {
            job.read_facts(home, state);
            has_read = true;
            if Instant::now() > deadline {
                return true;
            }
        }
        for job in jobs.iter_mut().filter(|job| job.needs_log()) {
            job.read_log();
            has_read = true;
            if Instant::now() > deadline {
                break;
            }
        }
        has_read
    }
}
