//! What `diff`, `apply` and `undo` share: showing changes, settling them, and progress.

pub mod commits;
pub mod compare;
pub mod escaping;
pub mod installs;
pub mod programs;
pub mod progress;
pub mod settle;
pub mod show;

pub use commits::{mention_commits, mention_left_behind};
pub use pinion_changes::rows;

use crate::exit::{NO, YES};
use crate::print;
use pinion_changes::{Changes, Class, Selection};
use pinion_job::StoredJob;
use pinion_job::apply::Outcome;
use pinion_store::Record;

/// Whether there is more than scratch.
pub fn any_real(changes: &Changes) -> bool {
    changes.all().any(|change| change.class != Class::Scratch)
}

/// Whether `apply` has work to do with this job. In doubt it has.
pub fn awaits_apply(job: &Record) -> bool {
    job.has_view()
        && !job.is_applied()
        && job.changes(&Selection::default()).map_or(true, |it| any_real(&it) || it.has_commits())
}

pub fn mention_interruption(job: &Record, changes: &Changes) {
    if changes.was_interrupted() {
        print::warning(format!(
            "job {} was running at a power cut or crash, so what it wrote then may be damaged, \
             ignored files and commits included",
            job.name()
        ));
    }
}

/// Says why `command` changed nothing, if so, and gives its exit code.
pub fn conclude(outcome: &Outcome, command: &str) -> u8 {
    match outcome {
        Outcome::Done { unlogged: None } => {}
        Outcome::Done { unlogged: Some(error) } => {
            print::warning(format!("the {command} is done, but the log does not say so: {error}"));
        }
        Outcome::Held(held) => settle::report(held),
        Outcome::Refused(error) => print::error(error),
    }
    if outcome.is_done() { YES } else { NO }
}
