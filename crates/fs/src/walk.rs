//! Reading trees that a job wrote: no link is followed, nothing but folders is opened, and neither
//! depth nor missing permissions stop it.

use crate::entry::{FOLDER, Name, TO_READ, TO_WRITE, is_folder, is_gone, names, status, unlock};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, CWD, Mode, Stat};
use rustix::io::Errno;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub trait Visitor {
    const NEEDS: u32 = TO_READ;

    /// Sees one entry, and says whether to go into it if it is a folder.
    fn entry(&mut self, folder: BorrowedFd, name: &[u8], stat: &Stat) -> io::Result<bool>;

    fn entered(&mut self, _folder: BorrowedFd, _name: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn left(&mut self, _parent: BorrowedFd, _name: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

struct Level {
    name: Vec<u8>,
    stat: Stat,
    lent: bool,
    waiting: Vec<Name>,
}

/// Visits all below `root` with one open folder at a time, climbing back through `..`.
pub fn walk<V: Visitor>(root: &Path, visitor: &mut V) -> io::Result<()> {
    let (mut here, stat, lent) = unlock(CWD, root.as_os_str().as_bytes(), V::NEEDS)?;
    let mut levels = vec![Level { name: Vec::new(), stat, lent, waiting: names(&here)? }];
    // After a failure the walk only climbs, to put the modes back.
    let mut outcome = Ok(());
    while let Some(mut level) = levels.pop() {
        if let Some(name) = level.waiting.pop().filter(|_| outcome.is_ok()) {
            levels.push(level);
            outcome = step(&mut here, name.bytes, visitor, &mut levels);
            continue;
        }
        let parent = levels.last().map(|above| climb(&here, &above.stat)).transpose()?;
        if level.lent {
            fs::fchmod(&here, Mode::from_raw_mode(level.stat.st_mode))?;
        }
        if let Some(parent) = parent {
            here = parent;
            outcome = outcome.and_then(|()| visitor.left(here.as_fd(), &level.name));
        }
    }
    outcome
}

fn step<V: Visitor>(
    here: &mut OwnedFd,
    name: Vec<u8>,
    visitor: &mut V,
    levels: &mut Vec<Level>,
) -> io::Result<()> {
    let Some(stat) = status(&*here, &name[..])? else { return Ok(()) };
    if !(visitor.entry(here.as_fd(), &name, &stat)? && is_folder(&stat)) {
        return Ok(());
    }
    let (folder, stat, lent) = match unlock(&*here, &name, V::NEEDS) {
        Err(error) if is_gone(&error) => return Ok(()),
        opened => opened?,
    };
    let waiting = names(&folder)?;
    *here = folder;
    let entered = visitor.entered(here.as_fd(), &name);
    levels.push(Level { name, stat, lent, waiting });
    entered
}

fn climb(folder: &OwnedFd, expected: &Stat) -> io::Result<OwnedFd> {
    let parent = fs::openat(folder, "..", FOLDER, Mode::empty())?;
    let found = fs::fstat(&parent)?;
    if (found.st_dev, found.st_ino) != (expected.st_dev, expected.st_ino) {
        return Err(io::Error::new(io::ErrorKind::Interrupted, "a folder moved while it was read"));
    }
    Ok(parent)
}

/// Shows `see` each entry below `root`, with its path from there. It says whether to go into a
/// folder.
pub fn walk_paths(
    root: &Path,
    see: impl FnMut(&Path, &Stat) -> io::Result<bool>,
) -> io::Result<()> {
    walk(root, &mut Paths::<_, TO_READ> { folder: PathBuf::new(), see })
}

/// Like [`walk_paths`], for a tree of the person's: no mode is changed, so going into a folder
/// that cannot be read is an error.
pub fn walk_read_only(
    root: &Path,
    see: impl FnMut(&Path, &Stat) -> io::Result<bool>,
) -> io::Result<()> {
    walk(&root.canonicalize()?, &mut Paths::<_, 0> { folder: PathBuf::new(), see })
}

struct Paths<F, const NEEDS: u32> {
    folder: PathBuf,
    see: F,
}

impl<F: FnMut(&Path, &Stat) -> io::Result<bool>, const NEEDS: u32> Visitor for Paths<F, NEEDS> {
    const NEEDS: u32 = NEEDS;

    fn entry(&mut self, _: BorrowedFd, name: &[u8], stat: &Stat) -> io::Result<bool> {
        (self.see)(&self.folder.join(OsStr::from_bytes(name)), stat)
    }

    fn entered(&mut self, _: BorrowedFd, name: &[u8]) -> io::Result<()> {
        self.folder.push(OsStr::from_bytes(name));
        Ok(())
    }

    fn left(&mut self, _: BorrowedFd, _: &[u8]) -> io::Result<()> {
        self.folder.pop();
        Ok(())
    }
}

/// Removes `path` and all below it. It is no error if there is nothing there.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    remove_tree_while(path, &|| true)
}

/// Like [`remove_tree`], but fails part of the way as soon as `go_on` says no.
pub fn remove_tree_while(path: &Path, go_on: &dyn Fn() -> bool) -> io::Result<()> {
    const MAX_TRIES: usize = 100;
    // A folder vanishes under the walk when another thread or process is removing it too.
    let met_another = |outcome: &io::Result<()>| outcome.as_ref().is_err_and(is_gone);
    let tries = std::iter::repeat_with(|| try_to_remove(path, go_on));
    tries.take(MAX_TRIES).find(|it| !met_another(it)).unwrap_or_else(|| try_to_remove(path, go_on))
}

fn try_to_remove(path: &Path, go_on: &dyn Fn() -> bool) -> io::Result<()> {
    struct Remove<'a>(&'a dyn Fn() -> bool);
    impl Visitor for Remove<'_> {
        const NEEDS: u32 = TO_WRITE;

        fn entry(&mut self, folder: BorrowedFd, name: &[u8], stat: &Stat) -> io::Result<bool> {
            if !(self.0)() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let flags = if is_folder(stat) { AtFlags::REMOVEDIR } else { AtFlags::empty() };
            match fs::unlinkat(folder, name, flags) {
                Ok(()) | Err(Errno::NOENT) => Ok(false),
                Err(Errno::NOTEMPTY | Errno::EXIST) => Ok(true),
                Err(error) => Err(error.into()),
            }
        }

        fn left(&mut self, parent: BorrowedFd, name: &[u8]) -> io::Result<()> {
            Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
        }
    }
    match fs::rmdir(path) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(Errno::NOTDIR) => std::fs::remove_file(path),
        Err(Errno::NOTEMPTY | Errno::EXIST) => {
            walk(path, &mut Remove(go_on))?;
            std::fs::remove_dir(path)
        }
        Err(error) => Err(error.into()),
    }
}

