//! What an apply or undo asks of a person, and what it tells them.

use pinion_changes::{Change, Changes, Progress, Selection};
use pinion_error::Error;
use pinion_store::Record;
use pinion_store::log::{Event, Log};

pub trait Person {
    /// The answers that were given in advance. One that names none of `changes` is an error.
    fn select(&self, changes: &[&Change]) -> Result<Selection, Error>;

    fn can_ask(&self) -> bool;

    /// Adds an answer about each of `held`, whose content is in `changes` if it can be shown.
    /// False if the person gives up.
    fn ask(
        &mut self,
        held: &[Change],
        changes: Option<&Changes>,
        selection: &mut Selection,
    ) -> Result<bool, Error>;

    fn watch(&mut self, progress: Progress);

    fn warn(&mut self, warning: Error);
}

pub struct Report<C> {
    pub changes: C,
    pub selection: Selection,
    pub outcome: Outcome,
}

pub enum Outcome {
    /// The project has changed, even if the log could not be made to say so.
    Done { unlogged: Option<Error> },
    /// Nothing has changed, as these were not settled.
    Held(Vec<Change>),
    /// Nothing has changed, as a check said no.
    Refused(Error),
}

impl Outcome {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done { .. })
    }

    /// A refusal is an answer. Any other error means that nobody could tell.
    pub(super) fn of_failure(error: Error) -> Result<Self, Error> {
        if error.is_refusal() { Ok(Self::Refused(error)) } else { Err(error) }
    }

    /// Logs how a landing ended.
    pub(super) fn logged(
        job: &Record,
        log: &Log,
        landed: Result<(), pinion_changes::Error>,
        done: Event<'static>,
        failed: fn(String) -> Event<'static>,
    ) -> Result<Self, Error> {
        let Err(error) = landed else {
            let logged = log.append(&done).and_then(|()| pinion_changes::sync_records(job.dir()));
            return Ok(Self::Done { unlogged: logged.err() });
        };
        // The landing's own error is the one to report.
        let _ = log.append(&failed(error.to_string()));
        Self::of_failure(error.into())
    }
}
