//! The limits that the kernel does not enforce for an ordinary user, and that are therefore watched.

use super::{Keeping, Supervisor, Work};
use crate::error::{Context, Error};
use crate::log::Log;
use crate::{Record, locked};
use pinion_view::Layout;
use serde_json::json;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);

pub(super) struct Watch {
    started: Instant,
    /// Under earlier supervisors.
    ran_before: Duration,
    disk: Mutex<Disk>,
    /// How many times a limit was passed, and the last message.
    breaches: Mutex<(u64, String)>,
}

/// Walking the job's folder is slow, so it waits until the file system has lost enough room.
#[derive(Default)]
struct Disk {
    /// A copy of the project is not the job's doing.
    exempt: u64,
    used: u64,
    free: u64,
    measured: Option<(Instant, Duration)>,
}

impl Watch {
    pub fn new(record: &Record, log: &Log, work: &Work) -> Result<Self, Error> {
        let copied = work.workspace.layout() == Layout::Copy;
        let exempt = if copied { pinion_view::disk_use(&record.site().root) } else { 0 };
        let head = log.head()?;
        let used = if head.calls > 0 { record.disk_bytes().saturating_sub(exempt) } else { 0 };
        Ok(Self {
            started: Instant::now(),
            ran_before: Duration::from_millis(head.running_ms),
            disk: Mutex::new(Disk { exempt, used, free: free_bytes(record), measured: None }),
            breaches: Mutex::default(),
        })
    }

    pub fn running_time(&self) -> Duration {
        self.ran_before + self.started.elapsed()
    }

    /// To give to [`breach_since`](Self::breach_since) later.
    pub fn mark(&self) -> u64 {
        locked(&self.breaches).0
    }

    pub fn breach_since(&self, mark: u64) -> Option<String> {
        let breaches = locked(&self.breaches);
        (breaches.0 > mark).then(|| breaches.1.clone())
    }
}

fn free_bytes(record: &Record) -> u64 {
    rustix::fs::statvfs(record.dir())
        .map_or(0, |system| system.f_bavail.saturating_mul(system.f_frsize))
}

pub(super) fn watch(supervisor: &Arc<Supervisor>) -> Result<(), Error> {
    let supervisor = Arc::downgrade(supervisor);
    let watcher = move || {
        for tick in 1_u64.. {
            std::thread::sleep(TICK);
            let Some(supervisor) =
                supervisor.upgrade().filter(|supervisor| !supervisor.is_stopped())
            else {
                return;
            };
            supervisor.check_time();
            supervisor.check_processes();
            supervisor.check_disk();
            if tick % 20 == 0 {
                // So that a killed supervisor's time still counts.
                let _ = supervisor.log.set_running_time(supervisor.limits.running_time());
            }
        }
    };
    crate::spawn_soon(watcher).context("start watching the job's limits")
}

impl Supervisor {
    pub(super) fn check_time(&self) {
        let seconds = self.gate().plan().limits.job_seconds.get();
        if self.limits.running_time() >= Duration::from_secs(seconds) {
            self.end(
                "limit",
                &format!("it ran for {seconds} seconds (limits.job_seconds)"),
                Keeping::Files,
            );
        }
    }

    pub(super) fn check_processes(&self) {
        let gate = self.gate();
        let limits = &gate.plan().limits;
        let usages: Vec<_> = self.live_cells().iter().map(|cell| cell.usage()).collect();
        let memory: u64 = usages.iter().map(|usage| usage.memory_bytes).sum();
        if usages.iter().map(|usage| usage.tasks).sum::<u64>() > limits.processes.get() {
            self.breach(
                "processes",
                &format!("had over {} processes and threads", limits.processes.get()),
            );
        } else if let Some(most) = limits.memory_mb.filter(|most| memory > most.get() << 20) {
            self.breach("memory_mb", &format!("used over {} MB of memory", most.get()));
        }
    }

    pub(super) fn check_disk(&self) {
        let megabytes = self.gate().plan().limits.disk_mb.get();
        let limit = megabytes << 20;
        let mut disk = locked(&self.limits.disk);
        let free = free_bytes(&self.record);
        let (age, cost) =
            disk.measured.map_or((self.limits.started.elapsed(), Duration::ZERO), |(at, cost)| {
                (at.elapsed(), cost)
            });
        // Others free room too, which hides the job's growth, so measure now and then anyway.
        let overdue = age > Duration::from_secs(2).max(cost * 200);
        let crowded = disk.free.saturating_sub(free) > limit.saturating_sub(disk.used).max(1 << 16);
        disk.free = disk.free.max(free);
        if !(overdue || crowded) {
            return;
        }
        let (before, started) = (disk.used, Instant::now());
        disk.used = self.record.disk_bytes().saturating_sub(disk.exempt);
        (disk.free, disk.measured) = (free, Some((Instant::now(), started.elapsed())));
        // A job over its limit may still clean up, and its log may still grow a little.
        if disk.used > limit && (before <= limit || disk.used > before + (1 << 20)) {
            self.breach("disk_mb", &format!("wrote over {megabytes} MB"));
            disk.used = self.record.disk_bytes().saturating_sub(disk.exempt);
        } else if disk.used > limit {
            disk.used = disk.used.min(before);
        }
    }

    fn breach(&self, key: &str, what: &str) {
        let message = format!("The job {what} (limits.{key}), so its processes were ended.");
        let _ = self.log.append("limit", json!({ "limit": key, "message": message }));
        // Held until the cells are empty, so that no later call is caught in this.
        let mut breaches = locked(&self.limits.breaches);
        *breaches = (breaches.0 + 1, message);
        for cell in self.live_cells() {
            if cell.empty().is_err() {
                cell.kill();
            }
        }
    }
}
