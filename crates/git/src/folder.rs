//! Open git folders. In a job's, no link is followed and nothing but regular files is read.

use crate::cursor::damaged;
use pinion_error::{Context, Error};
use pinion_fs::{Name, is_gone};
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

const NO_LINKS: ResolveFlags = ResolveFlags::BENEATH.union(ResolveFlags::NO_SYMLINKS);

/// A repository's two folders, which are one except in a linked worktree.
pub struct Folders {
    /// Holds `HEAD` and the index.
    pub(crate) own: Folder,
    /// Holds the branches.
    pub(crate) common: Folder,
}

impl Folders {
    /// A job's folders, which the caller has opened.
    pub fn new(git_dir: OwnedFd, common_dir: OwnedFd) -> Self {
        let folder = |handle| Folder { handle, rules: NO_LINKS, below: None };
        Self { own: folder(git_dir), common: folder(common_dir) }
    }

    /// A job's folders, at these paths from `top`.
    pub fn in_view(top: impl AsFd, git_dir: &Path, common_dir: &Path) -> Result<Self, Error> {
        let open = |path| Folder::open(&top, &Path::new(".").join(path), NO_LINKS);
        let both = || Ok::<_, io::Error>(Self { own: open(git_dir)?, common: open(common_dir)? });
        both().context("open the job's git folder")
    }

    /// A job's folders as an overlay of two layers would show them. They are only to be read.
    pub fn in_layers(
        upper: impl AsFd,
        lower: impl AsFd,
        git_dir: &Path,
        common_dir: &Path,
    ) -> Result<Self, Error> {
        let open = |path| {
            let path = Path::new(".").join(path);
            let below = Folder::open(&lower, &path, NO_LINKS)?;
            match Folder::open(&upper, &path, NO_LINKS) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(below),
                above => above.map(|above| Folder { below: Some(below.into()), ..above }),
            }
        };
        let both = || Ok::<_, io::Error>(Self { own: open(git_dir)?, common: open(common_dir)? });
        both().context("open the job's git folder")
    }

    /// The person's folders, which may link to those of another checkout.
    pub(crate) fn at(git_dir: &Path, common_dir: &Path) -> io::Result<Self> {
        let open = |path| Folder::open(CWD, path, ResolveFlags::NO_MAGICLINKS);
        Ok(Self { own: open(git_dir)?, common: open(common_dir)? })
    }

    /// Whether git is about to change the index, or was killed while it did.
    pub fn is_locked(&self) -> bool {
        self.own.has("index.lock")
    }
}

pub struct Folder {
    handle: OwnedFd,
    rules: ResolveFlags,
    below: Option<Box<Folder>>,
}

impl Folder {
    fn open(from: impl AsFd, path: &Path, rules: ResolveFlags) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self {
            handle: fs::openat2(from, path, flags, Mode::empty(), rules)?,
            rules,
            below: None,
        })
    }

    fn entry(&self, path: &[u8], flags: OFlags) -> io::Result<Option<OwnedFd>> {
        if self.below.is_some() && self.is_whiteout(path) {
            return Ok(None);
        }
        let opened =
            fs::openat2(&self.handle, path, flags | OFlags::CLOEXEC, Mode::empty(), self.rules);
        match (opened, &self.below) {
            (Ok(handle), _) => Ok(Some(handle)),
            (Err(Errno::NOENT), Some(below)) if !self.covers(path) => below.entry(path, flags),
            (Err(Errno::NOENT | Errno::NOTDIR), _) => Ok(None),
            (Err(error), _) => Err(error.into()),
        }
    }

    fn is_whiteout(&self, path: &[u8]) -> bool {
        let found = fs::openat2(
            &self.handle,
            path,
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            self.rules,
        );
        found
            .and_then(fs::fstat)
            .is_ok_and(|it| fs::FileType::from_raw_mode(it.st_mode).is_char_device())
    }

    /// Whether a folder above `path` was made afresh, and so hides the lower layer's.
    fn covers(&self, path: &[u8]) -> bool {
        Path::new(OsStr::from_bytes(path)).ancestors().skip(1).any(|above| {
            let folder = Self::open(&self.handle, &Path::new(".").join(above), self.rules);
            let mut value = [0];
            folder.is_ok_and(|it| {
                fs::fgetxattr(&it.handle, "user.overlay.opaque", &mut value).is_ok()
            }) && value == *b"y"
        })
    }

    pub fn has(&self, path: &str) -> bool {
        !matches!(self.entry(path.as_bytes(), OFlags::PATH), Ok(None))
    }

    /// `None` if nothing is there, or a folder is.
    pub fn file(&self, path: impl AsRef<[u8]>) -> io::Result<Option<File>> {
        let opened = self.entry(path.as_ref(), OFlags::NONBLOCK | OFlags::NOCTTY)?;
        let Some(file) = opened.map(File::from) else { return Ok(None) };
        match file.metadata()?.file_type() {
            kind if kind.is_file() => Ok(Some(file)),
            kind if kind.is_dir() => Ok(None),
            _ => Err(damaged("one of git's files")),
        }
    }

    pub fn read(&self, path: impl AsRef<[u8]>, limit: u64) -> io::Result<Option<Vec<u8>>> {
        self.file(path)?.map(|file| read_all(&file, limit)).transpose()
    }

    pub fn names(&self, path: &[u8]) -> io::Result<Vec<Name>> {
        self.entry(path, OFlags::DIRECTORY)?.map_or(Ok(Vec::new()), pinion_fs::names)
    }

    /// Takes git's lock on a file, and makes the folders above it. `None` if it is taken.
    pub fn lock(&self, path: impl AsRef<[u8]>) -> io::Result<Option<Lock>> {
        let path = Path::new(OsStr::from_bytes(path.as_ref()));
        let mut folder = Self::open(&self.handle, Path::new("."), NO_LINKS)?;
        for part in path.parent().into_iter().flatten().map(Path::new) {
            folder = match Self::open(&folder.handle, part, NO_LINKS) {
                Err(error) if is_gone(&error) => {
                    fs::mkdirat(&folder.handle, part, 0o777.into())?;
                    Self::open(&folder.handle, part, NO_LINKS)?
                }
                opened => opened?,
            };
        }
        let target = path.file_name().ok_or(Errno::INVAL)?.to_owned();
        let mut name = target.clone();
        name.push(".lock");
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        match fs::openat(&folder.handle, &name, flags, 0o666.into()) {
            Ok(file) => Ok(Some(Lock {
                folder: folder.handle,
                file: file.into(),
                held: Some(name),
                target,
            })),
            Err(Errno::EXIST) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

pub fn read_all(file: &File, limit: u64) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size > limit {
        return Err(damaged("one of git's files"));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A `.lock` file, which either replaces its target or is removed.
pub struct Lock {
    folder: OwnedFd,
    file: File,
    held: Option<OsString>,
    target: OsString,
}

impl Lock {
    pub fn commit(mut self, content: &[u8], modified: Option<SystemTime>) -> io::Result<()> {
        self.file.write_all(content)?;
        modified.map(|time| self.file.set_modified(time)).transpose()?;
        if let Some(name) = &self.held {
            fs::renameat(&self.folder, name, &self.folder, &self.target)?;
        }
        self.held = None;
        Ok(())
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if let Some(name) = &self.held {
            let _ = fs::unlinkat(&self.folder, name, AtFlags::empty());
        }
    }
}
