//! Installing a seccomp filter, and serving the system calls that it hands over.

use super::check;
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// As the unused sixth argument of a rename, this lets it past the watcher. It guards nothing.
pub const RENAME_MARK: u32 = 0x706e_696f;

/// Installs `program` for good. With `listen`, returns the descriptor that gets its notices.
pub fn install_filter(program: &[libc::sock_filter], listen: bool) -> io::Result<Option<OwnedFd>> {
    let length = u16::try_from(program.len()).map_err(io::Error::other)?;
    let program = libc::sock_fprog { len: length, filter: program.as_ptr().cast_mut() };
    // Without SPEC_ALLOW, older kernels slow every filtered process down.
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
        | if listen { libc::SECCOMP_FILTER_FLAG_NEW_LISTENER } else { 0 };
    // SAFETY: the kernel only reads the program, and a new descriptor is ours alone.
    unsafe {
        let fd = check(libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        ))?;
        Ok(listen.then(|| OwnedFd::from_raw_fd(fd as i32)))
    }
}

/// A system call that waits for our answer.
pub struct Notice {
    id: u64,
    pub thread: u32,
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
