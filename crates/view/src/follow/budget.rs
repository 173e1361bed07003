//! Holds recurring work to a twentieth of the time that passes.

use std::time::{Duration, Instant};

const SHARE: u32 = 20;
/// How far the work may run ahead of its share, so that a few quick calls all get it.
const ADVANCE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Budget {
    /// When the work done so far will have been earned.
    earned: Option<Instant>,
}

impl Budget {
    pub fn allows(&self) -> bool {
        self.earned.is_none_or(|earned| earned <= Instant::now() + ADVANCE)
    }

    pub fn spend<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (start, used) = (Instant::now(), processor_time());
        let outcome = work();
        // Time spent waiting for a busy machine is not the work's cost.
        let cost = processor_time().saturating_sub(used);
        self.earned = Some(self.earned.map_or(start, |earned| earned.max(start)) + cost * SHARE);
        outcome
    }
}

fn processor_time() -> Duration {
    let used = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
    used.try_into().unwrap_or_default()
}
