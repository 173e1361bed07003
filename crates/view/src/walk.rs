//! Reading trees that a job wrote: no link is followed, nothing but folders is opened, and neither
//! depth nor missing permissions stop it.

use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, RawDir, Stat};
use rustix::io::Errno;
use std::collections::HashSet;
use std::io::{self, Read};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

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
        let by_handle = format!("/proc/self/fd/{}", handle.as_raw_fd());
        fs::chmod(by_handle, Mode::from_raw_mode(stat.st_mode | needed))?;
    }
    Ok((fs::openat(&handle, ".", FOLDER, Mode::empty())?, stat, lent))
}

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

/// Whether the entry vanished, or is no longer of the kind that was asked for.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP))
}

/// Removes `path` and all below it. It is no error if there is nothing there.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    struct Remove;
    impl Visitor for Remove {
        const NEEDS: u32 = TO_WRITE;

        fn entry(&mut self, folder: BorrowedFd, name: &[u8], stat: &Stat) -> io::Result<bool> {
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
            walk(path, &mut Remove)?;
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
