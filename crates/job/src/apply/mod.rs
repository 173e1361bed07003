//! The sequence of an apply: hash, settle, verify, stop, log, land, log.

mod commits;
mod person;
mod shown;
mod undo;

pub use commits::{CommitsApply, StartGit, read_commits};
pub use person::{Outcome, Person, Report};
pub use shown::{ShownApply, read_to_show};
pub use undo::undo;

use crate::stored::StoredJob;
use pinion_changes::{Change, Changes, Class, Selection, Watcher};
use pinion_error::Error;
use pinion_store::log::Event;
use pinion_store::{JobLock, Record};

/// Why an apply stops a running job, as its log and its clients are told.
pub const STOP_MESSAGE: &str = "the job is being applied";
/// The digest stands for the rest.
const LOGGED_PATHS: usize = 200;
/// How often a running job is read, if it changes a file each time before that can be copied.
const READINGS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The digest that the changes must have.
    pub expect: Option<String>,
    /// Merges each conflict whose edits do not overlap, whatever the plan says.
    pub merge: bool,
    /// Leaves the job open, and running if it is.
    pub keep: bool,
}

/// The plan's `apply` verifiers. They run in cells, which this crate does not have.
pub trait Verifiers {
    /// A refusal means that one of them checked what would land, and said no. A job that runs
    /// holds its `lock` itself.
    fn check(
        &self,
        job: &Record,
        changes: &Changes,
        selection: &Selection,
        lock: Option<&JobLock>,
    ) -> Result<(), Error>;
}

/// Lands the job's changes in the project, all or none.
pub fn apply(
    job: &Record,
    options: &Options,
    person: &mut dyn Person,
    verifiers: &dyn Verifiers,
) -> Result<Report<Changes>, Error> {
    let lock = JobLock::try_take(job.dir())?;
    let (mut changes, mut selection, mut refused) =
        review(job, options, person, verifiers, lock.as_ref())?;
    // Only an apply that nothing has refused stops the job.
    let must_stop = refused.is_none() && lock.is_none() && !options.keep;
    let stopped = must_stop.then(|| job.stop(STOP_MESSAGE)).transpose()?;
    if let Some(lock) = &stopped {
        job.sync()?;
        if job.changes(&selection)?.digest() != changes.digest() {
            (changes, selection, refused) = review(job, options, person, verifiers, Some(lock))?;
        }
    }
    let outcome = match refused {
        Some(outcome) => outcome,
        None => land(job, &changes, &selection, options, person)?,
    };
    Ok(Report { changes, selection, outcome })
}

/// Reads, settles and verifies. The outcome, if there is one, says why nothing may land.
fn review(
    job: &Record,
    options: &Options,
    person: &mut dyn Person,
    verifiers: &dyn Verifiers,
    lock: Option<&JobLock>,
) -> Result<(Changes, Selection, Option<Outcome>), Error> {
    lock.map(|_| job.sync()).transpose()?;
    let (mut changes, mut selection) = read(job, person)?;
    for reading in (1..=READINGS).filter(|_| lock.is_none()) {
        if changes.snapshot(&selection)? || reading == READINGS {
            break;
        }
        (changes, selection) = read(job, person)?;
    }
    changes.merge(|_| options.merge);
    let outcome = if let Some(refusal) = objection(job, options, &changes) {
        Some(Outcome::Refused(refusal))
    } else if let Some(held) = settle(&mut changes, &mut selection, person)? {
        Some(Outcome::Held(held))
    } else {
        let fits = changes.check_room(&selection).map_err(Error::from);
        let checked = fits.and_then(|()| verifiers.check(job, &changes, &selection, lock));
        checked.err().map(Outcome::of_failure).transpose()?
    };
    Ok((changes, selection, outcome))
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
    changes: &mut Changes,
    selection: &mut Selection,
    person: &mut dyn Person,
) -> Result<Option<Vec<Change>>, Error> {
    // A skip can hold a link that was free, and a class a merged file, so there may be more rounds.
    loop {
        let held = changes.unsettled(selection)?;
        if held.is_empty() {
            return Ok(None);
        }
        if !person.can_ask() || !person.ask(&held, Some(changes), selection)? {
            return Ok(Some(held));
        }
        changes.merge(|path| selection.merges(path));
    }
}

fn land(
    job: &Record,
    changes: &Changes,
    selection: &Selection,
    options: &Options,
    person: &mut dyn Person,
) -> Result<Outcome, Error> {
    let paths = |wanted: &dyn Fn(&Change) -> bool| -> Vec<String> {
        let listed = changes.all().filter(|change| wanted(change));
        listed.take(LOGGED_PATHS).map(|change| change.path.to_string()).collect()
    };
    let accepted =
        paths(&|it| (it.held || it.class == Class::Scratch) && changes.lands(it, selection));
    let skipped = paths(&|it| selection.skips(&it.path));
    let merged = paths(&|it| it.merged_into.is_some() && changes.lands(it, selection));
    let in_part = paths(&|it| selection.hunks().contains_key(&it.path));
    let view = if options.keep { job.workspace(&job.gate()?)? } else { None };
    let (log, digest, keep) = (job.log()?, &changes.digest(), options.keep);
    log.append(&Event::Apply { digest, accepted, skipped, merged, in_part, keep })?;
    let state = &job.site().state;
    let watcher: Watcher = &mut |progress| {
        person.watch(progress);
        Ok(())
    };
    let landed = match &view {
        Some(view) => changes.apply_and_keep(selection, state, view, watcher),
        // A job without a view has nothing to land.
        None if keep => Ok(None),
        None => changes.apply(selection, state, watcher).map(|()| None),
    };
    let landed = landed.map(|failure| {
        let cause = "it landed, but the job's next edits to these files may be conflicts";
        failure.into_iter().for_each(|error| person.warn(error.within(cause)));
    });
    Outcome::logged(job, &log, landed, Event::Applied, |message| Event::NotApplied { message })
}
