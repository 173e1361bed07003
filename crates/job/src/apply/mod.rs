//! The sequence of an apply: stop, hash, settle, verify, log, land, log.

mod person;
mod undo;

pub use person::{Outcome, Person, Report};
pub use undo::undo;

use crate::stored::StoredJob;
use pinion_changes::{Change, Changes, Class, Selection};
use pinion_error::Error;
use pinion_store::log::Event;
use pinion_store::{JobLock, Record};

/// The digest stands for the rest.
const LOGGED_PATHS: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The digest that the changes must have.
    pub expect: Option<String>,
}

/// The plan's `apply` verifiers. They run in cells, which this crate does not have.
pub trait Verifiers {
    /// A refusal means that one of them checked what would land, and said no.
    fn check(
        &self,
        job: &Record,
        changes: &Changes,
        selection: &Selection,
        lock: &JobLock,
    ) -> Result<(), Error>;
}

/// Lands the job's changes in the project, all or none.
pub fn apply(
    job: &Record,
    options: &Options,
    person: &mut dyn Person,
    verifiers: &dyn Verifiers,
) -> Result<Report<Changes>, Error> {
    // What is certain to be refused leaves a running job alone.
    if job.is_running() {
        let (changes, selection) = read(job, person)?;
        let held = if person.can_ask() { Vec::new() } else { changes.unsettled(&selection)? };
        let held = (!held.is_empty()).then_some(Outcome::Held(held));
        if let Some(outcome) = objection(job, options, &changes).map(Outcome::Refused).or(held) {
            return Ok(Report { changes, selection, outcome });
        }
    }

    let lock = job.stop("the job is being applied")?;
    job.sync()?;
    let (changes, mut selection) = read(job, person)?;
    let outcome = if let Some(refusal) = objection(job, options, &changes) {
        Outcome::Refused(refusal)
    } else if let Some(held) = settle(&changes, &mut selection, person)? {
        Outcome::Held(held)
    } else if let Err(error) = verifiers.check(job, &changes, &selection, &lock) {
        Outcome::of_failure(error)?
    } else {
        land(job, &changes, &selection, person)?
    };
    Ok(Report { changes, selection, outcome })
}

/// A job's changes, with the answers that were given in advance. Scratch is read only if they
/// accept it.
pub fn read(job: &Record, person: &dyn Person) -> Result<(Changes, Selection), Error> {
    let changes = job.changes(&Selection::default())?;
    let selection = person.select(&changes.all().collect::<Vec<_>>())?;
    if changes.lacks_accepted_scratch(&selection) {
        return Ok((job.changes(&selection)?, selection));
    }
    Ok((changes, selection))
}

/// What no answer about a single change can settle.
fn objection(job: &Record, options: &Options, changes: &Changes) -> Option<Error> {
    if job.is_applied() {
        return Some(pinion_changes::Error::Applied.into());
    }
    let digest = changes.digest();
    options.expect.as_ref().filter(|expected| !expected.trim().eq_ignore_ascii_case(&digest))?;
    let cause = format!("the changes are not the expected ones: their digest is {digest}");
    let help = "review them again with `pinion diff`, giving it any ignored path that you accept";
    Some(Error::refusal(cause).with_help(help))
}

/// Gives the changes that stay held, if any do.
fn settle(
    changes: &Changes,
    selection: &mut Selection,
    person: &mut dyn Person,
) -> Result<Option<Vec<Change>>, Error> {
    // A skip can hold a link that was free, so there may be a second round.
    loop {
        let held = changes.unsettled(selection)?;
        if held.is_empty() {
            return Ok(None);
        }
        if !person.can_ask() || !person.ask(&held, Some(changes), selection)? {
            return Ok(Some(held));
        }
    }
}

fn land(
    job: &Record,
    changes: &Changes,
    selection: &Selection,
    person: &mut dyn Person,
) -> Result<Outcome, Error> {
    let paths = |wanted: &dyn Fn(&Change) -> bool| -> Vec<String> {
        let listed = changes.all().filter(|change| wanted(change));
        listed.take(LOGGED_PATHS).map(|change| change.path.to_string()).collect()
    };
    let accepted =
        paths(&|it| (it.held || it.class == Class::Scratch) && changes.lands(it, selection));
    let skipped = paths(&|it| selection.skips(&it.path));
    let log = job.log()?;
    log.append(&Event::Apply { digest: &changes.digest(), accepted, skipped })?;
    let landed = changes.apply(selection, &job.site().state, &mut |progress| {
        person.watch(progress);
        Ok(())
    });
    Outcome::logged(job, &log, landed, Event::Applied, |message| Event::NotApplied { message })
}
