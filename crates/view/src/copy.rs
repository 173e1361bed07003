//! The view as a plain copy, for where an overlay cannot work.

use crate::error::Step;
use crate::mirror::{Mirror, copy_attributes, copy_leaf};
use crate::record::{Entries, Record, Stamp};
use pinion_error::{Context, Error};
use pinion_fs::{is_folder, is_gone, names, status};
use pinion_gate::ProjectPath;
use rustix::fd::AsFd;
use rustix::fs::{CWD, Mode};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Copies all but the `left_out` paths, which are sorted. The folders in `replaced` are copied from
/// elsewhere. Gives the copies' entries, sorted.
pub fn copy_tree(
    mirror: Mirror,
    left_out: &[ProjectPath],
    replaced: &[(ProjectPath, PathBuf)],
) -> Result<Entries, Error> {
    let root = rustix::fs::stat(mirror.from).context(Step("read", mirror.from))?;
    rustix::fs::mkdir(mirror.to, Mode::RWXU).context(Step("create", mirror.to))?;
    let (mut entries, mut done) = (Vec::new(), Vec::new());
    let mut waiting = vec![(ProjectPath::root(), mirror.from.to_owned(), root)];
    while let Some((folder, source, stat)) = waiting.pop() {
        let mut fill = || {
            let from = match File::open(&source) {
                Err(e) if is_gone(&e) || e.kind() == ErrorKind::PermissionDenied => return Ok(()),
                opened => opened?,
            };
            let to = File::open(mirror.to.join(folder.as_path()))?;
            for name in names(&from)? {
                let shown = |path: &ProjectPath| left_out.binary_search(path).is_err();
                let Some(path) = folder.join(&name.bytes).filter(shown) else { continue };
                let Some(stat) = status(&from, &name.bytes[..])? else { continue };
                let original = source.join(OsStr::from_bytes(&name.bytes));
                if is_folder(&stat) {
                    rustix::fs::mkdirat(&to, &name.bytes[..], Mode::RWXU)?;
                    let other = replaced.iter().find(|(folder, _)| *folder == path);
                    waiting.push((path, other.map_or(original, |other| other.1.clone()), stat));
                } else if let Some(copy) =
                    copy_leaf((CWD, &original), &stat, to.as_fd(), &name.bytes)?
                {
                    entries.push((path, Record::plain(Stamp::of(&copy))));
                }
            }
            io::Result::Ok(())
        };
        fill().context(Step("copy", &source))?;
        done.push((folder, stat));
    }
    // Deepest first, since a folder's own mode may forbid work below it.
    for (folder, stat) in done.into_iter().rev() {
        let copy = mirror.to.join(folder.as_path());
        File::open(&copy)
            .and_then(|open| copy_attributes(open, &stat))
            .context(Step("finish", &copy))?;
        if let Some(stat) = status(CWD, &copy).ok().flatten() {
            entries.push((folder, Record::plain(Stamp::of(&stat))));
        }
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}
