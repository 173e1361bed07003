//! Starting processes.

use super::check;
use super::signals::Blocked;
use rustix::process::{Pid, WaitOptions, waitpid};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null;

/// Runs `child` in a new process that borrows our memory, and returns once it has called `execve`
/// or returned. No page table is copied. Every signal is blocked in it.
///
/// # Safety
/// `child` may only make system calls: other threads may hold any lock, the allocator's too.
unsafe fn vfork(flags: c_int, child: &mut dyn FnMut() -> io::Result<()>) -> io::Result<Pid> {
    struct Shared<'a> {
        child: &'a mut dyn FnMut() -> io::Result<()>,
        errno: Option<i32>,
    }
    extern "C" fn enter(shared: *mut c_void) -> c_int {
        // SAFETY: the parent passed a `Shared`, and is suspended until we are done with it.
        let shared = unsafe { &mut *shared.cast::<Shared<'_>>() };
        shared.errno = (shared.child)().err().and_then(|error| error.raw_os_error());
        0
    }
    let mut stack = MaybeUninit::<[u128; 2048]>::uninit();
    let mut shared = Shared { child, errno: None };
    let flags = flags | libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    let _blocked = Blocked::all();
    // SAFETY: the stack and `shared` outlive the child's use of them, as CLONE_VFORK waits.
    let pid = check(unsafe {
        libc::clone(enter, stack.as_mut_ptr().add(1).cast(), flags, (&raw mut shared).cast())
    })?;
    let pid = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidData)?;
    match shared.errno {
        None => Ok(pid),
        Some(errno) => {
            let _ = waitpid(Some(pid), WaitOptions::empty());
            Err(io::Error::from_raw_os_error(errno))
        }
    }
}

/// Starts this program again as a cell's init, with nothing of ours but `channel`.
pub fn start_init(name: &CStr, namespaces: c_int, channel: BorrowedFd<'_>) -> io::Result<Pid> {
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    let (args, env) = ([name.as_ptr(), null()], [null::<c_char>()]);
    let mut child = || {
        if namespaces & libc::CLONE_NEWUSER != 0 {
            keep_capabilities_over_exec()?;
        }
        // SAFETY: plain system calls, on strings and arrays that end in NUL.
        unsafe {
            check(libc::setsid())?;
            for stream in 0..3 {
                check(libc::dup2(nothing.as_raw_fd(), stream))?;
            }
            check(libc::dup2(channel.as_raw_fd(), 3))?;
            check(libc::fcntl(3, libc::F_SETFD, 0))?;
            check(libc::execve(c"/proc/self/exe".as_ptr(), args.as_ptr(), env.as_ptr())).map(drop)
        }
    };
    // SAFETY: `child` only makes system calls.
    unsafe { vfork(namespaces, &mut child) }
}

/// `execve` takes a new user namespace's capabilities from all but root, unless they are ambient.
fn keep_capabilities_over_exec() -> io::Result<()> {
    use rustix::thread::{capabilities, configure_capability_in_ambient_set, set_capabilities};
    let mut sets = capabilities(None)?;
    sets.inheritable = sets.permitted;
    set_capabilities(None, sets)?;
    for (_, capability) in sets.permitted.iter_names() {
        configure_capability_in_ambient_set(capability, true)?;
    }
    Ok(())
}

