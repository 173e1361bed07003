//! What the filter must add where no namespace stands between a command and the host.

use super::{metadata, targets};
use crate::inside::bpf::{Code, NATIVE, allow, assemble, fail, notify, when, when_masked};
use crate::inside::filter::rules;
use libc::c_long;

const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
const FILE_SETATTR: c_long = 469;
const F_SETOWN_EX: u32 = 15;

/// The loopback and every Unix socket are the host's, and Landlock governs only TCP.
const NETWORK: &[c_long] = &[libc::SYS_socket, libc::SYS_bind, libc::SYS_connect];

/// The host's System V objects and message queues, and calls with an older twin that is watched.
const MISSING: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_pidfd_send_signal,
    FILE_SETATTR,
];

/// Programs that copy attributes carry on where a file system has none.
const ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
];

pub fn program() -> Code {
    let mut rules = rules();
    rules.extend(NETWORK.iter().map(|&call| (call, fail(libc::EACCES))));
    rules.extend(MISSING.iter().map(|&call| (call, fail(libc::ENOSYS))));
    rules.extend(ATTRIBUTES.iter().map(|&call| (call, fail(libc::EOPNOTSUPP))));
    rules.extend(metadata::CALLS.iter().map(|&call| (call, notify())));
    // Zero is the caller itself, or its own process group.
    rules.extend(targets::CALLS.iter().map(|&call| (call, when(0, &[0], allow(), notify()))));
    for (call, one_process) in targets::PRIORITIES {
        let target = when(1, &[0], allow(), notify());
        rules.insert(call, when(0, &[one_process], target, fail(libc::EPERM)));
    }
    // A descriptor's owner is sent signals.
    let by_pointer = when(1, &[F_SETOWN_EX], fail(libc::EPERM), allow());
    rules.insert(libc::SYS_fcntl, when(1, &[libc::F_SETOWN as u32], notify(), by_pointer));

    // One end of a datagram pair can send to any socket by its path.
    let connected = [libc::SOCK_STREAM as u32, libc::SOCK_SEQPACKET as u32];
    let pair = when_masked(1, 0xf, &connected, allow(), fail(libc::EACCES));
    rules.insert(libc::SYS_socketpair, when(0, &[libc::AF_UNIX as u32], pair, fail(libc::EACCES)));

    // File systems have requests that change a file which is open only for reading.
    let harmless = [libc::FICLONE, libc::FICLONERANGE, libc::FS_IOC_GETFLAGS].map(|it| it as u32);
    let others = when(1, &harmless, allow(), fail(libc::ENOTTY));
    let terminal = when_masked(1, 0xff00, &[u32::from(b'T') << 8], allow(), others);
    let pushes = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];
    rules.insert(libc::SYS_ioctl, when(1, &pushes, fail(libc::EPERM), terminal));
    // The monitor reads the arguments of native calls only.
    assemble(vec![(NATIVE, rules)])
}
