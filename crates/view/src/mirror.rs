//! Puts single entries into a layer or a job's view, mirroring the folders above them.

use pinion_fs::{TO_WRITE, is_folder, is_gone, open_file, status, unlock};
use pinion_gate::ProjectPath;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Stat, Timestamps, Uid};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const OPAQUE: &str = "user.overlay.opaque";

/// A tree at `to` that stands for the tree at `from`. Links in `to` are never followed.
#[derive(Clone, Copy)]
pub struct Mirror<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
}

impl Mirror<'_> {
    pub fn whiteout(&self, path: &ProjectPath) -> io::Result<()> {
        self.at(path, true, |folder, name| {
            if status(folder, name)?.is_some_and(|stat| is_folder(&stat)) {
                // Only a mask gets whiteouts, and no job writes there.
                pinion_fs::remove_tree(&self.to.join(path.as_path()))?;
            }
            clear(folder, name)?;
            whiteout(folder, name)
        })
    }

    pub fn make_parents(&self, path: &ProjectPath) -> io::Result<()> {
        self.at(path, true, |_, _| Ok(()))
    }

    /// Copies one entry, without a folder's contents. Gives the copy's status, if one was made.
    pub fn copy(&self, path: &ProjectPath) -> io::Result<Option<Stat>> {
        let source = self.from.join(path.as_path());
        let Some(stat) = status(CWD, &source)? else { return Ok(None) };
        self.at(path, true, |folder, name| {
            if !is_folder(&stat) {
                clear(folder, name)?;
                return copy_leaf((CWD, &source), &stat, folder, name);
            }
            if !status(folder, name)?.is_some_and(|old| is_folder(&old)) {
                clear(folder, name)?;
                fs::mkdirat(folder, name, Mode::RWXU)?;
            }
            copy_attributes(unlock(folder, name, TO_WRITE)?.0, &stat)?;
            status(folder, name)
        })
    }

    pub fn status(&self, path: &ProjectPath) -> io::Result<Option<Stat>> {
        match self.at(path, false, |folder, name| status(folder, name)) {
            Err(error) if is_gone(&error) => Ok(None),
            outcome => outcome,
        }
    }

    /// Runs `act` in the folder that holds `path`, which must exist.
    pub fn in_parent<T>(
        &self,
        path: &ProjectPath,
        act: impl FnOnce(BorrowedFd, &[u8]) -> io::Result<T>,
    ) -> io::Result<T> {
        self.at(path, false, act)
    }

    /// Runs `act` in the folder that holds `path`. With `mirror`, missing folders are made, and
    /// all keep their times.
    fn at<T>(
        &self,
        path: &ProjectPath,
        mirror: bool,
        act: impl FnOnce(BorrowedFd, &[u8]) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut here = Unlocked::open(CWD, self.to.as_os_str().as_bytes(), mirror)?;
        let mut source = self.from.to_owned();
        for part in path.parent().unwrap_or_default().parts() {
            source.push(std::ffi::OsStr::from_bytes(part));
            if mirror && status(&here.folder, part)?.is_none() {
                let stat = fs::stat(&source)?;
                fs::mkdirat(&here.folder, part, Mode::RWXU)?;
                copy_attributes(unlock(&here.folder, part, TO_WRITE)?.0, &stat)?;
            }
            here = Unlocked::open(here.folder.as_fd(), part, mirror)?;
        }
        act(here.folder.as_fd(), path.name())
    }
}

/// A writable folder, which gets its mode and times back when dropped.
struct Unlocked {
    folder: OwnedFd,
    stat: Stat,
    lent: bool,
    keep_times: bool,
}

impl Unlocked {
    fn open(parent: BorrowedFd, name: &[u8], keep_times: bool) -> io::Result<Self> {
        let (folder, stat, lent) = unlock(parent, name, TO_WRITE)?;
        Ok(Self { folder, stat, lent, keep_times })
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        // Both are for looks: a failure hides or loses nothing.
        if self.keep_times {
            let _ = fs::futimens(&self.folder, &times(&self.stat));
        }
        if self.lent {
            let _ = fs::fchmod(&self.folder, Mode::from_raw_mode(self.stat.st_mode));
        }
    }
}

