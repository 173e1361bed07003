//! Tells the person which processes write to a file that a rewind or sync has replaced.
//!
//! Writing in place would be worse: the process keeps its offset and its cached pages, and would
//! damage the new content.

use pinion_gate::text::escape_bytes;
use pinion_sandbox::UnlinkedFile;
use pinion_view::Workspace;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;

/// One line for each process.
pub(super) fn notes<'a>(
    view: &Workspace,
    files: impl Iterator<Item = &'a UnlinkedFile>,
) -> Vec<String> {
    let trees = view.trees();
    // A cell without mounts of its own has the copy where it is stored.
    let tops = trees.iter().take(1).flat_map(|tree| [tree.written(), tree.at.as_path()]);
    let tops: Vec<_> = tops.map(|top| top.canonicalize().unwrap_or_else(|_| top.into())).collect();
    let mut paths = BTreeMap::<&str, BTreeSet<String>>::new();
    for file in files {
        let inside = tops.iter().find_map(|top| file.path.strip_prefix(top).ok());
        let path = escape_bytes(inside.unwrap_or(file.path.as_path()).as_os_str().as_bytes());
        paths.entry(file.process.as_str()).or_default().insert(path);
    }
    let note = |(process, paths): (&str, BTreeSet<String>)| {
        format!(
            "Restart {process} in the job: it still has the old {} open, and what it writes \
             there is lost.",
            Vec::from_iter(paths).join(", ")
        )
    };
    paths.into_iter().map(note).collect()
}
