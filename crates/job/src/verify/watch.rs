//! The plan's limits for a cell that runs while no supervisor does.

use super::room::Ending;
use pinion_gate::plan::Limits;
use pinion_sandbox::Cell;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(50);

/// Does `work`, and ends the cell if it passes a limit meanwhile. It writes to `folders`.
pub fn during<T>(
    cell: &Cell,
    limits: &Limits,
    folders: &[PathBuf],
    work: impl FnOnce() -> T,
) -> (T, Option<Ending>) {
    let (working, done) = mpsc::channel::<()>();
    let watcher = move || {
        let mut ticks =
            (1_u64..).take_while(|_| done.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout));
        let ending =
            ticks.find_map(|tick| breach(cell, limits, if tick % 10 == 0 { folders } else { &[] }));
        ending.inspect(|_| cell.kill())
    };
    std::thread::scope(|scope| {
        let watcher = std::thread::Builder::new().spawn_scoped(scope, watcher);
        let result = work();
        drop(working);
        (result, watcher.ok().and_then(|watcher| watcher.join().ok()).flatten())
    })
}

fn breach(cell: &Cell, limits: &Limits, folders: &[PathBuf]) -> Option<Ending> {
    let usage = cell.usage();
    let disk: u64 = folders.iter().map(|folder| pinion_view::disk_use(folder)).sum();
    let key = if is_interrupted() {
        return Some(Ending::unable("was interrupted", "run the command again"));
    } else if usage.tasks > limits.processes.get() {
        "processes"
    } else if limits.memory_mb.is_some_and(|most| usage.memory_bytes >> 20 > most.get()) {
        "memory_mb"
    } else if disk >> 20 > limits.disk_mb.get() {
        "disk_mb"
    } else {
        return None;
    };
    Some(Ending::unable(format!("passed limits.{key}"), "raise that limit if it needs more"))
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
