//! Gives the job the person's saves to a file of `files.redact`, redacted.

use crate::error::Step;
use crate::mirror::{Mirror, clear};
use crate::notes::{Event, Update};
use crate::record::{Record, next_tick};
use crate::redacted::Redactor;
use crate::start::MASK;
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use std::path::Path;

/// The path is hidden already. A version of the job's own stays.
pub fn bring(
    view: &Workspace,
    top: &Path,
    update: &mut Update,
    path: &ProjectPath,
) -> Result<(), Error> {
    let redactor =
        Redactor { root: &view.root, files: &view.files, credentials: &view.credentials };
    let new = redactor.read(path);
    let old = view.redacted_copy(path).and_then(|(copy, _)| std::fs::read(copy).ok());
    let is_own = view.is_own(update.notes, path) && !view.has_redacted_copy(path);
    if is_own || old.as_ref() == new.as_ref().map(|new| &new.text) {
        return Ok(());
    }
    let mirror = Mirror { from: &view.root, to: top };
    let placed = match &new {
        Some(new) => new.write(mirror, path),
        None => mirror.in_parent(path, clear),
    };
    // The job has removed its folder, or has something in the way.
    if placed.is_err() {
        return Ok(());
    }
    update.add(path, Event::Restored(view.written_stamp(path).map(Record::plain)));
    next_tick();
    // The upper layer covers the mask's entry now, so that may change.
    match new {
        Some(new) => new.put_in_mask(&view.root, &view.job_dir, path),
        None => (Mirror { from: &view.root, to: &view.job_dir.join(MASK) }.whiteout(path))
            .context(Step("hide", path.as_path())),
    }
}
