//! The project as it would be with a job's changes.

use pinion_changes::{Class, Content, Selection};
use pinion_error::Error;
use pinion_job::StoredJob;
use pinion_review::{MAX_FILE_BYTES, Tree, is_within};
use pinion_store::Record;

/// Lays the job's changes at or below `scope` over `tree`.
pub fn overlay(record: &Record, scope: &str, tree: &mut Tree) -> Result<(), Error> {
    let changes = record.changes(&Selection::default())?;
    for change in changes.entries() {
        let path = Tree::spell(change.path.as_bytes());
        if !is_within(&path, scope) || !Tree::takes(&path) || change.class == Class::Scratch {
            continue;
        }
        match changes.content(change, MAX_FILE_BYTES)? {
            Content::Bytes(bytes) => tree.insert(&path, bytes),
            Content::Nothing => tree.remove_file(&path),
            Content::Withheld(reason) if Tree::is_named_as_source(&path) => {
                tree.refuse(&path, reason)
            }
            Content::Withheld(reason) => tree.skip_file(&path, reason),
        }
    }
    Ok(())
}
