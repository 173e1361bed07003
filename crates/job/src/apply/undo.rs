//! The sequence of an undo: lock, compare, settle, log, land, log.

use super::person::{Outcome, Person, Report};
use crate::stored::StoredJob;
use pinion_changes::{Change, Selection, Undo};
use pinion_error::Error;

use pinion_store::log::Event;
use pinion_store::{JobLock, Record};

/// Takes the job's latest apply back, all or none. The report lists what was restored.
pub fn undo(job: &Record, person: &mut dyn Person) -> Result<Report<Vec<Change>>, Error> {
    pinion_changes::check_record(job.dir())?;
    if !pinion_changes::can_undo(job.dir()) {
        let outcome = Outcome::Refused(pinion_changes::Error::NotApplied.into());
        return Ok(Report { changes: Vec::new(), selection: Selection::default(), outcome });
    }
    // A job that its apply left open may be running, and is left so.
    let (_lock, view) = match job.is_applied() {
        true => (Some(job.stop("the job is being undone")?), None),
        false => (JobLock::try_take(job.dir())?, job.workspace(&job.gate()?)?),
    };
    let undo = Undo::prepare(&job.site().root, job.dir())?.with_view(view);
    let mut selection = person.select(&undo.entries().iter().collect::<Vec<_>>())?;
    let held = undo.unsettled(&selection);
    // Nobody is asked to give up an edit for an undo that would then be refused.
    if !held.is_empty()
        && let Err(error) = undo.check_refs()
    {
        let outcome = Outcome::of_failure(error.into())?;
        return Ok(Report { changes: Vec::new(), selection, outcome });
    }
    let is_settled =
        held.is_empty() || person.can_ask() && person.ask(&held, None, &mut selection)?;
    if !is_settled {
        return Ok(Report { changes: Vec::new(), selection, outcome: Outcome::Held(held) });
    }

    let log = job.log()?;
    log.append(&Event::Undo)?;
    let landed = undo.run(&selection, &job.site().state, &mut |progress| {
        person.watch(progress);
        Ok(())
    });
    let outcome =
        Outcome::logged(job, &log, landed, Event::Undone, |message| Event::NotUndone { message })?;
    let restored =
        undo.entries().iter().filter(|it| outcome.is_done() && undo.restores(it, &selection));
    Ok(Report { changes: restored.cloned().collect(), selection, outcome })
}
