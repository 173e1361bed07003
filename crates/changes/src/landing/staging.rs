//! The project during a landing: its holding folders, and renames to and from them.

use super::journal::Journal;
use crate::node::{Node, ancestors, is_folder};
use crate::step::Step;
use crate::tree::Tree;
use pinion_error::{Context, Error};
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use rustix::fs::{self, AtFlags, RenameFlags};
use rustix::io::Errno;
use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::path::Path;

/// Up to this many steps, each file is synced by itself. Syncing a whole file system is quicker
/// for more, but waits for what other programs wrote as well.
const FEW: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Old,
    New,
}

pub(super) struct Staging<'a> {
    pub journal: &'a Journal,
    pub project: Tree,
    /// The same folders, with a handle of its own, as each rename needs two.
    pub slots: Tree,
}

impl<'a> Staging<'a> {
    pub fn open(root: &Path, journal: &'a Journal) -> Result<Self, Error> {
        let open = || Tree::open(root, Unreadable::Open);
        Ok(Self { journal, project: open()?, slots: open()? })
    }

    /// The steps that move something, with their numbers.
    pub fn moves(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Step)> + use<'a> {
        self.journal.steps.iter().enumerate().filter(|(_, step)| !step.delta.keeps_folder())
    }

    pub fn holdings(&self) -> BTreeSet<ProjectPath> {
        let anchors: BTreeSet<_> = self.moves().map(|(_, step)| &step.anchor).collect();
        anchors.iter().filter_map(|anchor| anchor.join(self.journal.holding.as_bytes())).collect()
    }

    /// Where one side of a step waits.
    pub fn slot(&self, number: usize, step: &Step, side: Side) -> Result<ProjectPath, Error> {
        // A carried entry has one slot, which it enters from its old path and leaves for its new one.
        if let Some(Node::Carried { other }) = &step.delta.new {
            let mut found =
                self.journal.steps.binary_search_by(|it| it.path.cmp(other)).into_iter();
            let source = found.find_map(|number| Some((number, self.journal.steps.get(number)?)));
            let source = source.filter(|(_, source)| source.delta.new.is_none());
            let (number, source) =
                source.ok_or(Errno::INVAL).context(format_args!("move {other}"))?;
            return self.slot(number, source, Side::Old);
        }
        let side = if side == Side::Old { "old" } else { "new" };
        let name = format!("{}/{number}.{side}", self.journal.holding);
        step.anchor
            .join(name.as_bytes())
            .ok_or(Errno::INVAL)
            .context(format_args!("hold {}", step.path))
    }

    /// Moves the step's path into a slot. False if there was nothing to move.
    pub fn take(&self, step: &Step, slot: &ProjectPath) -> Result<bool, Error> {
        self.rename(step, (&self.project, &step.path), (&self.slots, slot))
    }

    /// Moves a slot to `path`. False if the place is taken, or its folder is gone.
    pub fn put(&self, step: &Step, slot: &ProjectPath, path: &ProjectPath) -> Result<bool, Error> {
        self.rename(step, (&self.slots, slot), (&self.project, path))
    }

    fn rename(
        &self,
        step: &Step,
        (from_tree, from): (&Tree, &ProjectPath),
        (to_tree, to): (&Tree, &ProjectPath),
    ) -> Result<bool, Error> {
        let (Some(source), Some(target)) = (from_tree.parent(from)?, to_tree.parent(to)?) else {
            return Ok(false);
        };
        let moved = rename_to_free(&source, from.name(), &target, to.name());
        if is_folder(&step.delta.old)
            || is_folder(&step.delta.new)
            || step.delta.other_half().is_some()
        {
            self.project.forget();
        }
        match moved {
            Err(Errno::NOENT | Errno::EXIST) => Ok(false),
            moved => moved.map(|()| true).context(format_args!("move {}", step.path)),
        }
    }

    pub fn syncs_each_file(&self) -> bool {
        self.journal.steps.len() <= FEW
    }

    /// Makes all that was done so far survive a power cut.
    pub fn sync(&self) -> Result<(), Error> {
        let each = self.syncs_each_file();
        let mut folders = self.holdings();
        for step in &self.journal.steps {
            folders.insert(step.anchor.clone());
            if each {
                folders.extend(ancestors(&step.path).take(1).chain([step.path.clone()]));
            }
        }
        self.project.forget();
        let mut devices = BTreeSet::new();
        for path in folders {
            let Some(folder) = self.project.folder(&path)? else { continue };
            let folder = pinion_fs::reopen(&folder).context(format_args!("sync {path}"))?;
            if each {
                fs::fsync(&folder).context(format_args!("sync {path}"))?;
            } else if devices
                .insert(fs::fstat(&folder).context(format_args!("sync {path}"))?.st_dev)
            {
                fs::syncfs(&folder).context(format_args!("sync {path}"))?;
            }
        }
        self.project.forget();
        Ok(())
    }
}

fn rename_to_free(from: &OwnedFd, old: &[u8], to: &OwnedFd, new: &[u8]) -> Result<(), Errno> {
    match fs::renameat_with(from, old, to, new, RenameFlags::NOREPLACE) {
        // Some network file systems lack the flag. There, looking first has to do.
        Err(Errno::INVAL | Errno::NOSYS) => match fs::statat(to, new, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(_) => Err(Errno::EXIST),
            Err(Errno::NOENT) => fs::renameat(from, old, to, new),
            Err(error) => Err(error),
        },
        moved => moved,
    }
}
