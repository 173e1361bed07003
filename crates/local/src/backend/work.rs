//! The work cell, from building the job's view to clearing it away.

use super::{Keeping, ports};
use crate::cells::{self, Parts, Scratch};
use pinion_error::Error;
use pinion_fs::locked;
use pinion_job::{JobState, StoredJob};
use pinion_sandbox::{Cell, Starting};
use pinion_store::log::Medium;
use pinion_store::{JobLock, Record};
use pinion_view::Workspace;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A survey this recent needs no second look.
const FRESH: Duration = Duration::from_millis(10);

/// The work cell and what it stands on. The fields are in the order in which they must go.
pub struct Work {
    _ports: Vec<pinion_net::Forward>,
    pub cell: Arc<Cell>,
    _scratch: Scratch,
    pub workspace: Workspace,
    _sync: SyncOnDrop,
    pub(super) lock: JobLock,
    /// When a new view was surveyed, until its first call.
    surveyed: Mutex<Option<Instant>>,
    state: Arc<JobState>,
}

/// Makes the job's changes durable, whichever thread is the last to let go of its work.
struct SyncOnDrop(Record);

impl Drop for SyncOnDrop {
    fn drop(&mut self) {
        // A job that could not be synced stays marked, and is held after a power cut.
        let _ = self.0.sync();
    }
}

impl Work {
    pub(super) fn start(
        state: &Arc<JobState>,
        lock: JobLock,
        starting: Starting,
    ) -> Result<Self, Error> {
        let (record, gate) = (state.record(), &*state.gate());
        cells::level::check_plan(record.level(), gate.plan())?;
        cells::sweep(record);
        let layout = cells::level::layout(record.level());
        record.mark_unsynced()?;
        let sync = SyncOnDrop(record.clone());
        let is_new = !record.has_view();
        let workspace = match record.workspace(gate)? {
            Some(workspace) => workspace,
            None => Workspace::create(gate, record.dir(), &record.site().home, layout)?,
        };
        let surveyed = Mutex::new(is_new.then(Instant::now));
        let (parts, mut scratch) = (Parts::new(record, gate.plan()), Scratch::new(record)?);
        let mut own = parts.shared_home()?;
        own.extend(parts.shared_caches(&mut scratch)?);
        own.extend(parts.view(&workspace.trees(), &mut scratch)?);
        let mut spec = parts.spec(own, &mut scratch)?;
        spec.listen = ports::reachable(gate.plan());
        spec.lock = Some(lock.share()?);

        let site = record.site().clone();
        let tidy = || {
            pinion_job::defer_threads(move |deadline| pinion_store::trash::empty(&site, deadline))
        };
        let mut cell = cells::finish_while(starting, spec, tidy)?;
        let mut ports = ports::reach(cell.take_listeners());
        let cell = Arc::new(cell);
        ports.extend(ports::publish(gate.plan(), &cell)?);
        state.learn_revealed(&workspace.revealed())?;
        let state = Arc::clone(state);
        Ok(Self {
            _ports: ports,
            cell,
            _scratch: scratch,
            workspace,
            _sync: sync,
            lock,
            surveyed,
            state,
        })
    }

    /// Lets the next call see what the person has saved since the last.
    pub fn catch_up(&self) -> Result<(), Error> {
        if locked(&self.surveyed).take().is_some_and(|at| at.elapsed() < FRESH) {
            return self.state.learn_revealed(&self.workspace.revealed());
        }
        self.workspace.before_call()?;
        self.cell.refresh()?;
        self.state.learn_revealed(&self.workspace.revealed())
    }

    /// The cell is either `emptied` or killed. A job that changed nothing keeps no view.
    pub(super) fn close(self, record: &Record, emptied: bool, keeping: Keeping) {
        let Self { _ports: ports, cell, _scratch: scratch, workspace, _sync: sync, lock, .. } =
            self;
        drop(ports);
        if !emptied {
            cell.wait_until_gone();
        }
        let untouched = workspace.is_untouched();
        let bare = untouched && !cells::hold_files(record);
        match Arc::try_unwrap(cell) {
            Ok(cell) if emptied && bare => {
                cell.release();
                pinion_store::trash::take_folders(record);
            }
            Ok(cell) => {
                drop(cell);
                // Copies are large, and must not wait for another job.
                if cells::medium(record) == Medium::Disk {
                    pinion_store::trash::take(record, scratch.paths());
                }
            }
            Err(shared) => shared.kill(),
        }
        drop(scratch);
        if untouched {
            let _ = workspace.remove();
            if bare || keeping == Keeping::Nothing {
                cells::forget(record);
            }
        } else {
            // A last look tells the person's earlier saves from later ones. Without it, they conflict.
            let _ = workspace.before_call();
        }
        drop(sync);
        drop(lock);
    }
}
