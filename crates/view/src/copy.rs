//! The view as a plain copy, for where an overlay cannot work.

use crate::error::{Context, Error};
use crate::place::{Mirror, copy_leaf, dress};
use crate::record::{Entries, Record, Stamp};
use pinion_fs::{is_folder, is_gone, names, status};
use pinion_gate::ProjectPath;
use rustix::fd::AsFd;
use rustix::fs::{CWD, Mode};
use std::fs::File;
use std::io::{self, ErrorKind};

/// Copies all but the `hidden` paths, which are sorted. Gives the copies' entries, sorted.
pub fn copy_tree(mirror: Mirror, hidden: &[ProjectPath]) -> Result<Entries, Error> {
    let root = rustix::fs::stat(mirror.from).doing("read", mirror.from)?;
    rustix::fs::mkdir(mirror.to, Mode::RWXU).doing("create", mirror.to)?;
    let (mut entries, mut done) = (Vec::new(), Vec::new());
    let mut waiting = vec![(ProjectPath::root(), root)];
    while let Some((folder, stat)) = waiting.pop() {
        let source = mirror.from.join(folder.as_path());
        let mut fill = || {
            let from = match File::open(&source) {
                Err(e) if is_gone(&e) || e.kind() == ErrorKind::PermissionDenied => return Ok(()),
                opened => opened?,
            };
            let to = File::open(mirror.to.join(folder.as_path()))?;
            for name in names(&from)? {
                let shown = |path: &ProjectPath| hidden.binary_search(path).is_err();
                let Some(path) = folder.join(&name.bytes).filter(shown) else { continue };
                let Some(stat) = status(&from, &name.bytes[..])? else { continue };
                let original = mirror.from.join(path.as_path());
                if is_folder(&stat) {
                    rustix::fs::mkdirat(&to, &name.bytes[..], Mode::RWXU)?;
                    waiting.push((path, stat));
                } else if let Some(copy) = copy_leaf(&original, &stat, to.as_fd(), &name.bytes)? {
                    entries.push((path, Record::plain(Stamp::of(&copy))));
                }
            }
            io::Result::Ok(())
        };
        fill().doing("copy", &source)?;
        done.push((folder, stat));
    }
    // Deepest first, since a folder's own mode may forbid work below it.
    for (folder, stat) in done.into_iter().rev() {
        let copy = mirror.to.join(folder.as_path());
        File::open(&copy).and_then(|open| dress(open, &stat)).doing("finish", &copy)?;
        if let Some(stat) = status(CWD, &copy).ok().flatten() {
            entries.push((folder, Record::plain(Stamp::of(&stat))));
        }
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}
