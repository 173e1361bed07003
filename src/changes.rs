//! What `diff`, `apply` and `undo` share: showing changes, settling them, and progress.

pub mod progress;
pub mod settle;
pub mod show;

use crate::failure::{Failure, NO, Outcome, YES};
use crate::print;
use crate::project::Project;
use pinion_changes::{Change, Changes, Class, Selection};
use pinion_job::Record;
use pinion_job::log::Log;
use serde_json::json;
use settle::SettleArgs;

/// Reads a job's changes and the person's flags. Scratch is read only if it is accepted.
pub fn read(
    project: &Project,
    job: &Record,
    flags: &SettleArgs,
) -> Result<(Changes, Selection), Failure> {
    let changes = job.changes(&Selection::default())?;
    let selection = flags.selection(project, &changes.all().collect::<Vec<_>>())?;
    let wanted =
        |change: &Change| change.class == Class::Scratch && selection.accepts_any_of(&change.path);
    let changes = if changes.all().any(wanted) { job.changes(&selection)? } else { changes };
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

/// Logs how an apply or undo ended, as `event` if it went through, and gives its exit code.
pub fn conclude(log: &Log, event: &str, result: Result<(), pinion_changes::Error>) -> Outcome {
    let logged = match &result {
        Ok(()) => log.append(event, json!({})),
        Err(error) => log.append(&format!("not-{event}"), json!({ "message": error.to_string() })),
    };
    if let (Ok(()), Err(error)) = (&result, logged) {
        print::warning(&format!("the job is {event}, but the log does not say so: {error}"));
    }
    result.map_or_else(refused, |()| Ok(YES))
}
