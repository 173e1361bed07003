//! A client's hold on a job. The job's processes stop when the last is dropped.

use crate::control::{self, Request, Server};
use crate::error::{Context, Error};
use crate::record::wait_a_moment;
use crate::supervisor::Keeping;
use crate::{
    Answer, Attachment, Caller, Executor, JobLock, NewJob, Nudge, Proposal, Record, Site,
    Supervisor, cells, locked,
};
use pinion_gate::Gate;
use pinion_sandbox::Channel;
use rustix::event::{PollFd, PollFlags, poll};
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Instant;

pub struct Session {
    record: Record,
    link: Link,
}

enum Link {
    /// The supervisor is part of this process.
    Here {
        server: Arc<Server>,
        caller: Caller,
        keeping: Keeping,
    },
    Joined {
        channel: Mutex<Channel>,
        gate: Arc<Gate>,
    },
}

impl Session {
    /// A new job, supervised by this process and ending with it.
    pub fn start(site: &Site, new: NewJob, caller: Caller) -> Result<Self, Error> {
        let starting = cells::begin(new.level)?;
        let (record, lock) = Record::create(site, &new)?;
        match Supervisor::start(record.clone(), new.gate, lock, starting) {
            Ok(supervisor) => Self::serve(supervisor, caller, Keeping::Nothing),
            Err(error) => {
                // A job that never began is only clutter, unless its log tells why.
                if !record.is_unverified() {
                    let _ = record.discard();
                }
                Err(error)
            }
        }
    }

    /// Continues a job under a supervisor in this process. It is refused if the job is running.
    pub fn host(record: Record, caller: Caller) -> Result<Self, Error> {
        let starting = cells::begin(record.level())?;
        let lock = JobLock::try_take(record.dir())?.ok_or_else(|| {
            Error::new(format!(
                "job {0} is running already\nhelp: stop it with `pinion kill --job {0}`",
                record.name()
            ))
        })?;
        let gate = record.gate()?;
        Self::serve(Supervisor::start(record, gate, lock, starting)?, caller, Keeping::Files)
    }

    /// Like [`host`](Self::host), for a caller that holds the job's lock.
    pub fn host_locked(record: Record, lock: JobLock, caller: Caller) -> Result<Self, Error> {
        let (starting, gate) = (cells::begin(record.level())?, record.gate()?);
        Self::serve(Supervisor::start(record, gate, lock, starting)?, caller, Keeping::Files)
    }

    /// Joins whoever runs the job now, and starts nobody.
    pub(crate) fn attach(record: &Record) -> Result<Option<Self>, Error> {
        let gate = Arc::new(record.gate()?);
        let joined = control::connect(record.dir()).and_then(|channel| {
            channel.send(&Request::Join(Caller::default()), &[])?;
            let (welcome, _) = channel.receive::<Result<(), Error>>()?;
            Ok(welcome.map(|()| Link::Joined { channel: Mutex::new(channel), gate }))
        });
        Ok(joined.ok().transpose()?.map(|link| Self { record: record.clone(), link }))
    }

    fn serve(supervisor: Arc<Supervisor>, caller: Caller, keeping: Keeping) -> Result<Self, Error> {
        supervisor.welcome(&caller)?;
        let record = supervisor.record().clone();
        Ok(Self {
            record,
            link: Link::Here { server: Server::listen(supervisor, false)?, caller, keeping },
        })
    }

    /// Joins a job's supervisor, which is started in a process of its own if there is none.
    pub fn join(record: Record) -> Result<Self, Error> {
        record.refuse_remote()?;
        let gate = Arc::new(record.gate()?);
        let join = Request::Join(Caller::of_this_process(gate.plan()));
        let greet = |channel: &Channel| {
            channel.send(&join, &[]).and_then(|()| channel.receive::<Result<(), Error>>())
        };
        let started = Instant::now();
        loop {
            let (channel, welcome) = if let Some(lock) = JobLock::try_take(record.dir())? {
                let channel = control::spawn(&record, lock)?;
                let welcome = greet(&channel).context("hear from the job's supervisor")?;
                (channel, welcome)
            } else if let Ok(channel) = control::connect(record.dir())
                && let Ok(welcome) = greet(&channel)
            {
                (channel, welcome)
            } else {
                wait_a_moment(record.name(), started)?;
                continue;
            };
            return welcome.0.map(|()| Self {
                record,
                link: Link::Joined { channel: Mutex::new(channel), gate },
            });
        }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// The supervisor, if it is part of this process.
    pub fn supervisor(&self) -> Option<&Arc<Supervisor>> {
        match &self.link {
            Link::Here { server, .. } => Some(&server.supervisor),
            Link::Joined { .. } => None,
        }
    }
}

impl Executor for Session {
    fn job(&self) -> &str {
        self.record.name()
    }

    fn gate(&self) -> Arc<Gate> {
        match &self.link {
            Link::Here { server, .. } => server.supervisor.gate(),
            Link::Joined { gate, .. } => Arc::clone(gate),
        }
    }

    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer {
        match &self.link {
            Link::Here { server, caller, .. } => {
                server.supervisor.submit(caller, &proposal, attachment)
            }
            Link::Joined { channel, .. } => submit_over(channel, &proposal, attachment)
                .unwrap_or_else(|error| {
                    Answer::error(
                        "killed",
                        format!(
                            "The job's supervisor is gone ({error}). The call is not repeated."
                        ),
                    )
                }),
        }
    }
}

fn submit_over(
    supervisor: &Mutex<Channel>,
    proposal: &Proposal,
    attachment: Attachment<'_>,
) -> io::Result<Answer> {
    let (ours, theirs) = Channel::pair()?;
    let streams =
        attachment.stdio.iter().flat_map(|stdio| [stdio.input, stdio.output, stdio.errors]);
    let fds: Vec<_> = [theirs.as_fd()].into_iter().chain(streams).collect();
    locked(supervisor).send(&Request::Submit(serde_json::to_string(proposal)?), &fds)?;
    drop(theirs);

    let mut nudges = attachment.nudges;
    while let Some(source) = nudges {
        let mut fds = [PollFd::new(&ours, PollFlags::IN), PollFd::new(source, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
        if !fds[0].revents().is_empty() {
            break;
        }
        let nudge = source.receive().map_or(Nudge::Cancel, |(nudge, _)| nudge);
        nudges = nudges.filter(|_| !matches!(nudge, Nudge::Cancel));
        // The answer may be on its way already.
        let _ = ours.send(&nudge, &[]);
    }
    Ok(serde_json::from_str(&ours.receive::<String>()?.0)?)
}

impl Drop for Session {
    fn drop(&mut self) {
        match &self.link {
            Link::Here { server, keeping, .. } => server.supervisor.finish(*keeping),
            Link::Joined { channel, .. } => {
                let channel = locked(channel);
                let _ = channel.send(&Request::Leave, &[]).and_then(|()| channel.receive::<()>());
            }
        }
    }
}
