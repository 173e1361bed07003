//! What a cell's commands use, as `/proc` tells it.

use crate::process_tree::{self, Status};
use rustix::fs::{AtFlags, Mode, OFlags, openat, readlinkat, statat};
use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd};

/// A cell's commands at one moment.
#[derive(Default)]
pub struct Usage<'a>(Vec<(BorrowedFd<'a>, Status)>);

/// The sizes of open memfds, by inode.
type Memfds = HashMap<u64, u64>;

impl<'a> Usage<'a> {
    pub(crate) fn of(proc: BorrowedFd<'a>, processes: impl Iterator<Item = Status>) -> Self {
        Self(processes.map(|process| (proc, process)).collect())
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Processes and threads.
    pub fn tasks(&self) -> u64 {
        self.0.iter().map(|(_, process)| process.threads).sum()
    }

    /// Whether they hold more than this of memory that no file on disk backs. A page counts once.
    pub fn has_more_memory_than(&self, bytes: u64) -> bool {
        let processes = || self.0.iter().map(|(proc, process)| (*proc, process.pid));
        let memfds: Memfds = processes().flat_map(|(proc, pid)| memfds(proc, pid)).collect();
        let in_memfds: u64 = memfds.values().sum();
        let share = |(proc, pid)| share(proc, pid, &memfds).unwrap_or_else(|| resident(proc, pid));
        // Working out shares walks every page table, so the quick bound comes first.
        in_memfds + processes().map(|(proc, pid)| resident(proc, pid)).sum::<u64>() > bytes
            && in_memfds + processes().map(share).sum::<u64>() > bytes
    }
}

/// With every shared page in full.
fn resident(proc: BorrowedFd<'_>, pid: i32) -> u64 {
    let status = read(proc, pid, "status").unwrap_or_default();
    ["RssAnon:", "RssShmem:"].into_iter().filter_map(|key| size(&status, key)).sum()
}

/// With its part of each shared page, less those of `memfds`.
fn share(proc: BorrowedFd<'_>, pid: i32, memfds: &Memfds) -> Option<u64> {
    let sums = read(proc, pid, "smaps_rollup")?;
    let (own, shared) = (size(&sums, "Pss_Anon:")?, size(&sums, "Pss_Shmem:")?);
    let mappings = if memfds.is_empty() { String::new() } else { read(proc, pid, "smaps")? };
    let (mut counted, mut is_memfd) = (0, false);
    for line in mappings.lines() {
        if let [_, _, _, _, inode, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
            && !line.starts_with("VmFlags:")
        {
            let is_open = inode.parse().is_ok_and(|inode| memfds.contains_key(&inode));
            is_memfd = is_open && name.starts_with("/memfd:");
        } else if let Some(bytes) = size(line, "Pss:") {
            counted += if std::mem::take(&mut is_memfd) { bytes } else { 0 };
        }
    }
    Some(own + shared.saturating_sub(counted))
}

fn memfds(proc: BorrowedFd<'_>, pid: i32) -> Memfds {
    let Ok(open) = process_tree::open_folder(proc, &format!("{pid}/fd")) else {
        return Memfds::new();
    };
    let memfd = |number: i32| {
        let target = readlinkat(&open, number.to_string(), Vec::new()).ok()?;
        target.as_bytes().strip_prefix(b"/memfd:")?;
        let stat = statat(&open, number.to_string(), AtFlags::empty()).ok()?;
        Some((stat.st_ino, u64::try_from(i128::from(stat.st_blocks) * 512).ok()?))
    };
    process_tree::numbers(open.as_fd()).into_iter().filter_map(memfd).collect()
}

/// The names in it are the process's own choice, and need not be UTF-8.
fn read(proc: BorrowedFd<'_>, pid: i32, name: &str) -> Option<String> {
    let file = openat(proc, format!("{pid}/{name}"), OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::fs::File::from(file), &mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// From a line such as `Pss:  12 kB`.
fn size(text: &str, key: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    value.trim_end_matches("kB").trim().parse::<u64>().ok().map(|kilobytes| kilobytes << 10)
}
