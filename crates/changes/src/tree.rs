//! A tree of files below an open folder. No link in it is followed.

use crate::error::{Doing, Error};
use crate::node::{self, Node, PERMISSIONS};
use pinion_gate::ProjectPath;
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const HANDLE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// What to do about a file whose mode keeps its own owner from reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locked {
    /// Leave it unread: looking must not touch the project's files.
    Leave,
    /// Give it the read bit for as long as it takes to open it.
    Open,
}

pub(crate) type Folder = Arc<OwnedFd>;

pub(crate) struct Tree {
    root: Folder,
    locked: Locked,
    /// Paths come sorted, so the next one is mostly in the same folder.
    last: Mutex<Option<(ProjectPath, Option<Folder>)>>,
}

impl Tree {
    pub fn open(root: &Path, locked: Locked) -> Result<Self, Error> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self::below(fs::open(root, flags, Mode::empty()).doing_at("open", root)?, locked))
    }

    pub fn below(root: OwnedFd, locked: Locked) -> Self {
        Self { root: Arc::new(root), locked, last: Mutex::default() }
    }

    /// `None` unless every part of `path` is a real folder.
    pub fn folder(&self, path: &ProjectPath) -> Result<Option<Folder>, Error> {
        let mut last = self.last();
        let (mut folder, known) = match &*last {
            Some((known, folder)) if path.starts_with(known) => {
                (folder.clone(), known.parts().count())
            }
            _ => (Some(self.root.clone()), 0),
        };
        for name in path.parts().skip(known) {
            let Some(above) = folder else { break };
            let open = || fs::openat(&above, name, HANDLE | OFlags::DIRECTORY, Mode::empty());
            folder = found(lending(above.as_fd(), 0o100, open)).doing("open", path)?.map(Arc::new);
        }
        *last = Some((path.clone(), folder.clone()));
        Ok(folder)
    }

    pub fn parent(&self, path: &ProjectPath) -> Result<Option<Folder>, Error> {
        self.folder(&path.parent().unwrap_or_default())
    }

    /// To be called once a folder has been made, moved or removed.
    pub fn forget(&self) {
        *self.last() = None;
    }

    fn last(&self) -> MutexGuard<'_, Option<(ProjectPath, Option<Folder>)>> {
        self.last.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn stat(&self, path: &ProjectPath) -> Result<Option<Stat>, Error> {
        if path.is_root() {
            return fs::fstat(&self.root).map(Some).doing("read", path);
        }
        let Some(folder) = self.parent(path)? else { return Ok(None) };
        let stat = || fs::statat(&folder, path.name(), AtFlags::SYMLINK_NOFOLLOW);
        found(lending(folder.as_fd(), 0o100, stat)).doing("read", path)
    }

    /// What stands at `path`, without a file's hash. An overlay's whiteout is nothing.
    pub fn glance(&self, path: &ProjectPath) -> Result<Option<Node>, Error> {
        let Some(stat) = self.stat(path)? else { return Ok(None) };
        let mode = stat.st_mode & PERMISSIONS;
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => {
                Some(Node::File { mode, size: stat.st_size.unsigned_abs(), hash: None })
            }
            FileType::Directory => Some(Node::Folder { mode }),
            FileType::Symlink => {
                let Some(folder) = self.parent(path)? else { return Ok(None) };
                let read = || fs::readlinkat(&folder, path.name(), Vec::new());
                let target = found(lending(folder.as_fd(), 0o100, read)).doing("read", path)?;
                target.map(|target| Node::Link { target: target.into_bytes() })
            }
            FileType::CharacterDevice if stat.st_rdev == 0 => None,
            _ => Some(Node::Special),
        })
    }

    pub fn node(&self, path: &ProjectPath) -> Result<Option<Node>, Error> {
        let mut node = self.glance(path)?;
        if let Some(Node::File { size, hash, .. }) = &mut node
            && let Some(file) = self.file(path)?
        {
            *hash = Some(node::stream(&file, *size, |_| Ok(())).doing("read", path)?);
        }
        Ok(node)
    }

    /// Opens a regular file. `None` if there is none, or if it is locked and to be left so.
    pub fn file(&self, path: &ProjectPath) -> Result<Option<File>, Error> {
        let Some(folder) = self.parent(path)? else { return Ok(None) };
        // Without NONBLOCK, a FIFO swapped in would hold us for ever.
        let read = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let open = |flags| fs::openat(&folder, path.name(), flags, Mode::empty());
        let opened = match open(read | OFlags::NOFOLLOW) {
            Err(Errno::ACCESS) => {
                lending(folder.as_fd(), 0o100, || open(HANDLE)).and_then(|file| {
                    let reopen = || fs::open(by_handle(file.as_fd()), read, Mode::empty());
                    match self.locked {
                        _ if !is_regular(&file)? => Err(Errno::NOENT),
                        Locked::Open => lending(file.as_fd(), 0o400, reopen),
                        Locked::Leave => reopen(),
                    }
                })
            }
            opened => opened,
        };
        match found(opened) {
            Err(Errno::ACCESS) if self.locked == Locked::Leave => Ok(None),
            Ok(Some(file)) if !is_regular(&file).doing("read", path)? => Ok(None),
            opened => Ok(opened.doing("read", path)?.map(File::from)),
        }
    }

    /// The content of `path`, if it is still that of `node`.
    pub fn content(&self, path: &ProjectPath, node: &Node) -> Result<Option<Vec<u8>>, Error> {
        let Node::File { size, hash: Some(hash), .. } = node else { return Ok(None) };
        let Some(file) = self.file(path)? else { return Ok(None) };
        let mut content = Vec::new();
        let keep = |piece: &[u8]| std::io::Write::write_all(&mut content, piece);
        let found = node::stream(&file, *size, keep).doing("read", path)?;
        Ok((found == *hash).then_some(content))
    }

    /// What the folder holds; nothing if there is no such folder.
    pub fn children(&self, path: &ProjectPath) -> Result<Vec<ProjectPath>, Error> {
        let Some(folder) = self.folder(path)? else { return Ok(Vec::new()) };
        let mut children = Vec::new();
        for entry in readable(&folder).and_then(Dir::new).doing("list", path)? {
            children.extend(path.join(entry.doing("list", path)?.file_name().to_bytes()));
        }
        children.sort();
        Ok(children)
    }
}

/// Opens a folder's handle again, for listing or syncing.
pub(crate) fn readable(folder: &OwnedFd) -> Result<OwnedFd, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    lending(folder.as_fd(), 0o500, || fs::openat(folder, ".", flags, Mode::empty()))
}

/// `fchmod` refuses a handle, and going by name could meet a link.
pub(crate) fn set_mode(handle: BorrowedFd, mode: u32) -> Result<(), Errno> {
    fs::chmod(by_handle(handle), Mode::from_raw_mode(mode))
}

fn by_handle(handle: BorrowedFd) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}

fn is_regular(file: &OwnedFd) -> Result<bool, Errno> {
    Ok(FileType::from_raw_mode(fs::fstat(file)?.st_mode) == FileType::RegularFile)
}

/// If `attempt` is denied because the owner lacks `bits` on `handle`, lends them for a second try.
fn lending<T>(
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

fn found<T>(result: Result<T, Errno>) -> Result<Option<T>, Errno> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(None),
        result => result.map(Some),
    }
}
