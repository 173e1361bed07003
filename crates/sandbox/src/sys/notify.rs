//! Installing a seccomp filter, and serving the system calls that it hands over.

use super::check;
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// As the unused sixth argument of a rename, this lets it past the watcher. It guards nothing.
pub const RENAME_MARK: u32 = 0x706e_696f;

/// Linux 6.6 and later: the listener runs at once, on the processor that the caller gives up.
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Installs `program` for good.
pub fn install_filter(program: &[libc::sock_filter]) -> io::Result<()> {
    set_filter(program, 0).map(drop)
}

/// The same, and returns the descriptor that gets its notices. A process has only one listener,
/// so below another this fails with `EBUSY`.
///
/// A signal fails a waiting call with `EINTR`. Where the kernel can, that is only until the
/// notice is received, and the wait for that is short.
pub fn install_filter_and_listen(program: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let listen = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let fd = match set_filter(program, listen | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        // Before Linux 5.19.
        Err(error) if error.raw_os_error() == Some(libc::EINVAL) => set_filter(program, listen)?,
        installed => installed?,
    };
    // SAFETY: the new descriptor is ours alone, and the request reads no memory.
    unsafe {
        libc::ioctl(fd, SET_FLAGS as _, SYNC_WAKE_UP);
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

fn set_filter(program: &[libc::sock_filter], flags: libc::c_ulong) -> io::Result<i32> {
    let length = u16::try_from(program.len()).map_err(io::Error::other)?;
    let program = libc::sock_fprog { len: length, filter: program.as_ptr().cast_mut() };
    // Without SPEC_ALLOW, older kernels slow every filtered process down.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel only reads the program.
    check(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    })
    .map(|fd| fd as i32)
}

/// A system call that waits for our answer.
pub struct Notice {
    id: u64,
    pub thread: u32,
    pub architecture: u32,
    pub number: i64,
    pub args: [u64; 6],
}

pub enum Response {
    /// The kernel carries out the call itself.
    Proceed,
    Done(io::Result<()>),
}

impl Notice {
    pub fn receive(listener: BorrowedFd<'_>) -> io::Result<Self> {
        // SAFETY: the kernel wants a zeroed `seccomp_notif`, and fills it in.
        let notice = unsafe {
            let mut notice: libc::seccomp_notif = std::mem::zeroed();
            check(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice))?;
            notice
        };
        Ok(Self {
            id: notice.id,
            thread: notice.pid,
            architecture: notice.data.arch,
            number: notice.data.nr.into(),
            args: notice.data.args,
        })
    }

    /// The path at `address` in the caller's memory.
    pub fn path(&self, address: u64) -> Option<std::ffi::CString> {
        let mut bytes = [0u8; libc::PATH_MAX as usize];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // In two pieces, as the second page may not be mapped.
        let first = 4096 - (address % 4096) as usize;
        let theirs = [(address, first), (address.checked_add(first as u64)?, bytes.len() - first)]
            .map(|(start, iov_len)| libc::iovec { iov_base: start as *mut _, iov_len });
        // SAFETY: the kernel writes at most `bytes.len()` bytes, into `bytes`.
        let read =
            unsafe { libc::process_vm_readv(self.thread as i32, &ours, 1, theirs.as_ptr(), 2, 0) };
        Some(CStr::from_bytes_until_nul(bytes.get(..usize::try_from(read).ok()?)?).ok()?.into())
    }

    /// The 64-bit number at `address` in the caller's memory.
    pub fn word(&self, address: u64) -> Option<i64> {
        let mut bytes = [0u8; 8];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel writes at most `bytes.len()` bytes, into `bytes`.
        let read = unsafe { libc::process_vm_readv(self.thread as i32, &ours, 1, &theirs, 1, 0) };
        (read == 8).then(|| i64::from_ne_bytes(bytes))
    }

    pub fn answer(self, listener: BorrowedFd<'_>, response: Response) {
        let (error, flags) = match response {
            Response::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Response::Done(Ok(())) => (0, 0),
            Response::Done(Err(error)) => (-error.raw_os_error().unwrap_or(libc::EIO), 0),
        };
        let response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: the kernel only reads `response`. It fails only if the caller is gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}

/// A rename by the watcher itself, which must not wait for its own answer.
pub fn rename_unwatched(
    (from, old): (BorrowedFd<'_>, &CStr),
    (to, new): (BorrowedFd<'_>, &CStr),
    flags: u32,
) -> io::Result<()> {
    let (from, to, mark) = (from.as_raw_fd(), to.as_raw_fd(), u64::from(RENAME_MARK));
    // SAFETY: both names end in NUL.
    check(unsafe {
        libc::syscall(libc::SYS_renameat2, from, old.as_ptr(), to, new.as_ptr(), flags, mark)
    })
    .map(drop)
}
