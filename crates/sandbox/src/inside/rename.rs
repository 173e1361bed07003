//! Lets commands rename the project's folders.
//!
//! An unprivileged overlay refuses to rename a folder of a lower layer, which breaks `git mv`.
//! Init sees each rename first, and rebuilds such a folder in the upper layer. It has no more
//! rights than the command, so nothing here is a guard.

use crate::sys::{Notice, Response, rename_unwatched};
use rustix::fs::{
    AtFlags, CWD, Dir, FileType, Gid, Mode, OFlags, StatxFlags, Timespec, Timestamps, Uid, chmodat,
    chownat, fstatfs, mkdirat, openat, statat, statx, unlinkat, utimensat,
};
use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const MAX_DEPTH: usize = 256;
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// A name in an open folder.
type Place<'a> = (BorrowedFd<'a>, &'a CStr);

pub fn serve(listener: BorrowedFd<'_>) {
    if let Ok(notice) = Notice::receive(listener) {
        let response = rename_folder(&notice).map_or(Response::Proceed, Response::Done);
        notice.answer(listener, response);
    }
}

/// `None` for any rename that the kernel can do, or refuse, by itself.
fn rename_folder(notice: &Notice) -> Option<io::Result<()>> {
    let here = libc::AT_FDCWD as u64;
    let number = match notice.architecture {
        #[cfg(target_arch = "x86_64")]
        super::filter_i386::ARCHITECTURE => super::filter_i386::native(notice.number)?,
        _ => notice.number,
    };
    let [from, old, to, new, flags] = match (number, notice.args) {
        (libc::SYS_renameat2, [from, old, to, new, flags, _]) => [from, old, to, new, flags],
        (libc::SYS_renameat, [from, old, to, new, ..]) => [from, old, to, new, 0],
        (_, [old, new, ..]) => [here, old, here, new, 0],
    };
    let old = locate(notice, from, old)?;
    // Nearly every rename is of a file, and costs only this look.
    old.symlink_metadata().ok().filter(std::fs::Metadata::is_dir)?;
    let (from, old) = open_parent(&old)?;
    if fstatfs(&from).ok()?.f_type != libc::OVERLAYFS_SUPER_MAGIC {
        return None;
    }
    let (to, new) = open_parent(&locate(notice, to, new)?)?;
    let mount =
        |fd| statx(fd, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).map(|found| found.stx_mnt_id);
    if mount(&from).ok()? != mount(&to).ok()? {
        return None;
    }
    let (source, target) = ((from.as_fd(), &*old), (to.as_fd(), &*new));
    Some(match rename_unwatched(source, target, flags as u32) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => lift(source)
            .and_then(|()| rename_unwatched(source, target, flags as u32))
            .or(Err(error)),
        result => result,
    })
}

/// A path that leads where the caller's does, and ends in a name.
fn locate(notice: &Notice, folder: u64, address: u64) -> Option<PathBuf> {
    let text = notice.path(address)?;
    let path = Path::new(OsStr::from_bytes(text.as_bytes()));
    let name = path.file_name().filter(|_| !text.as_bytes().ends_with(b"/."))?;
    let base = match folder as i32 {
        _ if path.is_absolute() => "root".into(),
        libc::AT_FDCWD => "cwd".into(),
        fd => format!("fd/{fd}"),
    };
    let parent = path.parent()?;
    let base = PathBuf::from(format!("/proc/{}/{base}", notice.thread));
    Some(base.join(parent.strip_prefix("/").unwrap_or(parent)).join(name))
}

fn open_parent(path: &Path) -> Option<(OwnedFd, CString)> {
    let parent = openat(CWD, path.parent()?, FOLDER | OFlags::PATH, Mode::empty()).ok()?;
    Some((parent, CString::new(path.file_name()?.as_bytes()).ok()?))
}

/// Replaces a folder with an equal one of the upper layer. On failure its entries move back.
fn lift(folder: Place<'_>) -> io::Result<()> {
    let mut random = [0; 8];
    rustix::rand::getrandom(&mut random, rustix::rand::GetRandomFlags::empty())?;
    let name = CString::new(format!(".rename-{:x}", u64::from_ne_bytes(random)))?;
    let twin = (folder.0, &*name);
    match move_entries(folder, twin, 0) {
        Ok(()) => rename_unwatched(twin, folder, 0),
        Err(error) => move_entries(twin, folder, 0).and(Err(error)),
    }
}

/// Moves all that `source` holds into `target`, made if need be, and removes `source`.
fn move_entries(source: Place<'_>, target: Place<'_>, depth: usize) -> io::Result<()> {
    if depth > MAX_DEPTH {
        return Err(rustix::io::Errno::LOOP.into());
    }
    let before = statat(source.0, source.1, AtFlags::SYMLINK_NOFOLLOW)?;
    if !FileType::from_raw_mode(before.st_mode).is_dir() {
        return Err(rustix::io::Errno::NOTDIR.into());
    }
    match mkdirat(target.0, target.1, Mode::RWXU) {
        Ok(()) | Err(rustix::io::Errno::EXIST) => {}
        Err(error) => return Err(error.into()),
    }
    if before.st_mode & 0o700 != 0o700 {
        chmodat(source.0, source.1, Mode::from(before.st_mode | 0o700), AtFlags::empty())?;
    }
    let open =
        |place: Place<'_>| openat(place.0, place.1, FOLDER | OFlags::NOFOLLOW, Mode::empty());
    let (from, to) = (open(source)?, open(target)?);
    let entries = Dir::read_from(&from)?.collect::<Result<Vec<_>, _>>()?;
    for name in
        entries.iter().map(|entry| entry.file_name()).filter(|&name| name != c"." && name != c"..")
    {
        let (old, new) = ((from.as_fd(), name), (to.as_fd(), name));
        match rename_unwatched(old, new, libc::RENAME_NOREPLACE) {
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EXDEV | libc::EEXIST | libc::EACCES)
                ) =>
            {
                move_entries(old, new, depth + 1)?;
            }
            moved => moved?,
        }
    }
    let (user, group) = (Uid::from_raw(before.st_uid), Gid::from_raw(before.st_gid));
    // Only root can give a folder away, and only root's folders can have had another owner.
    let _ = chownat(target.0, target.1, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    chmodat(target.0, target.1, Mode::from(before.st_mode), AtFlags::empty())?;
    let time = Timespec { tv_sec: before.st_mtime, tv_nsec: before.st_mtime_nsec as _ };
    let times = Timestamps { last_access: time, last_modification: time };
    utimensat(target.0, target.1, &times, AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(unlinkat(source.0, source.1, AtFlags::REMOVEDIR)?)
}
