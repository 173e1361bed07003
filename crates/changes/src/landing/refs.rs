//! The refs of a landing. Their locks are taken before any file moves, and they move once the
//! journal has committed, so there is never a ref to roll back.

use super::journal::{Direction, Journal, Phase};
use crate::progress::{Stage, Watcher, tell};
use pinion_error::Error;

pub(super) fn prepare(journal: &Journal, watcher: Watcher) -> Result<(), Error> {
    let mut watcher = || tell(watcher, Stage::Journalling, 0, 1);
    journal.refs.iter().try_for_each(|step| step.prepare(&journal.holding, &mut watcher))
}

pub(super) fn end(journal: &Journal, phase: Phase, watcher: Watcher) -> Result<(), Error> {
    let mut watcher = || tell(watcher, Stage::Tidying, 0, 1);
    if phase != Phase::New {
        let mut steps = journal.refs.iter();
        return steps.try_for_each(|step| watcher().and_then(|()| step.release(&journal.holding)));
    }
    journal.refs.iter().try_for_each(|step| step.finish(&journal.holding, &mut watcher))?;
    journal.record().set_refs(if journal.direction == Direction::Apply {
        &journal.refs
    } else {
        &[]
    })
}
