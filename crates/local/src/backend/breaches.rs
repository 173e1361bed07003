//! Ending a job's processes when it passes a limit, and telling the calls that this cut short.

use super::LocalBackend;
use crate::limits::Breach;
use pinion_fs::locked;
use pinion_store::log::Event;
use std::sync::Mutex;

/// How many times a limit was passed, and the last message.
#[derive(Default)]
pub(super) struct Breaches(Mutex<(u64, String)>);

impl Breaches {
    /// To give to [`breach_since`](Self::breach_since) later.
    pub fn mark(&self) -> u64 {
        locked(&self.0).0
    }

    pub fn breach_since(&self, mark: u64) -> Option<String> {
        let breaches = locked(&self.0);
        (breaches.0 > mark).then(|| breaches.1.clone())
    }
}

impl LocalBackend {
    pub(super) fn check_processes(&self) {
        if let Some(breach) = self.watch.check_processes(self.live_cells().iter().map(|it| &**it)) {
            self.end_processes(breach);
        }
    }

    pub(super) fn check_disk(&self) {
        let thin = |bytes| self.with_checkpoints(|it, view| it.thin(view, bytes));
        self.watch.check_disk_after(thin, |breach| self.end_processes(breach));
    }

    fn end_processes(&self, breach: Breach) {
        let (limit, what) = (breach.key(), breach.what());
        let message = format!("The job {what} (limits.{limit}), so its processes were ended.");
        // They end even if that cannot be logged.
        let _ = self.state.log().append(&Event::Limit { limit, message: &message });
        // Held until the cells are empty, so that no later call is caught in this.
        let mut breaches = locked(&self.breaches.0);
        *breaches = (breaches.0 + 1, message);
        for cell in self.live_cells() {
            if cell.empty().is_err() {
                cell.kill();
            }
        }
    }
}
