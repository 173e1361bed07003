//! At the landlock level the private home is at another path, where tools would find neither their
//! toolchains nor their caches. It gets links to both. Landlock decides what a link can reach.

use std::collections::VecDeque;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// How much of a cache becomes folders of the job's own. The rest is linked whole.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 2000;
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// A home that no command has touched yet. What cannot be made is left out, as if the host lacked it.
pub(super) struct NewHome<'a>(pub &'a Path);

impl NewHome<'_> {
    /// Stands in for a writable copy: tools can take locks and add entries beside the host's.
    pub fn cache(&self, place: &Path, real: &Path, hidden: &[PathBuf]) {
        let Some(top) = self.folder(place) else { return };
        let mut entries_left = MAX_ENTRIES;
        let mut waiting = VecDeque::from([PathBuf::new()]);
        while let Some(folder) = waiting.pop_front() {
            let depth = folder.components().count();
            let entries = fs::read_dir(real.join(&folder)).into_iter().flatten().flatten();
            let entries: Vec<_> =
                entries.take(if depth == 0 { usize::MAX } else { entries_left + 1 }).collect();
            if depth > 0 {
                if entries.len() > entries_left || depth > MAX_DEPTH {
                    let _ = symlink(real.join(&folder), top.join(&folder));
                    continue;
                }
                if fs::create_dir(top.join(&folder)).is_err() {
                    continue;
                }
            }
            entries_left = entries_left.saturating_sub(entries.len());
            for entry in entries {
                let path = folder.join(entry.file_name());
                let (Ok(found), to) = (entry.metadata(), top.join(&path)) else { continue };
                if hidden.contains(&path) || to.symlink_metadata().is_ok() {
                } else if found.is_dir() {
                    waiting.push_back(path);
                } else if depth == 0 && found.is_file() && found.len() <= MAX_COPIED_BYTES {
                    let _ = fs::copy(entry.path(), to);
                } else {
                    let _ = symlink(entry.path(), to);
                }
            }
        }
    }

    /// Links `real` at `place`, or its entries if there is a folder already.
    pub fn link(&self, place: &Path, real: &Path) {
        if self.folder(place.parent().unwrap_or(place)).is_none() {
            return;
        }
        let to = self.0.join(place);
        if symlink(real, &to).is_err() && is_folder(&to) {
            for entry in fs::read_dir(real).into_iter().flatten().flatten() {
                self.link(&place.join(entry.file_name()), &entry.path());
            }
        }
    }

    /// `None` if a link is in the way: it leads to the host's own files.
    fn folder(&self, place: &Path) -> Option<PathBuf> {
        place.components().try_fold(self.0.to_owned(), |above, part| {
            let std::path::Component::Normal(name) = part else { return None };
            let folder = above.join(name);
            (fs::create_dir(&folder).is_ok() || is_folder(&folder)).then_some(folder)
        })
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}
