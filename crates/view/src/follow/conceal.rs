//! Keeps out of a view what the person has added and the job is not to see.

use crate::error::Step;
use crate::mirror::{Mirror, clear, new_file};
use crate::notes::{Event, Update};
use crate::own::Found;
use crate::record::{flag, lineage};
use crate::start::MASK;
use crate::tree::Layout;
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_fs::{by_handle, is_folder, is_gone, remove_tree, status};
use pinion_gate::ProjectPath;
use pinion_gate::subtree::below;
use rustix::fd::BorrowedFd;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Whether an entry that the base lacks can show in the view, from the project below.
pub fn shows_through(view: &Workspace, path: &ProjectPath) -> bool {
    let nearest = lineage(path).skip(1).find_map(|folder| view.baseline.get(&folder));
    view.layout() == Layout::Overlay
        && nearest.is_none_or(|folder| folder.has(flag::SEE_THROUGH | flag::LIVE))
}

/// Hides a secret, unless the job has a file of its own there. Gives false if it was hidden before.
pub fn secret(
    view: &Workspace,
    top: Option<&Path>,
    update: &mut Update,
    path: &ProjectPath,
) -> Result<bool, Error> {
    let is_news = !view.is_masked(update.notes, path);
    let is_copy = view.layout() == Layout::Copy;
    // The mask alone would not reach a folder that a process of the job has open.
    if let Some(top) = top.filter(|_| is_news || is_copy)
        && !view.is_own(update.notes, path)
    {
        let is_below = matches!(view.found(path), Ok(Found::Below));
        let removed = Mirror { from: &view.root, to: top }.in_parent(path, |folder, name| {
            let path = by_handle(&folder).join(OsStr::from_bytes(name));
            if is_below { remove_tree(&path) } else { clear(folder, name) }
        });
        match removed {
            Ok(()) => update.add(path, Event::Written(None)),
            Err(error) if !is_copy || is_gone(&error) => {}
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            Err(error) => return Err(error).context(Step("hide", path.as_path())),
        }
    }
    if is_news && !is_copy {
        let mask = view.job_dir.join(MASK);
        match (Mirror { from: &view.root, to: &mask }).whiteout(path) {
            // The person has removed its folder since.
            Err(error) if is_gone(&error) => return Ok(false),
            hidden => hidden.context(Step("hide", path.as_path()))?,
        }
    }
    if is_news {
        update.add(path, Event::Hidden);
    }
    Ok(is_news)
}

/// Removes from the view those of `paths` that show although the base lacks them. One that stays is
/// a conflict if the job changes it.
pub fn new_names(view: &Workspace, top: &Path, update: &mut Update, paths: &[ProjectPath]) {
    let mut paths: Vec<_> = paths.iter().filter(|path| shows_through(view, path)).collect();
    paths.sort();
    for path in paths.into_iter().rev() {
        let is_new = view.version(update.notes, path).record.is_none();
        // Removing a folder's entries has put it in the upper layer.
        let is_emptied =
            |stat| is_folder(&stat) && below(&update.notes.written, path).next().is_some();
        let shows = || match view.found(path) {
            Ok(Found::Below) => true,
            Ok(Found::Entry(stat)) => is_emptied(stat),
            Ok(Found::Absent) | Err(_) => false,
        };
        if is_new
            && shows()
            && (Mirror { from: &view.root, to: top }).in_parent(path, white_out).is_ok()
        {
            update.add(path, Event::Written(None));
        }
    }
}

fn white_out(folder: BorrowedFd, name: &[u8]) -> io::Result<()> {
    // The kernel may remember the name as missing, and would find it once it has forgotten that.
    if status(folder, name)?.is_none() {
        new_file(folder, name)?;
    }
    clear(folder, name)
}
