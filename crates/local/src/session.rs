//! A client's hold on a local job. The job's processes stop when the last is dropped.

use crate::backend::{HomeRetention, LocalBackend};
use crate::cells;
use crate::supervisor::{self, Launch};
use crate::verify::verify_start;
use pinion_error::Error;
use pinion_gate::Gate;
use pinion_job::{
    Attachment, Caller, Executor, Guest, Host, Lifetime, Pipeline, Proposal, StoredJob,
};
use pinion_store::{Answer, JobLock, NewJob, Record, Site, wait_a_moment};
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Instant;

/// Opens the job `name`. One that is made from `new()` must pass its `start` verifiers.
pub fn open_or_create<E: From<Error>>(
    site: &Site,
    name: &str,
    new: impl FnOnce() -> Result<NewJob, E>,
) -> Result<Record, E> {
    let (record, lock) = Record::open_or_create(site, name, new)?;
    if let Some(lock) = lock.filter(|_| record.is_unverified()) {
        verify_start(&record, &record.gate()?, &lock)?;
    }
    Ok(record)
}

pub struct Session {
    record: Record,
    role: Role,
}

enum Role {
    Host(Host<LocalBackend>),
    Guest(Guest),
}

impl Session {
    /// A new job, supervised by this process and ending with it.
    pub fn start(site: &Site, new: NewJob, caller: Caller) -> Result<Self, Error> {
        crate::cgroup::prepare(&new.gate.plan().limits);
        let starting = cells::begin(new.level)?;
        let (record, lock) = Record::create(site, &new)?;
        let (gate, retention) = (new.gate, HomeRetention::Nothing);
        let launch = Launch { record: record.clone(), gate, lock, starting, retention };
        Self::launch(launch, caller).inspect_err(|_| {
            // A job that never began is only clutter, unless its log tells why.
            if !record.is_unverified() {
                let _ = record.discard();
            }
        })
    }

    /// Continues a job under a supervisor in this process. It is refused if the job is running.
    pub fn host(record: Record, caller: Caller) -> Result<Self, Error> {
        let lock = JobLock::try_take(record.dir())?.ok_or_else(|| {
            let name = record.name();
            Error::new(format!("job {name} is running already"))
                .with_help(format!("stop it with `pinion kill --job {name}`"))
        })?;
        Self::host_locked(record, lock, caller)
    }

    /// Like [`host`](Self::host), for a caller that holds the job's lock.
    pub fn host_locked(record: Record, lock: JobLock, caller: Caller) -> Result<Self, Error> {
        Self::launch(Launch::named(record, lock)?, caller)
    }

    fn launch(launch: Launch, caller: Caller) -> Result<Self, Error> {
        let record = launch.record.clone();
        let host = Host::start(launch.pipeline(&caller)?, caller, Lifetime::WithHost)?;
        Ok(Self { record, role: Role::Host(host) })
    }

    /// Joins a job's supervisor, which is started in a process of its own if there is none.
    pub fn join(record: Record) -> Result<Self, Error> {
        supervisor::refuse_remote(&record)?;
        let started = Instant::now();
        loop {
            let guest = match JobLock::try_take(record.dir())? {
                Some(lock) => {
                    // A supervisor has no terminal on which to show how a large base comes along.
                    if std::io::stderr().is_terminal()
                        && !record.has_view()
                        && !record.is_unverified()
                    {
                        crate::cells::open_view(&record, &record.gate()?)?;
                    }
                    Some(Guest::join_new(&record, supervisor::spawn(&record, lock)?)?)
                }
                None => Guest::join(&record)?,
            };
            match guest {
                Some(guest) => return Ok(Self { record, role: Role::Guest(guest) }),
                None => wait_a_moment(record.name(), started)?,
            }
        }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The job's pipeline, if it is part of this process.
    pub fn pipeline(&self) -> Option<&Arc<Pipeline<LocalBackend>>> {
        match &self.role {
            Role::Host(host) => Some(host.pipeline()),
            Role::Guest(_) => None,
        }
    }

    fn executor(&self) -> &dyn Executor {
        match &self.role {
            Role::Host(host) => host,
            Role::Guest(guest) => guest,
        }
    }
}

impl Executor for Session {
    fn job(&self) -> &str {
        self.record.name()
    }

    fn gate(&self) -> Arc<Gate> {
        self.executor().gate()
    }

    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer {
        self.executor().submit(proposal, attachment)
    }
}
