//! Keeps signals, priorities and limits within the cell. The target is a number in a register,
//! which the caller cannot change once it is checked, so the kernel may carry out the call.

use crate::process_tree;
use crate::sys::{Notice, Response};
use libc::c_long;
use rustix::io::Errno;
use rustix::process::{Pid, getpgid};
use std::collections::HashSet;
use std::os::fd::BorrowedFd;

/// Their first argument is the target.
pub const CALLS: &[c_long] = &[
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];

/// Each with the first argument that makes the second a single process.
pub const PRIORITIES: [(c_long, u32); 2] = [(libc::SYS_setpriority, 0), (libc::SYS_ioprio_set, 1)];

/// A process, or if negative a process group. `None` for a call that has no such target.
pub fn of(notice: &Notice) -> Option<i32> {
    let argument = match notice.number {
        libc::SYS_setpriority | libc::SYS_ioprio_set => 1,
        libc::SYS_fcntl => 2,
        call => CALLS.contains(&call).then_some(0)?,
    };
    Some(notice.args[argument] as i32)
}

pub fn judge(proc: BorrowedFd<'_>, init: Pid, notice: &Notice, target: i32) -> Response {
    let init = init.as_raw_pid();
    let inside = match target {
        0 => true,
        // Everything that the user may signal.
        -1 => false,
        // A group lies within one session, and every session of the cell began in the cell.
        ..0 => {
            let group = target.checked_neg().and_then(Pid::from_raw).filter(|_| target != -init);
            let is_member =
                |pid| Pid::from_raw(pid).and_then(|pid| getpgid(Some(pid)).ok()) == group;
            group.is_some()
                && process_tree::descendants(proc, init, &HashSet::new()).into_iter().any(is_member)
        }
        _ => target == notice.thread as i32 || descends(proc, target, init),
    };
    // As in a PID namespace, other processes do not exist.
    if inside { Response::Proceed } else { Response::Done(Err(Errno::SRCH.into())) }
}

fn descends(proc: BorrowedFd<'_>, pid: i32, ancestor: i32) -> bool {
    let mut at = pid;
    for _ in 0..1 << 16 {
        match process_tree::status(proc, at).map(|status| status.parent) {
            Some(parent) if parent == ancestor => return true,
            Some(parent @ 1..) => at = parent,
            // A parent ended meanwhile, and its children have another now.
            None if at != pid => at = pid,
            _ => break,
        }
    }
    false
}
