//! Single entries and listings, read without following links or waiting on pipes.

use rustix::fd::{AsFd, AsRawFd, OwnedFd};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, Stat};
use rustix::io::Errno;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::path::PathBuf;

pub const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);
/// The owner's permissions that listing a folder takes.
pub const TO_READ: u32 = 0o500;
/// The owner's permissions that changing a folder takes.
pub const TO_WRITE: u32 = 0o700;

pub struct Name {
    pub bytes: Vec<u8>,
    pub kind: FileType,
    pub inode: u64,
}

pub fn names(folder: impl AsFd) -> io::Result<Vec<Name>> {
    let mut buffer = [MaybeUninit::uninit(); 16384];
    let mut listing = RawDir::new(folder.as_fd(), &mut buffer);
    let mut names = Vec::new();
    while let Some(entry) = listing.next() {
        let entry = match entry {
            Err(Errno::NOENT) => break,
            entry => entry?,
        };
        let bytes = entry.file_name().to_bytes();
        let kind = match entry.file_type() {
            _ if matches!(bytes, b"." | b"..") => continue,
            FileType::Unknown => status(&folder, bytes)?
                .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode)),
            kind => kind,
        };
        names.push(Name { bytes: bytes.to_vec(), kind, inode: entry.ino() });
    }
    Ok(names)
}

/// An entry's own status, or `None` if there is no such entry.
pub fn status(folder: impl AsFd, name: impl rustix::path::Arg) -> io::Result<Option<Stat>> {
    match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(stat) => Ok(Some(stat)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub fn is_folder(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_dir()
}

/// Opens `name` if it is a regular file. A FIFO in its place does not make this wait.
pub fn open_file(
    folder: impl AsFd,
    name: impl rustix::path::Arg,
    flags: OFlags,
) -> io::Result<(std::fs::File, Stat)> {
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = fs::openat(folder, name, flags, Mode::empty())?;
    let stat = fs::fstat(&file)?;
    if !FileType::from_raw_mode(stat.st_mode).is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok((file.into(), stat))
}

/// The first `limit` bytes of a regular file of the person's, following links.
pub fn read_start(
    folder: impl AsFd,
    name: impl rustix::path::Arg,
    limit: u64,
) -> io::Result<Vec<u8>> {
    let (file, stat) = open_file(folder, name, OFlags::RDONLY)?;
    let size = limit.min(stat.st_size.unsigned_abs());
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Opens a folder, lending its owner the `needed` permissions. Gives its status before that, and
/// whether the mode has to be put back.
pub fn unlock(parent: impl AsFd, name: &[u8], needed: u32) -> io::Result<(OwnedFd, Stat, bool)> {
    let handle = fs::openat(parent, name, FOLDER | OFlags::PATH, Mode::empty())?;
    let stat = fs::fstat(&handle)?;
    let lent = stat.st_mode & needed != needed && !rustix::process::geteuid().is_root();
    if lent {
        // By handle, since the name could turn into a link meanwhile.
        fs::chmod(by_handle(&handle), Mode::from_raw_mode(stat.st_mode | needed))?;
    }
    Ok((fs::openat(&handle, ".", FOLDER, Mode::empty())?, stat, lent))
}

/// A path to what `handle` has open, whatever becomes of its name. It lasts as long as the handle.
pub fn by_handle(handle: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

/// Whether the entry vanished, or is no longer of the kind that was asked for.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}
