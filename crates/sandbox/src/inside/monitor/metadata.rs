//! Changes of mode, owner and times, which Landlock does not govern.
//!
//! The monitor opens the file, checks where that descriptor leads, and makes the change itself on
//! the same descriptor. The caller's own call never proceeds: its path could have changed by then.

use crate::sys::Notice;
use libc::c_long;
use rustix::fs::{
    self, AtFlags, CWD, Gid, Mode, OFlags, ResolveFlags, Timespec, Timestamps, UTIME_NOW, Uid,
};
use rustix::io::Errno;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;

const FCHMODAT2: c_long = 452;
#[cfg(target_arch = "x86_64")]
const HERE: u64 = libc::AT_FDCWD as u64;
const NO_FOLLOW: u64 = libc::AT_SYMLINK_NOFOLLOW as u64;
const EMPTY_PATH: u64 = libc::AT_EMPTY_PATH as u64;
const PATH_ONLY: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub const CALLS: &[c_long] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

enum Change {
    Mode(u64),
    Owner(u64, u64),
    /// Where two times lie, and how many nanoseconds their second fields count in, if they have any.
    Times(u64, Option<i64>),
}

pub fn change(notice: &Notice, writable: &[PathBuf]) -> io::Result<()> {
    let [a, b, c, d, e, _] = notice.args;
    let named = |address| Some(address).filter(|&address| address != 0);
    let (folder, path, flags, change) = match notice.number {
        libc::SYS_fchmod => (a, None, 0, Change::Mode(b)),
        libc::SYS_fchmodat => (a, Some(b), 0, Change::Mode(c)),
        FCHMODAT2 => (a, Some(b), d, Change::Mode(c)),
        libc::SYS_fchown => (a, None, 0, Change::Owner(b, c)),
        libc::SYS_fchownat => (a, Some(b), e, Change::Owner(c, d)),
        libc::SYS_utimensat => (a, named(b), d, Change::Times(c, Some(1))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (HERE, Some(a), 0, Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (HERE, Some(a), 0, Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (HERE, Some(a), NO_FOLLOW, Change::Owner(b, c)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utime => (HERE, Some(a), 0, Change::Times(b, None)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_utimes => (HERE, Some(a), 0, Change::Times(b, Some(1000))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_futimesat => (a, named(b), 0, Change::Times(c, Some(1000))),
        _ => return Err(Errno::NOSYS.into()),
    };
    let file = open(notice, folder as i32, path, flags)?;
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    // Landlock lets no file be linked or moved across the edge of these folders.
    let place = std::fs::read_link(&handle)?;
    if !writable.iter().any(|folder| place.starts_with(folder)) {
        return Err(Errno::PERM.into());
    }
    // Through the handle the kernel reaches that very file, even if it is a link.
    Ok(match change {
        Change::Mode(_) if fs::FileType::from_raw_mode(fs::fstat(&file)?.st_mode).is_symlink() => {
            Err(Errno::OPNOTSUPP)
        }
        Change::Mode(mode) => fs::chmod(&handle, Mode::from_raw_mode(mode as u32)),
        Change::Owner(user, group) => {
            let id = |id: u64| Some(id as u32).filter(|&id| id != u32::MAX);
            let (user, group) = (id(user).map(Uid::from_raw), id(group).map(Gid::from_raw));
            fs::chownat(&file, "", user, group, AtFlags::EMPTY_PATH)
        }
        Change::Times(address, unit) => {
            fs::utimensat(CWD, &handle, &times(notice, address, unit)?, AtFlags::empty())
        }
    }?)
}

/// The file that the caller means. Nothing here is a guard.
fn open(notice: &Notice, folder: i32, path: Option<u64>, flags: u64) -> io::Result<OwnedFd> {
    let of_caller =
        |name: &str| fs::open(format!("/proc/{}/{name}", notice.thread), PATH_ONLY, Mode::empty());
    let base = || match folder {
        libc::AT_FDCWD if path.is_some() => of_caller("cwd"),
        fd => of_caller(&format!("fd/{fd}")).map_err(|_| Errno::BADF),
    };
    let Some(address) = path else { return Ok(base()?) };
    let path = notice.path(address).ok_or(Errno::FAULT)?;
    let mut rest = path.as_bytes();
    // C libraries spell a descriptor this way, and `self` would be the monitor.
    let by_number = ["/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"]
        .iter()
        .find_map(|prefix| rest.strip_prefix(prefix.as_bytes()));
    let from = match by_number {
        Some(tail) => {
            let mut parts = tail.splitn(2, |&byte| byte == b'/');
            let number = String::from_utf8_lossy(parts.next().unwrap_or_default());
            let number: u32 = number.parse().map_err(|_| Errno::NOENT)?;
            rest = parts.next().unwrap_or_default();
            of_caller(&format!("fd/{number}"))?
        }
        None if rest.starts_with(b"/") => of_caller("root")?,
        None => base()?,
    };
    if rest.is_empty() && (by_number.is_some() || flags & EMPTY_PATH != 0) {
        return Ok(from);
    }
    let follow = if flags & NO_FOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
    Ok(fs::openat2(from, rest, PATH_ONLY | follow, Mode::empty(), ResolveFlags::NO_MAGICLINKS)?)
}

fn times(notice: &Notice, address: u64, unit: Option<i64>) -> io::Result<Timestamps> {
    let time = |index: u64| {
        if address == 0 {
            return Ok(Timespec { tv_sec: 0, tv_nsec: UTIME_NOW });
        }
        let field = |number| notice.word(address.wrapping_add(8 * number)).ok_or(Errno::FAULT);
        Ok::<_, Errno>(match unit {
            None => Timespec { tv_sec: field(index)?, tv_nsec: 0 },
            Some(unit) => Timespec {
                tv_sec: field(2 * index)?,
                tv_nsec: field(2 * index + 1)?.saturating_mul(unit),
            },
        })
    };
    Ok(Timestamps { last_access: time(0)?, last_modification: time(1)? })
}
