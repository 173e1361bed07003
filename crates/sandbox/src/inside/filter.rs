//! What the seccomp filter refuses. System calls are allowed unless named here.

use super::bpf::{Code, NATIVE, allow, assemble, fail, notify, when};
#[cfg(target_arch = "x86_64")]
use super::filter_i386;
use crate::sys::RENAME_MARK;
use libc::c_long;
use std::collections::BTreeMap;

const OPEN_TREE_ATTR: c_long = 467;

/// No ordinary program needs these, and each opens a large part of the kernel or the host.
const FORBIDDEN: &[c_long] = &[
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    OPEN_TREE_ATTR,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_setns,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_fanotify_init,
    libc::SYS_open_by_handle_at,
    libc::SYS_kexec_load,
    libc::SYS_kexec_file_load,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_delete_module,
    libc::SYS_reboot,
    libc::SYS_swapon,
    libc::SYS_swapoff,
    libc::SYS_acct,
    libc::SYS_quotactl,
    libc::SYS_quotactl_fd,
    libc::SYS_syslog,
    libc::SYS_vhangup,
];

/// Programs fall back when these seem missing. io_uring would bypass this filter, and the
/// keyrings hold the user's secrets.
const MISSING: &[c_long] = &[
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
];

pub const RENAMES: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    libc::SYS_renameat,
    libc::SYS_renameat2,
];

pub fn program(watch_renames: bool) -> Code {
    let mut rules = rules();
    if watch_renames {
        rules
            .extend(RENAMES.iter().map(|&call| (call, when(5, &[RENAME_MARK], allow(), notify()))));
    }
    assemble(vec![
        (NATIVE, rules.clone()),
        #[cfg(target_arch = "x86_64")]
        (filter_i386::ARCHITECTURE, filter_i386::translate(&rules)),
    ])
}

/// What holds at every level.
pub fn rules() -> BTreeMap<c_long, Code> {
    let mut rules: BTreeMap<c_long, Code> = BTreeMap::new();
    rules.extend(FORBIDDEN.iter().map(|&call| (call, fail(libc::EPERM))));
    rules.extend(MISSING.iter().map(|&call| (call, fail(libc::ENOSYS))));

    // These two push input into a terminal.
    let pushes = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];
    rules.insert(libc::SYS_ioctl, when(1, &pushes, fail(libc::EPERM), allow()));
    // Some families, such as vsock, ignore network namespaces.
    let netlink = [libc::NETLINK_ROUTE as u32, libc::NETLINK_SOCK_DIAG as u32];
    let netlink = when(2, &netlink, allow(), fail(libc::EPROTONOSUPPORT));
    let others = when(0, &[libc::AF_NETLINK as u32], netlink, fail(libc::EAFNOSUPPORT));
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6].map(|family| family as u32);
    rules.insert(libc::SYS_socket, when(0, &families, allow(), others));
    rules.insert(libc::SYS_socketpair, when(0, &families, allow(), fail(libc::EAFNOSUPPORT)));
    rules
}