/// Starts a command in a session of its own, with default signal handling.
/// The streams must not be descriptors 0 to 2.
pub fn start_command(
    program: &CStr,
    args: &[CString],
    env: &[CString],
    streams: [BorrowedFd<'_>; 3],
) -> io::Result<Pid> {
    let pointers = |list: &[CString]| -> Vec<_> {
        list.iter().map(|text| text.as_ptr()).chain([null()]).collect()
    };
    let (args, env) = (pointers(args), pointers(env));
    let terminal = streams.iter().find(|stream| rustix::termios::isatty(stream));
    // SAFETY: plain system calls, on strings and arrays that end in NUL.
    let mut child = || unsafe {
        check(libc::setsid())?;
        if let Some(terminal) = terminal {
            rustix::process::ioctl_tiocsctty(terminal)?;
        }
        for (number, stream) in (0..).zip(streams) {
            check(libc::dup2(stream.as_raw_fd(), number))?;
        }
        // Rust ignores the first, and `nohup` or a shell's `&` the others.
        for signal in [libc::SIGPIPE, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        check(libc::execve(program.as_ptr(), args.as_ptr(), env.as_ptr())).map(drop)
    };
    // SAFETY: `child` only makes system calls.
    unsafe { vfork(0, &mut child) }
}

/// A detached copy of a cell's mount. Only a process inside its namespaces may make one.
pub fn copy_mount(
    user: BorrowedFd<'_>,
    mounts: BorrowedFd<'_>,
    tree: BorrowedFd<'_>,
) -> io::Result<OwnedFd> {
    let mut copy = None;
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_EMPTY_PATH as u32;
    // SAFETY: plain system calls. The descriptor table is shared, so the new descriptor is ours.
    let mut child = || unsafe {
        check(libc::setns(user.as_raw_fd(), libc::CLONE_NEWUSER))?;
        check(libc::setns(mounts.as_raw_fd(), libc::CLONE_NEWNS))?;
        let fd = check(libc::syscall(libc::SYS_open_tree, tree.as_raw_fd(), c"".as_ptr(), flags))?;
        copy = Some(OwnedFd::from_raw_fd(fd as i32));
        Ok(())
    };
    // SAFETY: `child` only makes system calls.
    let pid = unsafe { vfork(libc::CLONE_FILES, &mut child) }?;
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
    copy.ok_or_else(|| io::Error::other("the helper process was killed"))
}

/// A detached, read-only copy of `source` in which no file's owner is mapped. It takes real root.
pub fn disowned_mount(source: &std::path::Path) -> io::Result<OwnedFd> {
    use rustix::fs::{CWD, Mode, OFlags, open};
    use rustix::mount::{OpenTreeFlags as How, open_tree};
    let tree =
        open_tree(CWD, source, How::OPEN_TREE_CLONE | How::OPEN_TREE_CLOEXEC | How::AT_RECURSIVE)?;
    let mut namespace = None;
    let mut child = || {
        // A map cannot be empty, so it names an id that no file has.
        let map = b"4294967290 0 1";
        for (file, text) in [
            (c"/proc/self/setgroups", &b"deny"[..]),
            (c"/proc/self/uid_map", map),
            (c"/proc/self/gid_map", map),
        ] {
            rustix::io::write(open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text)?;
        }
        namespace = Some(open(c"/proc/self/ns/user", OFlags::CLOEXEC, Mode::empty())?);
        Ok(())
    };
    // SAFETY: `child` only makes system calls.
    let pid = unsafe { vfork(libc::CLONE_FILES | libc::CLONE_NEWUSER, &mut child) }?;
    let _ = rustix::io::retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
    let namespace = namespace.ok_or_else(|| io::Error::other("the helper process was killed"))?;

    let flags = libc::MOUNT_ATTR_IDMAP
        | libc::MOUNT_ATTR_RDONLY
        | libc::MOUNT_ATTR_NOSUID
        | libc::MOUNT_ATTR_NODEV;
    // Private, or what a cell mounts on top would appear on the host.
    super::set_mount_attributes(
        tree.as_fd(),
        [flags, 0, libc::MS_PRIVATE, namespace.as_raw_fd() as u64],
        true,
    )?;
    Ok(tree)
}

/// Forks; `None` in the child.
///
/// # Safety
/// The process must have one thread: a lock that another held would stay locked in the child.
pub unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the caller promises that there is no other thread.
    check(unsafe { libc::fork() }).map(|pid| Pid::from_raw(pid as i32))
}
