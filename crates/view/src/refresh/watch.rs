//! Finds what the person has changed in the project since it was last looked at.

use crate::create::sole_owner;
use crate::error::{Context, Error};
use crate::journal::Journal;
use crate::record::{Record, Stamp, below, file_clock, flag, lineage};
use crate::survey::Surveyor;
use crate::{Layout, Workspace};
use pinion_fs::status;
use pinion_gate::ProjectPath;
use rustix::fd::AsFd;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Finds new and removed names, and edits to files that the mask depends on.
    Folders,
    /// Finds all edits.
    Files,
}

pub struct Edit {
    pub path: ProjectPath,
    pub before: Option<Record>,
    pub now: Option<Record>,
}

pub struct Watch {
    handle: File,
    known: BTreeMap<ProjectPath, Record>,
    /// An entry with this time or a later one can change again and keep its stamp.
    unsure_from: i64,
}

impl Watch {
    pub fn new(view: &Workspace, journal: &Journal) -> Result<Self, Error> {
        let root = ProjectPath::root();
        let mut known: BTreeMap<_, _> = view.baseline.below(&root)?.into_iter().collect();
        known.extend(view.baseline.get(&root)?.map(|record| (root, record)));
        for (path, based) in &journal.based {
            match based.record {
                // A folder's recorded times vouch for its contents only in the baseline.
                Some(record) if record.stamp.is_folder() => known.insert(
                    path.clone(),
                    Record { stamp: Stamp { changed: 0, ..record.stamp }, ..record },
                ),
                Some(record) => known.insert(path.clone(), record),
                None => known.remove(path),
            };
        }
        let handle = File::open(&view.root).doing("open the project", &view.root)?;
        Ok(Self { handle, known, unsure_from: view.start.time })
    }

    /// Removals come first, the deepest leading; then the rest, with parents leading.
    pub fn sweep(&mut self, view: &Workspace, depth: Depth) -> Result<Vec<Edit>, Error> {
        let now = file_clock();
        let stale = self.stale_folders(depth);
        let edits = if stale.is_empty() { Vec::new() } else { self.survey_again(view, &stale)? };
        self.unsure_from = now;
        Ok(edits)
    }

    /// The folders that have to be listed again, with those above them.
    fn stale_folders(&self, depth: Depth) -> BTreeSet<ProjectPath> {
        let mut stale = BTreeSet::new();
        for (path, record) in &self.known {
            let is_folder = record.stamp.is_folder();
            let watched = is_folder
                || depth == Depth::Files
                || record.has(flag::MAY_HOLD_SECRET | flag::STAND_IN);
            if !watched || record.has(flag::HIDDEN | flag::CLOSED | flag::NAME_ONLY) {
                continue;
            }
            let now = status(&self.handle, path.as_path()).ok().flatten().as_ref().map(Stamp::of);
            // A stamp in the future would otherwise stay unsure for ever.
            let unsure = record.stamp.changed >= self.unsure_from
                && record.stamp.changed <= file_clock().saturating_add(1_000_000_000);
            if unsure || now != Some(record.stamp) {
                stale.extend(lineage(path).skip((!is_folder).into()));
                stale.insert(ProjectPath::root());
            }
        }
        stale
    }

    fn survey_again(
        &mut self,
        view: &Workspace,
        stale: &BTreeSet<ProjectPath>,
    ) -> Result<Vec<Edit>, Error> {
        let is_known =
            |path: &ProjectPath| self.known.get(path).is_some_and(|r| r.stamp.is_folder());
        let wanted = |folder: &ProjectPath| stale.contains(folder) || !is_known(folder);
        let copied = view.layout() == Layout::Copy;
        let survey = Surveyor {
            files: &view.files,
            root: &view.root,
            handle: self.handle.as_fd(),
            home: &view.start.home,
            stamp_all: copied,
            owner: sole_owner().filter(|_| !copied),
            wanted: &wanted,
        }
        .run()?;
        let mut found: BTreeMap<_, _> = survey.entries.into_iter().collect();
        let mut gone = BTreeSet::new();
        for path in self.known.keys() {
            let Some(parent) = path.parent().filter(|parent| stale.contains(parent)) else {
                continue;
            };
            let unlisted = found.get(&parent).is_some_and(|record| record.has(flag::CLOSED));
            if !unlisted && !found.contains_key(path) {
                gone.insert(path.clone());
                gone.extend(below(&self.known, path).map(|(path, _)| path.clone()));
            }
        }
        // A folder that was not listed keeps its old stamp, so that a change in it is still found.
        found.retain(|path, record| {
            !record.stamp.is_folder() || record.has(flag::HIDDEN) || wanted(path)
        });
        let mut edits = Vec::new();
        for path in gone.into_iter().rev() {
            edits.push(Edit { before: self.known.remove(&path), now: None, path });
        }
        for (path, record) in found {
            let before = self.known.insert(path.clone(), record);
            let same = before.is_some_and(|before| {
                before.stamp.same_entry(&record.stamp)
                    && (before.has(flag::HIDDEN) || !record.has(flag::HIDDEN))
            });
            if !same && !path.is_root() {
                edits.push(Edit { path, before, now: Some(record) });
            }
        }
        Ok(edits)
    }
}
