//! Giving the running work cell the folders that a newly pinned plan adds.

use crate::cells::{Parts, Scratch};
use pinion_error::Error;
use pinion_gate::Gate;
use pinion_job::JobState;
use pinion_job::approvals::replace::added_at_once;
use pinion_sandbox::Cell;
use std::sync::Arc;

/// Drop it after the cell.
pub(super) struct Widening {
    /// The last that was looked at.
    gate: Arc<Gate>,
    /// Its `outside` and `cache` are what the cell has.
    mounted: pinion_gate::Plan,
    scratch: Vec<Scratch>,
}

impl Widening {
    pub fn new(gate: Arc<Gate>) -> Self {
        let mut mounted = pinion_gate::Plan::default();
        mounted.files.outside.clone_from(&gate.plan().files.outside);
        mounted.files.cache.clone_from(&gate.plan().files.cache);
        Self { gate, mounted, scratch: Vec::new() }
    }

    /// A failure is reported once, and the cell goes on without the rest.
    pub fn catch_up(&mut self, state: &JobState, cell: &Cell) -> Result<(), Error> {
        let (record, gate) = (state.record(), state.gate());
        if Arc::ptr_eq(&std::mem::replace(&mut self.gate, Arc::clone(&gate)), &gate) {
            return Ok(());
        }
        let added = added_at_once(record, &self.mounted, gate.plan());
        if added.files.outside.is_empty() && added.files.cache.is_empty() {
            return Ok(());
        }
        self.mounted.files.outside.extend(added.files.outside.iter().cloned());
        self.mounted.files.cache.extend(added.files.cache.iter().cloned());
        let mut scratch = Scratch::new(record)?;
        let parts = Parts::new(record, &added);
        let mut mounts = parts.outside(&mut scratch)?;
        mounts.extend(parts.shared_caches(&mut scratch)?);
        self.scratch.push(scratch);
        cell.add(mounts).map_err(|error| {
            let help =
                format!("`pinion kill --job {}` stops it, and keeps its work", record.name());
            error.within("cannot show the plan's new folders to the running job").with_help(help)
        })
    }
}
