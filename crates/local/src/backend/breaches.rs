//! Ending a job's processes when it passes a limit, and telling the calls that this cut short.

use super::LocalBackend;
use crate::limits::Breach;
use pinion_fs::locked;
use pinion_sandbox::{Cell, Resources};
use pinion_store::log::{Enforcement, Event};
use std::sync::{Arc, Mutex};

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
        if let Some(cgroup) = self.cgroup.as_ref().filter(|it| it.ran_out_of_memory()) {
            let mut breaches = locked(&self.breaches.0);
            // Another thread may have dealt with it meanwhile.
            if cgroup.ran_out_of_memory() {
                let megabytes = cgroup.enforced().memory_bytes.unwrap_or(0) >> 20;
                self.end_processes(&mut breaches, Breach::Memory(megabytes), &self.command_cells());
                cgroup.forget_oom();
            }
        }
        let (commands, client) = (self.command_cells(), locked(&self.client).upgrade());
        let memory = self.enforcement(|limits| limits.memory_bytes, Enforcement::Watched);
        if let Some(breach) = self.watch.check_processes(commands.iter().map(|it| &**it), memory) {
            self.end_processes(&mut locked(&self.breaches.0), breach, &commands);
        }
        // A wrapped client has the same allowance to itself, so that it outlives a command's breach.
        if let Some(breach) = self.watch.check_processes(client.as_deref(), Enforcement::Watched) {
            self.end_processes(&mut locked(&self.breaches.0), breach, &self.live_cells());
        }
    }

    pub(super) fn check_disk(&self) {
        let thin = |bytes| self.with_checkpoints(|it, view| it.thin(view, bytes));
        self.watch.check_disk_after(thin, |breach| {
            self.end_processes(&mut locked(&self.breaches.0), breach, &self.live_cells());
        });
    }

    /// `otherwise` is how the limit is held where no cgroup enforces it.
    pub(super) fn enforcement(
        &self,
        limit: fn(Resources) -> Option<u64>,
        otherwise: Enforcement,
    ) -> Enforcement {
        let enforced = self.cgroup.as_ref().and_then(|cgroup| limit(cgroup.enforced()));
        enforced.map_or(otherwise, |_| Enforcement::Enforced)
    }

    fn command_cells(&self) -> Vec<Arc<Cell>> {
        let client = locked(&self.client).clone();
        let mut cells = self.live_cells();
        cells.retain(|cell| Arc::as_ptr(cell) != client.as_ptr());
        cells
    }

    /// `breaches` stays locked until the cells are empty, so that no later call is caught in this.
    fn end_processes(&self, breaches: &mut (u64, String), breach: Breach, cells: &[Arc<Cell>]) {
        let (limit, what) = (breach.key(), breach.what());
        let message = format!("The job {what} (limits.{limit}), so its processes were ended.");
        // They end even if that cannot be logged.
        let _ = self.state.log().append(&Event::Limit { limit, message: &message });
        *breaches = (breaches.0 + 1, message);
        for cell in cells {
            if cell.empty().is_err() {
                cell.kill();
            }
        }
    }
}