pub fn whiteout(folder: BorrowedFd, name: impl rustix::path::Arg) -> io::Result<()> {
    Ok(fs::mknodat(folder, name, FileType::CharacterDevice, Mode::empty(), 0)?)
}

pub fn is_whiteout(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_char_device() && stat.st_rdev == 0
}

/// Keeps the layers below from showing in this folder.
pub fn make_opaque(folder: impl AsFd) -> io::Result<()> {
    Ok(fs::fsetxattr(folder, OPAQUE, b"y", fs::XattrFlags::empty())?)
}

pub fn is_opaque(folder: impl AsFd) -> io::Result<bool> {
    let mut value = [0];
    match fs::fgetxattr(folder, OPAQUE, &mut value) {
        Ok(_) => Ok(value == *b"y"),
        Err(Errno::NODATA | Errno::NOTSUP | Errno::RANGE) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Removes a file, a link or an empty folder, if there is one.
pub fn clear(folder: BorrowedFd, name: &[u8]) -> io::Result<()> {
    let Some(stat) = status(folder, name)? else { return Ok(()) };
    let flags = if is_folder(&stat) { AtFlags::REMOVEDIR } else { AtFlags::empty() };
    Ok(fs::unlinkat(folder, name, flags)?)
}

pub fn new_file(folder: BorrowedFd, name: &[u8]) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    Ok(fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}

/// Copies a file or link. Special files, and files that the person cannot read, are left out.
pub fn copy_leaf(
    (from, source): (BorrowedFd, &Path),
    stat: &Stat,
    folder: BorrowedFd,
    name: &[u8],
) -> io::Result<Option<Stat>> {
    let left_out = |error: &io::Error| {
        is_gone(error)
            || matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput)
    };
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::Symlink => {
            let target = match fs::readlinkat(from, source, Vec::new()) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::INVAL) => return Ok(None),
                target => target?,
            };
            fs::symlinkat(target, folder, name)?;
            fs::utimensat(folder, name, &times(stat), AtFlags::SYMLINK_NOFOLLOW)?;
            status(folder, name)
        }
        FileType::RegularFile => {
            let (mut original, stat) = match open_file(from, source, OFlags::NOFOLLOW) {
                Err(error) if left_out(&error) => return Ok(None),
                opened => opened?,
            };
            let mut copy = new_file(folder, name)?;
            // This is `copy_file_range`, which shares blocks where the file system can.
            io::copy(&mut original, &mut copy)?;
            copy_attributes(&copy, &stat)?;
            Ok(Some(fs::fstat(&copy)?))
        }
        _ => Ok(None),
    }
}

/// Gives an open entry the mode and times in `like`, and for root its owner too.
pub fn copy_attributes(entry: impl AsFd, like: &Stat) -> io::Result<()> {
    if (like.st_uid, like.st_gid) != (0, 0) && rustix::process::geteuid().is_root() {
        // Root in a container may lack these ids. The entry then stays root's, which works too.
        let _ =
            fs::fchown(&entry, Some(Uid::from_raw(like.st_uid)), Some(Gid::from_raw(like.st_gid)));
    }
    let kept = if is_folder(like) { 0o7777 } else { 0o777 };
    fs::futimens(&entry, &times(like))?;
    Ok(fs::fchmod(&entry, Mode::from_raw_mode(like.st_mode & kept))?)
}

/// Makes the folder `path` with the mode and times in `like`.
pub fn make_folder(path: &Path, like: &Stat) -> io::Result<()> {
    fs::mkdir(path, Mode::RWXU)?;
    copy_attributes(File::open(path)?, like)
}

fn times(stat: &Stat) -> Timestamps {
    Timestamps {
        last_access: fs::Timespec { tv_sec: stat.st_atime as _, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: fs::Timespec {
            tv_sec: stat.st_mtime as _,
            tv_nsec: stat.st_mtime_nsec as _,
        },
    }
}
