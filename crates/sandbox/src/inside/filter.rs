//! The seccomp program. System calls up to [`NEWEST`] are allowed unless named here. Newer ones,
//! and x32's, do not exist.
//!
//! It is a search tree, not seccompiler's chain: the kernel runs the program once for every
//! number at installation, which for a chain costs more than the rest of a cell.

use crate::sys::RENAME_MARK;
use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter,
};
use std::collections::BTreeMap;

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// `file_setattr`, the last that was looked at.
const NEWEST: c_long = 469;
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

pub type Code = Vec<sock_filter>;

pub fn program(watch_renames: bool) -> Code {
    let mut rules = rules();
    if watch_renames {
        rules
            .extend(RENAMES.iter().map(|&call| (call, when(5, &[RENAME_MARK], allow(), notify()))));
    }
    assemble(rules)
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

pub fn assemble(rules: BTreeMap<c_long, Code>) -> Code {
    // Each range runs from its number up to the next range's.
    let mut ranges = BTreeMap::from([(0, allow()), (NEWEST + 1, fail(libc::ENOSYS))]);
    for (call, code) in rules {
        ranges.insert(call, code);
        ranges.entry(call + 1).or_insert_with(allow);
    }
    let mut program = vec![load(4), jump(BPF_JEQ, ARCHITECTURE, 1, 0)];
    program.extend([verdict(libc::SECCOMP_RET_KILL_PROCESS), load(0)]);
    program.extend(search(&ranges.into_iter().collect::<Vec<_>>()));
    program
}

fn search(ranges: &[(c_long, Code)]) -> Code {
    let (below, above) = ranges.split_at(ranges.len() / 2);
    match above {
        [(_, code)] if below.is_empty() => code.clone(),
        [(first, _), ..] => {
            let below = search(below);
            // A conditional jump reaches only 255 steps, so it hops over one that has no limit.
            let test = match u8::try_from(below.len()) {
                Ok(length) => vec![jump(BPF_JGE, *first as u32, length, 0)],
                Err(_) => vec![
                    jump(BPF_JGE, *first as u32, 0, 1),
                    jump(libc::BPF_JA, below.len() as u32, 0, 0),
                ],
            };
            [test, below, search(above)].concat()
        }
        [] => fail(libc::ENOSYS),
    }
}

/// Tests the low half of an argument, which is all that the kernel reads of an `int`.
pub fn when(argument: u32, values: &[u32], then: Code, otherwise: Code) -> Code {
    let mut code = vec![load(16 + 8 * argument)];
    for (index, &value) in values.iter().enumerate() {
        code.push(jump(BPF_JEQ, value, (values.len() - 1 - index + otherwise.len()) as u8, 0));
    }
    [code, otherwise, then].concat()
}

/// As [`when`], for the bits of `mask` only.
pub fn when_masked(argument: u32, mask: u32, values: &[u32], then: Code, otherwise: Code) -> Code {
    let mut code = when(argument, values, then, otherwise);
    let and = (libc::BPF_ALU | libc::BPF_AND | BPF_K) as u16;
    code.insert(1, sock_filter { code: and, jt: 0, jf: 0, k: mask });
    code
}

pub fn allow() -> Code {
    vec![verdict(libc::SECCOMP_RET_ALLOW)]
}

pub fn notify() -> Code {
    vec![verdict(libc::SECCOMP_RET_USER_NOTIF)]
}

pub fn fail(errno: i32) -> Code {
    vec![verdict(libc::SECCOMP_RET_ERRNO | errno as u32)]
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(test: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt, jf, k }
}

fn verdict(k: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k }
}
