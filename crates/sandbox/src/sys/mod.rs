//! System calls that rustix does not wrap safely. Their preconditions are met here, except
//! those of [`fork`] and [`inherited_channel`], which only the caller can know.

mod notify;
mod signals;
mod spawn;

pub use notify::{
    Notice, RENAME_MARK, Response, install_filter, install_filter_and_listen, rename_unwatched,
};
pub use signals::Signals;
pub use spawn::{copy_mount, disowned_mount, fork, start_command, start_init};

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

fn check(result: impl Into<i64>) -> io::Result<i64> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Takes the channel that [`start_init`] left at descriptor 3, and closes all above it.
///
/// # Safety
/// Nothing in the process may own or use a descriptor above 2.
pub unsafe fn inherited_channel() -> io::Result<OwnedFd> {
    // SAFETY: the caller promises that these descriptors have no owner, and `fcntl` shows that 3 is open.
    unsafe {
        check(libc::fcntl(3, libc::F_SETFD, libc::FD_CLOEXEC))?;
        check(libc::syscall(libc::SYS_close_range, 4, u32::MAX, 0))?;
        Ok(OwnedFd::from_raw_fd(3))
    }
}

/// Moves the caller into new mount, network and IPC namespaces.
pub fn unshare() -> io::Result<()> {
    // SAFETY: the descriptor table, the only thing whose unsharing is unsound, stays shared.
    check(unsafe { libc::unshare(libc::CLONE_NEWNS | libc::CLONE_NEWNET | libc::CLONE_NEWIPC) })
        .map(drop)
}

pub fn bring_up_loopback(socket: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: all zeroes is a valid `ifreq`, and the kernel only reads it.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        check(libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)).map(drop)
    }
}

/// Adds `MOUNT_ATTR_` flags to a mount, and with `below` to the mounts under it.
pub fn restrict_mount(mount: BorrowedFd<'_>, flags: u64, below: bool) -> io::Result<()> {
    set_mount_attributes(mount, [flags, 0, 0, 0], below)
}

pub fn make_mount_writable(mount: BorrowedFd<'_>) -> io::Result<()> {
    set_mount_attributes(mount, [0, libc::MOUNT_ATTR_RDONLY, 0, 0], false)
}

/// `attributes` are the flags to set and to clear, the propagation, and a user namespace.
fn set_mount_attributes(
    mount: BorrowedFd<'_>,
    attributes: [u64; 4],
    below: bool,
) -> io::Result<()> {
    let how = libc::AT_EMPTY_PATH | if below { libc::AT_RECURSIVE } else { 0 };
    let (fd, size) = (mount.as_raw_fd(), size_of_val(&attributes));
    // SAFETY: `attributes` has the layout of `struct mount_attr`, and outlives the call.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), how, &attributes, size)
    })
    .map(drop)
}

/// The kernel's Landlock version, if it has one.
pub fn landlock_version() -> Option<u32> {
    // SAFETY: with this flag the kernel reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1) };
    u32::try_from(version).ok()
}

/// Stops a thread until the calling thread ends.
pub fn seize(thread: i32) -> io::Result<()> {
    // SAFETY: neither request reads or writes our memory.
    unsafe {
        check(libc::ptrace(libc::PTRACE_SEIZE, thread, 0usize, 0usize))?;
        check(libc::ptrace(libc::PTRACE_INTERRUPT, thread, 0usize, 0usize)).map(drop)
    }
}

/// Collects the ends of the calling thread's tracees, and of no other thread's children.
pub fn reap_tracees() {
    let options = libc::WNOHANG | libc::__WALL | libc::__WNOTHREAD;
    // SAFETY: no status is asked for.
    while unsafe { libc::waitpid(-1, std::ptr::null_mut(), options) } > 0 {}
}

/// Sends a signal to every process of the caller's PID namespace but init.
pub fn kill_namespace() {
    if rustix::process::getpid().is_init() {
        // SAFETY: no memory is involved.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

/// Ends the process at once, without the parent's exit handlers.
pub fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(code) }
}
