//! The apply of changes that were read earlier, and shown to a person who chose among them.

use super::person::{Outcome, Person};
use super::{Options, READINGS, STOP_MESSAGE, Verifiers, land, objection};
use crate::stored::StoredJob;
use pinion_changes::{Changes, Selection};
use pinion_error::Error;
use pinion_store::{JobLock, Record};

/// The job's changes with copies of their content, so that the job can go on while they are shown.
pub fn read_to_show(job: &Record) -> Result<Changes, Error> {
    let (all, mut reading) = (Selection::default(), 1);
    loop {
        let mut changes = job.changes(&all)?;
        if changes.snapshot(&all)? || reading == READINGS {
            return Ok(changes);
        }
        reading += 1;
    }
}

pub struct ShownApply<'a> {
    pub job: &'a Record,
    pub selection: &'a Selection,
    pub options: &'a Options,
    pub verifiers: &'a dyn Verifiers,
}

impl ShownApply<'_> {
    /// Lands the selection out of `changes`, and nothing that the job has written since. After a
    /// refusal they can be chosen from again.
    pub fn run(&self, changes: &mut Changes, person: &mut dyn Person) -> Result<Outcome, Error> {
        let whole = changes.take_choices(self.selection)?;
        let outcome = self.check_and_land(changes, person).or_else(Outcome::of_failure);
        changes.put_back(whole);
        outcome
    }

    fn check_and_land(&self, changes: &Changes, person: &mut dyn Person) -> Result<Outcome, Error> {
        let Self { job, selection, options, verifiers } = *self;
        objection(job, options, changes).map_or(Ok(()), Err)?;
        let held = changes.unsettled(selection)?;
        if !held.is_empty() {
            return Ok(Outcome::Held(held));
        }
        changes.check_room(selection)?;
        // The person has had time to edit, and only an apply that nothing has refused stops the job.
        changes.check_project(selection)?;
        let mut lock = JobLock::try_take(job.dir())?;
        verifiers.check(job, changes, selection, lock.as_ref())?;
        if lock.is_none() && !options.keep {
            lock = Some(job.stop(STOP_MESSAGE)?);
        }
        lock.as_ref().map(|_| job.sync()).transpose()?;
        land(job, changes, selection, options, person)
    }
}