/// The bytes that `path` and all below it take on disk, as far as they can be read.
pub fn disk_use(path: &Path) -> u64 {
    #[derive(Default)]
    struct Measure {
        bytes: u64,
        linked: HashSet<u64>,
    }
    impl Visitor for Measure {
        fn entry(&mut self, _: BorrowedFd, _: &[u8], stat: &Stat) -> io::Result<bool> {
            if stat.st_nlink < 2 || is_folder(stat) || self.linked.insert(stat.st_ino) {
                let blocks = i128::from(stat.st_blocks).try_into().unwrap_or(0u64);
                self.bytes = self.bytes.saturating_add(blocks.saturating_mul(512));
            }
            Ok(true)
        }
    }
    let mut measure = Measure::default();
    if let Ok(Some(stat)) = status(CWD, path) {
        // A running job may move things meanwhile; what was counted until then still stands.
        let _ = measure.entry(CWD, b"", &stat).and_then(|_| walk(path, &mut measure));
    }
    measure.bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_is_removed_while_another_thread_removes_a_part_of_it() {
        for _ in 0..20 {
            let top = tempfile::tempdir().unwrap().keep();
            for number in 0..30 {
                std::fs::create_dir_all(top.join(format!("part/{number}/a/b"))).unwrap();
            }
            std::thread::scope(|scope| {
                scope.spawn(|| remove_tree(&top.join("part")));
                remove_tree(&top).unwrap();
            });
            assert!(!top.exists());
        }
    }
}
