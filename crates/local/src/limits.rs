//! Watching the limits that the kernel does not enforce.

use pinion_fs::{disk_use, locked};
use pinion_gate::plan::Limits;
use pinion_sandbox::{Cell, Usage};
use pinion_store::log::Enforcement;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);

/// A limit that was passed, with the plan's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Processes(u64),
    Memory(u64),
    Disk(u64),
}

impl Breach {
    /// Its name in `[limits]`.
    pub fn key(self) -> &'static str {
        match self {
            Self::Processes(_) => "processes",
            Self::Memory(_) => "memory_mb",
            Self::Disk(_) => "disk_mb",
        }
    }

    /// Ends a sentence that starts with "The job".
    pub fn what(self) -> String {
        match self {
            Self::Processes(most) => format!("had over {most} processes and threads"),
            Self::Memory(most) => format!("used over {most} MB of memory"),
            Self::Disk(most) => format!("wrote over {most} MB"),
        }
    }
}

/// Why a cell was ended early. It reads as the end of a sentence that starts with "it".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cutoff {
    Interrupted,
    Limit(Breach),
}

impl Cutoff {
    pub fn help(self) -> &'static str {
        match self {
            Self::Interrupted => "run the command again",
            Self::Limit(_) => "raise that limit if it needs more",
        }
    }
}

impl fmt::Display for Cutoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => f.write_str("was interrupted"),
            Self::Limit(breach) => write!(f, "passed limits.{}", breach.key()),
        }
    }
}

pub struct Watch {
    limits: Limits,
    /// Any folder of the file system that `folders` are on.
    volume: PathBuf,
    folders: Vec<PathBuf>,
    /// Bytes in `folders` that are not the job's doing.
    exempt: u64,
    disk: Mutex<Disk>,
}

/// Walking the folders is slow, so it waits until the file system has lost enough room.
struct Disk {
    used: u64,
    free: u64,
    measured: Instant,
    cost: Duration,
}

impl Watch {
    /// The cells write to `folders`, which count as empty.
    pub fn new(limits: &Limits, volume: &Path, folders: Vec<PathBuf>) -> Self {
        let (free, measured) = (free_bytes(volume), Instant::now());
        let disk = Mutex::new(Disk { used: 0, free, measured, cost: Duration::ZERO });
        Self { limits: limits.clone(), volume: volume.into(), folders, exempt: 0, disk }
    }

    pub fn exempting(self, bytes: u64) -> Self {
        Self { exempt: bytes, ..self }
    }

    /// For folders that hold an earlier run's files.
    pub fn count_what_is_there(&self) {
        locked(&self.disk).used = self.measure();
    }

    fn measure(&self) -> u64 {
        self.folders.iter().map(|folder| disk_use(folder)).sum::<u64>().saturating_sub(self.exempt)
    }

    /// Memory that the kernel limits is not looked at.
    pub fn check_processes<'a>(
        &self,
        cells: impl IntoIterator<Item = &'a Cell>,
        memory: Enforcement,
    ) -> Option<Breach> {
        let usage = cells.into_iter().map(Cell::usage).fold(Usage::default(), Usage::and);
        let processes = self.limits.processes.get();
        if usage.tasks() > processes {
            return Some(Breach::Processes(processes));
        }
        let megabytes = self.limits.memory_mb.filter(|_| matches!(memory, Enforcement::Watched));
        let megabytes = megabytes.map(|most| most.get());
        megabytes.filter(|most| usage.has_more_memory_than(most << 20)).map(Breach::Memory)
    }

    /// `end_processes` is called on a breach, which counts once for all who look meanwhile.
    pub fn check_disk(&self, end_processes: impl FnOnce(Breach)) {
        self.check_disk_after(|_| {}, end_processes);
    }

    /// The same, but `make_room` is first asked to free so many bytes.
    pub fn check_disk_after(
        &self,
        make_room: impl FnOnce(u64),
        end_processes: impl FnOnce(Breach),
    ) {
        let megabytes = self.limits.disk_mb.get();
        let limit = megabytes << 20;
        let mut disk = locked(&self.disk);
        let free = free_bytes(&self.volume);
        // Others free room too, which hides the job's growth, so measure now and then anyway.
        let overdue = disk.measured.elapsed() > Duration::from_secs(2).max(disk.cost * 200);
        let crowded = disk.free.saturating_sub(free) > limit.saturating_sub(disk.used).max(1 << 16);
        disk.free = disk.free.max(free);
        if !(overdue || crowded) {
            return;
        }
        let (before, started) = (disk.used, Instant::now());
        let mut used = self.measure();
        if used > limit {
            // With some to spare, so that this is not needed after every call.
            make_room(used - limit + limit / 8);
            used = self.measure();
        }
        *disk = Disk { used, free, measured: Instant::now(), cost: started.elapsed() };
        // A job over its limit may still clean up, and its log may still grow a little.
        if used > limit && (before <= limit || used > before + (1 << 20)) {
            end_processes(Breach::Disk(megabytes));
            disk.used = self.measure();
        } else if used > limit {
            disk.used = used.min(before);
        }
    }

    /// For a cell that runs while no pipeline does: does `work`, and ends the cell if it passes a
    /// limit meanwhile.
    pub fn during<T>(&self, cell: &Cell, work: impl FnOnce() -> T) -> (T, Option<Cutoff>) {
        let (working, done) = mpsc::channel::<()>();
        let watcher = move || {
            while done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let mut breach = self.check_processes([cell], Enforcement::Watched);
                self.check_disk(|passed| breach = Some(passed));
                let interrupted = is_interrupted().then_some(Cutoff::Interrupted);
                if let Some(cutoff) = interrupted.or(breach.map(Cutoff::Limit)) {
                    cell.kill();
                    return Some(cutoff);
                }
            }
            None
        };
        std::thread::scope(|scope| {
            let watcher = std::thread::Builder::new().spawn_scoped(scope, watcher);
            let result = work();
            drop(working);
            (result, watcher.ok().and_then(|watcher| watcher.join().ok()).flatten())
        })
    }
}

fn free_bytes(volume: &Path) -> u64 {
    rustix::fs::statvfs(volume).map_or(0, |system| system.f_bavail.saturating_mul(system.f_frsize))
}

/// `run` holds signals back for a command that has yet to start, and Ctrl-C must still work.
fn is_interrupted() -> bool {
    const HUP_INT_QUIT_TERM: u64 = 1 | 1 << 1 | 1 << 2 | 1 << 14;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
    pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
        & HUP_INT_QUIT_TERM
        != 0
}
