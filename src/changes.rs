//! What `diff`, `apply` and `undo` share: showing changes, settling them, and progress.

pub mod progress;
pub mod settle;
pub mod show;

use crate::failure::{Failure, NO, Outcome, YES};
use crate::print;
use crate::project::Project;
use pinion_changes::{Changes, Class, Selection};
use pinion_job::StoredJob;
use pinion_store::Record;
use pinion_store::log::Event;
use pinion_store::log::Log;
use settle::SettleArgs;

/// Reads a job's changes and the person's flags. Scratch is read only if it is accepted.
pub fn read(
    project: &Project,
    job: &Record,
    flags: &SettleArgs,
) -> Result<(Changes, Selection), Failure> {
    let changes = job.changes(&Selection::default())?;
    let selection = flags.selection(project, &changes.all().collect::<Vec<_>>())?;
    let changes = if changes.lacks_accepted_scratch(&selection) { job.changes(&selection)? } else { changes };
    Ok((changes, selection))
}

/// Whether there is more than scratch.
pub fn any_real(changes: &Changes) -> bool {
    changes.all().any(|change| change.class != Class::Scratch)
}

/// Whether `apply` has work to do with this job. In doubt it has.
pub fn awaits_apply(job: &Record) -> bool {
    job.has_view()
        && !job.is_applied()
        && job.changes(&Selection::default()).map_or(true, |it| any_real(&it))
}

pub fn mention_commits(job: &Record, changes: &Changes) {
    if changes.committed {
        print::note(format_args!(
            "The job's commits do not land. To keep them: `pinion diff --job {} --bundle FILE`.",
            job.name()
        ));
    }
}

/// A refusal is the answer "no". Any other error is a failure to tell.
pub fn refused(error: pinion_changes::Error) -> Outcome {
    if !error.is_refusal() {
        return Err(error.into());
    }
    print::error(&error.to_string());
    Ok(NO)
}

/// Logs how an apply or undo ended, and gives its exit code.
pub fn conclude(log: &Log, ending: Ending, result: Result<(), pinion_changes::Error>) -> Outcome {
    let logged = match &result {
        Ok(()) => log.append(&ending.done),
        Err(error) => log.append(&(ending.failed)(error.to_string())),
    };
    if let (Ok(()), Err(error)) = (&result, logged) {
        print::warning(&format!(
            "the job is {}, but the log does not say so: {error}",
            ending.word
        ));
    }
    result.map_or_else(refused, |()| Ok(YES))
}

/// The events that end an apply or an undo.
pub struct Ending {
    word: &'static str,
    done: Event<'static>,
    failed: fn(String) -> Event<'static>,
}

impl Ending {
    pub const APPLY: Self = Self {
        word: "applied",
        done: Event::Applied,
        failed: |message| Event::NotApplied { message },
    };
    pub const UNDO: Self = Self {
        word: "undone",
        done: Event::Undone,
        failed: |message| Event::NotUndone { message },
    };
}
