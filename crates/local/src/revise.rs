//! A person's rewind, sync or fork, whether or not the job is running.

use crate::revise_remote;
use crate::session::Session;
use pinion_error::Error;
use pinion_job::{JobState, Revised, Revision, StoredJob, check_call, control};
use pinion_store::{JobLock, Record, wait_a_moment};
use pinion_view::{Checkpoints, Workspace};
use std::path::Path;
use std::time::Instant;

/// A local job that is stopped runs for as long as this takes, since only a cell can mount its view.
pub fn revise(record: &Record, revision: &Revision) -> Result<Revised, Error> {
    JobState::require_open(record)?;
    if let Revision::Rewind(call) = revision {
        check_call(record, *call)?;
    }
    if record.is_remote() {
        return when_stopped(record, revision, |lock| {
            revise_remote::revise(record, lock, revision)
        });
    }
    let _session = Session::join(record.clone())?;
    control::revise(record.dir(), revision)?.ok_or_else(|| Error::new("the job was stopped"))
}

/// Brings the job's checkpoints up to date for reading, and finishes what a kill cut short.
pub fn settle(record: &Record) -> Result<(), Error> {
    if Workspace::is_unfinished(record.dir()) {
        return revise(record, &Revision::Checkpoint).map(drop);
    }
    // A job that is just ending takes its last checkpoint by itself.
    let _ = control::revise(record.dir(), &Revision::Checkpoint);
    Ok(())
}

/// Makes the job `name` from `record` as it is, or as it was before the call `before`.
pub fn fork(record: &Record, name: &str, before: Option<u64>) -> Result<Record, Error> {
    JobState::require_open(record)?;
    if record.is_unverified() {
        return Err(Error::new(format!("job {} did not pass its start verifiers", record.name())));
    }
    before.map(|call| check_call(record, call)).transpose()?;
    if Workspace::is_unfinished(record.dir()) {
        settle(record)?;
    }
    let (fork, lock) = record.fork(name, before, |dir| {
        pinion_changes::mark_unsynced(dir)?;
        copy_view(record, name, dir, before)?;
        pinion_changes::copy_to_fork(record.dir(), dir)
    })?;
    let synced = fork.sync();
    drop(lock);
    let made = synced.and_then(|()| settle(&fork));
    made.inspect_err(|_| drop(fork.clone().discard())).map(|()| fork)
}

fn copy_view(record: &Record, name: &str, to: &Path, before: Option<u64>) -> Result<(), Error> {
    let copy = |_: &JobLock| -> Result<Revised, Error> {
        let earlier = revise_remote::earlier(record)?;
        if let Some(view) = record.workspace(&record.gate()?)? {
            Checkpoints::open(&view, earlier)?.fork(&view, to, before)?;
        }
        Ok(Revised::default())
    };
    when_stopped(record, &Revision::Fork { name: name.into(), before }, copy).map(drop)
}

/// Runs `act` with the job's lock. A job that is running is sent `revision` instead.
fn when_stopped(
    record: &Record,
    revision: &Revision,
    act: impl FnOnce(&JobLock) -> Result<Revised, Error>,
) -> Result<Revised, Error> {
    let started = Instant::now();
    loop {
        if let Some(lock) = JobLock::try_take(record.dir())? {
            return act(&lock);
        }
        if let Some(revised) = control::revise(record.dir(), revision)? {
            return Ok(revised);
        }
        wait_a_moment(record.name(), started)?;
    }
}
