//! Changes that are not kept, on hosts that have an overlay for them and on those that have not.

use super::Scratch;
use pinion_changes::Change;
use pinion_error::{Context, Error};
use pinion_gate::Gate;
use pinion_sandbox::{Cell, Mount};
use pinion_store::log::Medium;
use pinion_store::{Level, Record};
use pinion_view::{ThrowawayCopy, Workspace};
use std::fs;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

pub fn medium(record: &Record) -> Medium {
    match record.level() {
        Level::Landlock => Medium::Copies,
        Level::Namespaces if pinion_view::can_hold_layers(record.dir()) => Medium::Disk,
        Level::Namespaces => Medium::Memory,
    }
}

/// The size of one layer in memory, which the watch on `limits.disk_mb` does not see.
pub(super) fn memory_bytes(record: &Record) -> Result<u64, Error> {
    let system = rustix::system::sysinfo();
    let memory = system.totalram.saturating_mul(system.mem_unit.into());
    Ok(record.gate()?.plan().limits.disk_mb.get().saturating_mul(1 << 20).min(memory / 4))
}

/// Where a throwaway layer's changes are.
pub enum Throwaway {
    Upper(PathBuf),
    Memory,
    Copy(ThrowawayCopy),
}

impl Scratch {
    /// A layer over `lower` that is gone with this.
    pub fn throwaway(&mut self, lower: &[PathBuf], at: &Path) -> Result<(Mount, Throwaway), Error> {
        match (self.medium, lower) {
            (Medium::Disk, _) => {
                let upper = self.folder()?;
                if let Some(top) = lower.first().and_then(|top| top.metadata().ok()) {
                    fs::set_permissions(&upper, top.permissions()).context("prepare a layer")?;
                }
                Ok((Mount::overlay(lower, &upper, &self.folder()?, at), Throwaway::Upper(upper)))
            }
            (Medium::Memory, [tree]) => Ok((
                Mount::in_memory(tree, &[] as &[&Path], self.memory_bytes, at),
                Throwaway::Memory,
            )),
            (Medium::Copies, [tree]) => {
                let copy = ThrowawayCopy::make(tree, &self.path())?;
                Ok((Mount::writable(copy.root(), at), Throwaway::Copy(copy)))
            }
            _ => Err(Error::new(
                "the job's view is an overlay, but its folder can no longer hold one",
            )
            .with_help("move the state folder back, or start a new job")),
        }
    }
}

impl Throwaway {
    /// What the ended `cell` changed in the project, compared with the job's `view`.
    pub fn changes(
        &self,
        cell: &Cell,
        gate: &Gate,
        workspace: &Workspace,
        view: BorrowedFd<'_>,
    ) -> Result<Vec<Change>, Error> {
        Ok(match self {
            Self::Upper(upper) => pinion_changes::would_change(gate, workspace, upper, view),
            Self::Memory => {
                pinion_changes::would_change(gate, workspace, &cell.upper(gate.root())?, view)
            }
            Self::Copy(copy) => pinion_changes::would_change_in_copy(gate, workspace, copy, view),
        }?)
    }
}
