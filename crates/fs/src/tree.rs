//! The entries below an open folder, reached one name at a time. No link is followed.

use crate::entry::{TO_READ, by_handle, names};
use crate::locked;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

const HANDLE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
const TO_SEARCH: u32 = 0o100;

/// What to do about a file whose mode keeps its own owner from reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// Treat it as missing, so that looking changes no file.
    Leave,
    /// Give it the read bit for as long as it takes to open it.
    Open,
}

/// An `O_PATH` descriptor of a folder.
pub type Handle = Arc<OwnedFd>;

/// Paths are relative to the root. One with `..` is an error.
pub struct Tree {
    root: Handle,
    unreadable: Unreadable,
    /// Paths come sorted, so the next one is mostly in the same folder.
    last: Mutex<Option<(PathBuf, Option<Handle>)>>,
}

impl Tree {
    pub fn open(root: &Path, unreadable: Unreadable) -> io::Result<Self> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self::below(fs::open(root, flags, Mode::empty())?, unreadable))
    }

    pub fn below(root: OwnedFd, unreadable: Unreadable) -> Self {
        Self { root: Arc::new(root), unreadable, last: Mutex::default() }
    }

    /// `None` unless every part of `path` is a real folder.
    pub fn folder(&self, path: &Path) -> io::Result<Option<Handle>> {
        let path = path.strip_prefix(".").unwrap_or(path);
        let mut last = locked(&self.last);
        let known =
            last.as_ref().and_then(|(at, it)| Some((it.clone(), path.strip_prefix(at).ok()?)));
        let (mut folder, rest) = known.unwrap_or((Some(self.root.clone()), path));
        for part in rest.components() {
            let Component::Normal(name) = part else { return Err(Errno::INVAL.into()) };
            let Some(above) = folder else { break };
            let open = || fs::openat(&above, name, HANDLE | OFlags::DIRECTORY, Mode::empty());
            folder = found(with_permission(above.as_fd(), TO_SEARCH, open))?.map(Arc::new);
        }
        *last = Some((path.into(), folder.clone()));
        Ok(folder)
    }

    /// To be called once a folder has been made, moved or removed.
    pub fn forget(&self) {
        *locked(&self.last) = None;
    }

    /// The entry's own status, or `None` if there is no such entry.
    pub fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        if path.components().all(|part| part == Component::CurDir) {
            return Ok(Some(fs::fstat(&self.root)?));
        }
        self.in_parent(path, |folder, name| fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW))
    }

    pub fn link_target(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        let target = self.in_parent(path, |folder, name| fs::readlinkat(folder, name, Vec::new()));
        Ok(target?.map(|target| target.into_bytes()))
    }

    /// Opens a regular file. `None` if there is none, or if it is unreadable and to be left so.
    pub fn file(&self, path: &Path) -> io::Result<Option<File>> {
        // Without NONBLOCK, a FIFO swapped in would hold us for ever.
        let read = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let opened = self.in_parent(path, |folder, name| {
            let open = |flags| fs::openat(folder, name, flags, Mode::empty());
            match open(read | OFlags::NOFOLLOW) {
                Err(Errno::ACCESS) if self.unreadable == Unreadable::Open => {
                    let file = regular(open(HANDLE)?)?;
                    let reopen = || fs::open(by_handle(&file), read, Mode::empty());
                    with_permission(file.as_fd(), 0o400, reopen)
                }
                opened => regular(opened?),
            }
        });
        match opened {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                if self.unreadable == Unreadable::Leave { Ok(None) } else { Err(error) }
            }
            opened => Ok(opened?.map(File::from)),
        }
    }

    /// The sorted names in a folder; none if there is no such folder.
    pub fn names(&self, path: &Path) -> io::Result<Vec<Vec<u8>>> {
        let Some(folder) = self.folder(path)? else { return Ok(Vec::new()) };
        let mut names: Vec<_> = names(reopen(&folder)?)?.into_iter().map(|it| it.bytes).collect();
        names.sort();
        Ok(names)
    }

    fn in_parent<T>(
        &self,
        path: &Path,
        attempt: impl Fn(BorrowedFd, &OsStr) -> Result<T, Errno>,
    ) -> io::Result<Option<T>> {
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Ok(None) };
        let Some(folder) = self.folder(parent)? else { return Ok(None) };
        found(with_permission(folder.as_fd(), TO_SEARCH, || attempt(folder.as_fd(), name)))
    }
}

/// Opens a folder's handle again, for listing or syncing.
pub fn reopen(folder: &OwnedFd) -> io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(with_permission(folder.as_fd(), TO_READ, || fs::openat(folder, ".", flags, Mode::empty()))?)
}

/// `fchmod` refuses a handle, and going by name could meet a link.
pub fn set_mode(handle: BorrowedFd, mode: u32) -> Result<(), Errno> {
    fs::chmod(by_handle(&handle), Mode::from_raw_mode(mode))
}

fn regular(file: OwnedFd) -> Result<OwnedFd, Errno> {
    let is_regular = FileType::from_raw_mode(fs::fstat(&file)?.st_mode).is_file();
    is_regular.then_some(file).ok_or(Errno::NOENT)
}

/// If `attempt` is denied because the owner lacks `bits` on `handle`, adds them for a second try.
fn with_permission<T>(
    handle: BorrowedFd,
    bits: u32,
    attempt: impl Fn() -> Result<T, Errno>,
) -> Result<T, Errno> {
    match attempt() {
        Err(Errno::ACCESS) => {}
        done => return done,
    }
    let mode = fs::fstat(handle)?.st_mode & 0o7777;
    if mode & bits == bits || set_mode(handle, mode | bits).is_err() {
        return Err(Errno::ACCESS);
    }
    let done = attempt();
    set_mode(handle, mode).and(done)
}

fn found<T>(result: Result<T, Errno>) -> io::Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        result => Ok(Some(result?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_through_a_link_or_out_of_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("root");
        std::fs::create_dir_all(root.join("folder")).unwrap();
        std::fs::write(root.join("folder/file"), "").unwrap();
        std::os::unix::fs::symlink("folder", root.join("link")).unwrap();
        let tree = Tree::open(&root, Unreadable::Leave).unwrap();

        assert!(tree.file("folder/file".as_ref()).unwrap().is_some());
        assert!(tree.file("link/file".as_ref()).unwrap().is_none());
        assert!(tree.file("folder/../../root/folder/file".as_ref()).is_err());
        assert!(tree.folder(&root).is_err());
        assert_eq!(tree.link_target("link".as_ref()).unwrap().unwrap(), b"folder");
        assert_eq!(tree.names(".".as_ref()).unwrap(), [&b"folder"[..], b"link"]);
    }
}
