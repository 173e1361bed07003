//! The way into a job that runs on a runner.

use super::RemoteBackend;
use super::link::Link;
use crate::Observer;
use crate::kubernetes::{self, Pod};
use crate::peer::Peer;
use pinion_error::Error;
use pinion_gate::Plan;
use pinion_gate::plan::Kubernetes;
use pinion_job::{Caller, Executor, Guest, Host, JobState, Lifetime, Pipeline, StoredJob};
use pinion_store::log::StopReason;
use pinion_store::{JobLock, Record, Site, wait_a_moment};
use pinion_view::Workspace;
use std::time::Instant;

/// Whether the plan and the environment say enough to reach a runner. Nothing is sent.
pub fn check(plan: &Plan, site: &Site) -> Result<(), Error> {
    match cluster(plan) {
        Some(_) => kubernetes::check(site),
        None => Link::new(Peer::named_in(plan, &site.home)?, plan).map(drop),
    }
}

fn cluster(plan: &Plan) -> Option<&Kubernetes> {
    plan.remote.as_ref()?.kubernetes.as_ref()
}

/// Joins the process that runs the job, or else starts it.
pub fn open(record: &Record, observer: Observer) -> Result<Box<dyn Executor>, Error> {
    if record.is_remote() && Workspace::is_unfinished(record.dir()) {
        pinion_local::settle(record)?;
    }
    let started = Instant::now();
    loop {
        if let Some(lock) = JobLock::try_take(record.dir())? {
            return start(record, lock, observer);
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
pub fn start(
    record: &Record,
    lock: JobLock,
    observer: Observer,
) -> Result<Box<dyn Executor>, Error> {
    let record = record.reopen()?;
    let gate = record.gate()?;
    check(gate.plan(), record.site())?;
    JobState::require_open(&record)?;
    // Its secrets are masked here, and never sent.
    let caller = Caller::of_this_process(gate.plan());
    let state = JobState::open(record.clone(), gate, &caller)?;
    if state.had_calls_before() && !record.is_remote() {
        return Err(ran_locally(&record));
    }
    pinion_local::verify_start(&record, &state.gate(), &lock)?;
    record.mark_remote()?;
    let gate = state.gate();
    let (pod, peer) = match cluster(gate.plan()) {
        Some(cluster) => Pod::start(cluster, &record, observer)
            .map(|(pod, peer)| (Some(pod), peer))
            .inspect_err(|error| state.log_stop(StopReason::Killed, error.cause()))?,
        None => (None, Peer::named_in(gate.plan(), &record.site().home)?),
    };
    let link = Link::new(peer, gate.plan())?;
    let backend = RemoteBackend::start(&state, lock, link, pod, observer.warn)?;
    Ok(Box::new(Host::start(Pipeline::new(state, backend), caller, Lifetime::WithLastClient)?))
}

fn ran_locally(record: &Record) -> Error {
    Error::new(format!("job {} runs on this machine", record.name()))
        .with_help("leave out --remote, or use another name")
}
