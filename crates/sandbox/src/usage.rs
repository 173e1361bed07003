//! What a cell's processes use.

use crate::process_tree;
use std::os::fd::BorrowedFd;

/// What a cell's commands use at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Processes and threads.
    pub tasks: u64,
    /// Resident memory that no file backs.
    pub memory_bytes: u64,
}

impl Usage {
    pub(crate) fn of<'a>(
        proc: BorrowedFd<'_>,
        processes: impl Iterator<Item = &'a process_tree::Status>,
    ) -> Self {
        let page = rustix::param::page_size() as u64;
        let mut usage = Self::default();
        for process in processes {
            let statm = process_tree::read(proc, process.pid, "statm").unwrap_or_default();
            let mut pages = statm.split(' ').skip(1).map(|field| field.parse().unwrap_or(0u64));
            let (resident, shared) = (pages.next().unwrap_or(0), pages.next().unwrap_or(0));
            usage.tasks += process.threads;
            usage.memory_bytes += resident.saturating_sub(shared) * page;
        }
        usage
    }
}
