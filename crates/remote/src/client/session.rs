//! The way into a job that runs on a runner.

use super::RemoteBackend;
use super::link::Link;
use pinion_error::Error;
use pinion_gate::Plan;
use pinion_job::{Caller, Executor, Guest, Host, JobState, Lifetime, Pipeline, StoredJob};
use pinion_store::{JobLock, Record, Site, wait_a_moment};
use std::time::Instant;

/// Whether the plan and the environment say enough to reach a runner. Nothing is sent.
pub fn check(plan: &Plan, site: &Site) -> Result<(), Error> {
    Link::new(plan, &site.home).map(drop)
}

/// Joins the process that runs the job, or else starts it.
pub fn open(record: &Record, warn: fn(&str)) -> Result<Box<dyn Executor>, Error> {
    let started = Instant::now();
    loop {
        if let Some(lock) = JobLock::try_take(record.dir())? {
            return start(record, lock, warn);
        }
        // A remote job is marked before it listens.
        if record.is_running() && !record.is_remote() {
            return Err(ran_locally(record));
        }
        if record.is_remote()
            && let Some(guest) = Guest::join(record)?
        {
            return Ok(Box::new(guest));
        }
        wait_a_moment(record.name(), started)?;
    }
}

/// Runs the `start` verifiers here, if they are due, and starts the job on the runner. This process
/// holds the connection, so it stays until those that join have left.
pub fn start(record: &Record, lock: JobLock, warn: fn(&str)) -> Result<Box<dyn Executor>, Error> {
    let record = record.reopen()?;
    let gate = record.gate()?;
    let link = Link::new(gate.plan(), &record.site().home)?;
    JobState::require_open(&record)?;
    // Its secrets are masked here, and never sent.
    let caller = Caller::of_this_process(gate.plan());
    let state = JobState::open(record.clone(), gate, &caller)?;
    if state.had_calls_before() && !record.is_remote() {
        return Err(ran_locally(&record));
    }
    pinion_local::verify_start(&record, &state.gate(), &lock)?;
    record.mark_remote()?;
    let backend = RemoteBackend::start(&state, lock, link, warn)?;
    Ok(Box::new(Host::start(Pipeline::new(state, backend), caller, Lifetime::WithLastClient)?))
}

fn ran_locally(record: &Record) -> Error {
    Error::new(format!("job {} runs on this machine", record.name()))
        .with_help("leave out --remote, or use another name")
}
