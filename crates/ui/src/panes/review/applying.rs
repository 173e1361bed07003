//! The question before an apply.

use super::file::File;
use super::reading::Reading;
use crate::action::{Action, ApplyMode, ReviewAction};
use crate::dialog::{Dialog, Hint};
use crate::draw::style::{ALERT, BAD, PLAIN};
use pinion_changes::{Class, Route};
use pinion_gate::text::{escape_bytes, plural};
use pinion_git::Repo;
use pinion_job::StoredJob;
use pinion_job::overview::project_name;
use std::path::Path;

/// `way` is the only one to offer, if it is set.
pub fn dialog(reading: &Reading, way: Option<&ApplyMode>) -> Dialog {
    let job = &reading.facts.record;
    let number = |wanted: fn(&File) -> bool| {
        reading.files.iter().filter(|it| !it.is_only_in_commits && wanted(it)).count()
    };
    let some = |number: usize, words: &str| match number {
        0 => String::new(),
        _ => format!("{}{words}", plural(number, "file")),
    };
    let in_part = number(File::lands_in_part);
    let lands = plural(number(|it| it.lands() == Some(true)), "file");
    let lands = if in_part == 0 { lands } else { format!("{lands}, {in_part} of them in part") };
    let skipped = some(number(|it| it.lands() == Some(false) && it.class != Class::Scratch), "");
    let replaced = some(number(File::replaces_yours), " that you have edited too");
    let later = match reading.calls_since() {
        0 => String::new(),
        calls => format!(
            "{} came after this reading. Nothing of theirs lands.",
            plural(calls as usize, "call")
        ),
    };
    let state = if job.is_running() {
        "The job is running. Unless you keep it open, it is stopped."
    } else {
        ""
    };
    let (project, has_commits) = (project_name(job), reading.changes.has_commits());
    let split = reading.split_in_commit();
    let commits = match split {
        Some(file) => format!(
            "{} is in a commit, which lands whole. To land the commits or make a branch, take or \
             skip the whole file.",
            file.label
        ),
        None if has_commits => {
            "The job has commits, which land only as commits or on a branch.".to_owned()
        }
        None => String::new(),
    };
    let own = || checked_out(&job.site().root);
    let onto = match way {
        _ if split.is_some() => None,
        Some(ApplyMode::Commits(Route::Branch(name))) => Some(format!("{name}, which is new")),
        Some(ApplyMode::Commits(Route::Commits)) => own(),
        None if has_commits => own().map(|name| format!("{name}, if you land them as commits")),
        _ => None,
    };

    let dialog = Dialog::new(format!("Apply job {}?", job.name()), move |page| {
        page.field("Project", &project, PLAIN);
        page.field("Lands", &lands, PLAIN);
        page.field("Skipped", &skipped, PLAIN);
        page.field("Replaces", &replaced, BAD);
        page.field("Later", &later, ALERT);
        page.field("Running", state, PLAIN);
        page.field("Commits", &commits, PLAIN);
        page.field("Onto", onto.as_deref().unwrap_or_default(), PLAIN);
    });
    let apply = |way| Action::OnReview(ReviewAction::Apply(way));
    match way {
        Some(ApplyMode::Commits(_)) if split.is_some() => return dialog,
        Some(way) => return dialog.offering(("y", hint(way).1), apply(way.clone())),
        None => {}
    }
    let ways = [ApplyMode::Close, ApplyMode::Keep]
        .into_iter()
        .chain((has_commits && split.is_none()).then_some(ApplyMode::Commits(Route::Commits)));
    let dialog = ways.fold(dialog, |dialog, way| dialog.offering(hint(&way), apply(way)));
    if split.is_some() {
        return dialog;
    }
    let branch = Dialog::saying(
        "Which branch?",
        "It gets the job's commits, and one for the rest. No file changes.",
    );
    let branch = branch.asking_name(move |name| apply(ApplyMode::Commits(Route::Branch(name))));
    dialog.offering(("b", "branch"), branch)
}

/// What the person is on now, which need not be what the job began on.
fn checked_out(root: &Path) -> Option<String> {
    Some(match Repo::around(root)?.position().ok()?.branch {
        Some(name) => escape_bytes(name.strip_prefix(b"refs/heads/").unwrap_or(&name)),
        None => "your detached HEAD".into(),
    })
}

fn hint(way: &ApplyMode) -> Hint {
    match way {
        ApplyMode::Close => ("y", "apply"),
        ApplyMode::Keep => ("o", "apply, keep open"),
        ApplyMode::Commits(Route::Commits) => ("c", "as commits"),
        ApplyMode::Commits(Route::Branch(_)) => ("b", "make the branch"),
    }
}
