//! What any process can ask of a job on disk, or do to it, whether or not it is running.

use crate::control::{self, Request};
use pinion_changes::{Changes, Selection};
use pinion_error::Error;
use pinion_gate::Gate;
use pinion_gate::plan::ShellCommand;
use pinion_store::{Approved, JobLock, Record, wait_a_moment};
use pinion_view::Workspace;
use std::time::Instant;

/// The part of a [`Record`] that needs the job's view or its pipeline, which the store lacks.
pub trait StoredJob {
    /// The job's view on disk. A job that has changed nothing keeps none.
    fn workspace(&self, gate: &Gate) -> Result<Option<Workspace>, Error>;

    fn has_view(&self) -> bool;

    /// What the job changed, with the scratch that `selection` accepts.
    fn changes(&self, selection: &Selection) -> Result<Changes, Error>;

    fn is_applied(&self) -> bool;

    fn is_running(&self) -> bool;

    /// Adds a command to the frozen plan, on a person's word. The caller logs it first.
    fn approve(&mut self, command: ShellCommand) -> Result<(), Error>;

    /// [`Record::amend`], which a job that runs takes in at once. The caller logs it first.
    fn amend_live(&mut self, change: impl FnOnce(&mut String, &mut Approved)) -> Result<(), Error>;

    /// Ends the job's processes, waits until they are gone, and keeps others from starting.
    /// `why` goes to the log and to the clients.
    fn stop(&self, why: &str) -> Result<JobLock, Error>;

    /// To be called under the job's lock, before anything writes to its view. Until
    /// [`sync`](Self::sync), a power cut leaves what is written suspect.
    fn mark_unsynced(&self) -> Result<(), Error>;

    /// Makes what the job wrote survive a power cut. It needs the lock, with the job's cells gone.
    fn sync(&self) -> Result<(), Error>;

    /// Removes all of the job, its log too.
    fn discard(self) -> Result<(), Error>;
}

impl StoredJob for Record {
    fn workspace(&self, gate: &Gate) -> Result<Option<Workspace>, Error> {
        self.has_view().then(|| Workspace::open(gate, self.dir())).transpose()
    }

    fn has_view(&self) -> bool {
        Workspace::exists(self.dir())
    }

    fn changes(&self, selection: &Selection) -> Result<Changes, Error> {
        let gate = self.gate()?;
        Ok(match self.workspace(&gate)? {
            Some(view) => Changes::compute_with(&gate, &view, &self.detector()?, selection)?,
            None => Changes::none(&gate, self.dir())?,
        })
    }

    fn is_applied(&self) -> bool {
        pinion_changes::is_applied(self.dir())
    }

    fn is_running(&self) -> bool {
        control::connect(self.dir()).is_ok()
    }

    fn approve(&mut self, command: ShellCommand) -> Result<(), Error> {
        self.amend_live(|_, approved| approved.commands.push(command))
    }

    fn amend_live(&mut self, change: impl FnOnce(&mut String, &mut Approved)) -> Result<(), Error> {
        self.amend(change)?;
        control::tell(self.dir(), &Request::Reload);
        Ok(())
    }

    fn stop(&self, why: &str) -> Result<JobLock, Error> {
        let started = Instant::now();
        loop {
            if let Some(lock) = JobLock::try_take(self.dir())? {
                return Ok(lock);
            }
            control::tell(self.dir(), &Request::Stop(why.into()));
            wait_a_moment(self.name(), started)?;
        }
    }

    fn mark_unsynced(&self) -> Result<(), Error> {
        if pinion_changes::lost_unsynced_data(self.dir())? {
            self.sync()?;
        }
        pinion_changes::mark_unsynced(self.dir())
    }

    fn sync(&self) -> Result<(), Error> {
        match self.has_view() {
            true => pinion_changes::sync_job(&Workspace::open(&self.gate()?, self.dir())?),
            false => pinion_changes::unmark(self.dir()),
        }
    }

    fn discard(self) -> Result<(), Error> {
        let lock = self.stop("the job was discarded")?;
        let state = self.site().state.clone();
        self.remove(&lock).inspect(|()| pinion_view::remove_unused_bases(&state))
    }
}
