//! The same rules for 32-bit x86 programs, whose system calls have other numbers.

use super::bpf::{Code, allow, fail, when};
use libc::c_long;
use std::collections::BTreeMap;

pub const ARCHITECTURE: u32 = 0x4000_0003;
const SOCKETCALL: c_long = 102;
/// From here on, every architecture has the same numbers.
const FIRST_SHARED: c_long = 424;

/// Each 32-bit number with the call that it stands for.
const NUMBERS: &[(c_long, c_long)] = &[
    (21, libc::SYS_mount),
    (22, libc::SYS_umount2),
    (38, libc::SYS_rename),
    (51, libc::SYS_acct),
    (52, libc::SYS_umount2),
    (54, libc::SYS_ioctl),
    (87, libc::SYS_swapon),
    (88, libc::SYS_reboot),
    (103, libc::SYS_syslog),
    (111, libc::SYS_vhangup),
    (115, libc::SYS_swapoff),
    (128, libc::SYS_init_module),
    (129, libc::SYS_delete_module),
    (131, libc::SYS_quotactl),
    (217, libc::SYS_pivot_root),
    (283, libc::SYS_kexec_load),
    (286, libc::SYS_add_key),
    (287, libc::SYS_request_key),
    (288, libc::SYS_keyctl),
    (302, libc::SYS_renameat),
    (336, libc::SYS_perf_event_open),
    (338, libc::SYS_fanotify_init),
    (342, libc::SYS_open_by_handle_at),
    (346, libc::SYS_setns),
    (350, libc::SYS_finit_module),
    (353, libc::SYS_renameat2),
    (357, libc::SYS_bpf),
    (359, libc::SYS_socket),
    (360, libc::SYS_socketpair),
    (374, libc::SYS_userfaultfd),
];

pub fn translate(rules: &BTreeMap<c_long, Code>) -> BTreeMap<c_long, Code> {
    let own = NUMBERS.iter().filter_map(|(number, call)| Some((*number, rules.get(call)?.clone())));
    let shared = rules.range(FIRST_SHARED..).map(|(number, code)| (*number, code.clone()));
    // This call keeps a socket's family in memory, which a filter cannot read.
    let (socket, socketpair) = (1, 8);
    let socketcall = when(0, &[socket, socketpair], fail(libc::ENOSYS), allow());
    own.chain(shared).chain([(SOCKETCALL, socketcall)]).collect()
}

/// The 64-bit number of a call that has a rule.
pub fn native(number: c_long) -> Option<c_long> {
    NUMBERS.iter().find(|(own, _)| *own == number).map(|(_, call)| *call)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_has_its_32_bit_number() {
        let rules = crate::inside::filter::rules();
        let calls = rules.keys().chain(crate::inside::filter::RENAMES);
        let lacking =
            calls.filter(|call| **call < FIRST_SHARED && NUMBERS.iter().all(|it| it.1 != **call));
        // 32-bit x86 has no such call.
        assert_eq!(lacking.collect::<Vec<_>>(), [&libc::SYS_kexec_file_load]);
    }
}
