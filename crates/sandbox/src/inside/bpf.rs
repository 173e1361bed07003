//! Assembles seccomp programs.
//!
//! Each is a search tree, not seccompiler's chain: the kernel runs the program once for every
//! number at installation, which for a chain costs more than the rest of a cell.

use libc::{
    BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter,
};
use std::collections::BTreeMap;

#[cfg(target_arch = "x86_64")]
pub const NATIVE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub const NATIVE: u32 = 0xc000_00b7;

/// `file_setattr`, the last that was looked at. Newer calls, and x32's, do not exist.
const NEWEST: c_long = 469;

pub type Code = Vec<sock_filter>;

/// Takes each architecture with its rules. A call of any other kills the process.
pub fn assemble(architectures: Vec<(u32, BTreeMap<c_long, Code>)>) -> Code {
    let mut program = vec![load(4)];
    for (architecture, rules) in architectures {
        let code = [vec![load(0)], search(&ranges(rules))].concat();
        program.push(jump(BPF_JEQ, architecture, 1, 0));
        program.push(jump(libc::BPF_JA, code.len() as u32, 0, 0));
        program.extend(code);
    }
    program.push(verdict(libc::SECCOMP_RET_KILL_PROCESS));
    program
}

/// Each range runs from its number up to the next range's.
fn ranges(rules: BTreeMap<c_long, Code>) -> Vec<(c_long, Code)> {
    let mut ranges = BTreeMap::from([(0, allow()), (NEWEST + 1, fail(libc::ENOSYS))]);
    for (call, code) in rules {
        ranges.insert(call, code);
        ranges.entry(call + 1).or_insert_with(allow);
    }
    let mut ranges: Vec<_> = ranges.into_iter().collect();
    ranges.dedup_by(|next, range| matches!((&*next.1, &*range.1), ([a], [b]) if a.k == b.k));
    ranges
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
