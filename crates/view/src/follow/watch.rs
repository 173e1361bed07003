//! Finds what the person has changed in the project since it was last looked at.

use super::budget::Budget;
use super::events::Events;
use crate::error::Step;
use crate::file_systems::reports_changes;
use crate::notes::Notes;
use crate::record::{Record, Stamp, flag, lineage};
use crate::survey::{Surveyor, sole_owner};
use crate::tree::Layout;
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_fs::status;
use pinion_gate::ProjectPath;
use pinion_gate::subtree::{below, within};
use rustix::fd::AsFd;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::time::{Duration, Instant};

/// Up to this many entries, looking at them all is quick enough for every call.
const SMALL_PROJECT: usize = 1000;
/// Inotify takes longer to start and to stop than a short job runs.
const SWEEPS_BEFORE_EVENTS: u32 = 2;
/// While a command runs, looking at so many entries has cost as much as inotify would have.
const ENTRIES_BEFORE_EVENTS: usize = 5000;
/// Inotify misses writes through a mapping, or through a hard link elsewhere.
const FULL_SWEEP_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FollowPhase {
    BeforeCall,
    /// A command may be running, and may have read a file just before it is replaced.
    Meanwhile,
}

pub struct Edit {
    pub path: ProjectPath,
    pub now: Option<Record>,
    /// A folder that was there is gone, or has been replaced.
    pub ends_folder: bool,
}

pub struct Watch {
    handle: File,
    known: BTreeMap<ProjectPath, Record>,
    events: Option<Events>,
    sweeps: u32,
    entries_swept_meanwhile: usize,
    swept_fully: Instant,
    budget: Budget,
}

fn is_searched(record: &Record) -> bool {
    record.has(flag::REDACTED)
        || !record.has(flag::HIDDEN | flag::CLOSED | flag::NAME_ONLY | flag::GIT)
}

impl Watch {
    pub fn new(view: &Workspace, notes: &Notes) -> Result<Self, Error> {
        let rows = view.baseline.rows();
        let rows = rows.map(|(path, record)| (ProjectPath::new(path).unwrap_or_default(), record));
        let mut known: BTreeMap<_, _> = rows.collect();
        for (path, based) in &notes.based {
            match based.record {
                Some(record) => known.insert(path.clone(), record),
                None => known.remove(path),
            };
        }
        // A folder's times vouch only for what was listed with them.
        for folder in notes.based.keys().flat_map(|path| [path.parent(), Some(path.clone())]) {
            let record = folder.and_then(|folder| known.get_mut(&folder));
            record
                .into_iter()
                .filter(|it| it.stamp.is_folder())
                .for_each(|it| it.flags |= flag::UNSURE);
        }
        let handle = File::open(&view.root).context(Step("open the project", &view.root))?;
        Ok(Self {
            handle,
            known,
            events: None,
            sweeps: 0,
            entries_swept_meanwhile: 0,
            swept_fully: Instant::now(),
            budget: Budget::default(),
        })
    }

    pub fn sweep(&mut self, view: &Workspace, phase: FollowPhase) -> Result<Vec<Edit>, Error> {
        if phase == FollowPhase::BeforeCall || self.sweeps > SWEEPS_BEFORE_EVENTS {
            self.sweeps = self.sweeps.saturating_add(1);
        } else {
            self.entries_swept_meanwhile += self.known.len();
            if self.entries_swept_meanwhile > ENTRIES_BEFORE_EVENTS {
                self.sweeps = SWEEPS_BEFORE_EVENTS + 1;
            }
        }
        let root = ProjectPath::root();
        let is_overdue =
            phase == FollowPhase::Meanwhile && self.swept_fully.elapsed() > FULL_SWEEP_EVERY;
        let heard = self.events.as_mut().map(Events::take).filter(|_| !is_overdue);
        let mut suspects = heard.unwrap_or_else(|| BTreeSet::from([root.clone()]));
        if self.sweeps == SWEEPS_BEFORE_EVENTS + 1 && reports_changes(&view.root) {
            self.events = Events::new(&view.root);
        }
        let is_rationed = self.events.is_none()
            && self.sweeps > SWEEPS_BEFORE_EVENTS
            && self.known.len() > SMALL_PROJECT;
        if suspects.is_empty() || is_rationed && !self.budget.allows() {
            return Ok(Vec::new());
        }
        if suspects.contains(&root) {
            (suspects, self.swept_fully) = (BTreeSet::from([root]), Instant::now());
        }
        let mut budget = std::mem::take(&mut self.budget);
        let edits = budget.spend(|| self.check(view, suspects));
        self.budget = budget;
        edits
    }

    /// Looks at and below `suspects`. A folder is watched before it is last looked at.
    fn check(
        &mut self,
        view: &Workspace,
        mut suspects: BTreeSet<ProjectPath>,
    ) -> Result<Vec<Edit>, Error> {
        let mut edits = Vec::new();
        for _ in 0..3 {
            self.watch_folders(&suspects);
            let stale = self.stale_folders(&suspects);
            let found =
                if stale.is_empty() { Vec::new() } else { self.survey_again(view, &stale)? };
            let folders = found.iter().filter(|it| it.now.is_some_and(|now| now.stamp.is_folder()));
            suspects = folders.map(|edit| edit.path.clone()).collect();
            edits.extend(found);
            if self.events.is_none() || suspects.is_empty() {
                return Ok(edits);
            }
        }
        self.events.iter_mut().for_each(|events| events.suspect(&suspects));
        Ok(edits)
    }

    fn watch_folders(&mut self, suspects: &BTreeSet<ProjectPath>) {
        let Some(events) = &mut self.events else { return };
        let mut folders = at_and_below(&self.known, suspects)
            .filter(|(_, record)| record.stamp.is_folder() && is_searched(record));
        if !folders.all(|(path, _)| events.watch(path)) {
            self.events = None;
        }
    }

    /// The folders that have to be listed again, with those above them.
    fn stale_folders(&self, suspects: &BTreeSet<ProjectPath>) -> BTreeSet<ProjectPath> {
        // An event says that the entry, or its name, has changed.
        let mut stale: BTreeSet<_> = suspects.iter().filter_map(ProjectPath::parent).collect();
        for (path, record) in at_and_below(&self.known, suspects) {
            let now =
                || status(&self.handle, path.as_path()).ok().flatten().as_ref().map(Stamp::of);
            if is_searched(record) && (record.has(flag::UNSURE) || now() != Some(record.stamp)) {
                stale.extend(path.parent());
                stale.extend(record.stamp.is_folder().then(|| path.clone()));
            }
        }
        let above: Vec<_> = stale.iter().flat_map(lineage).collect();
        stale.extend(stale.first().map(|_| ProjectPath::root()).into_iter().chain(above));
        stale
    }

    /// Removals come first, the deepest leading; then the rest, with parents leading.
    fn survey_again(
        &mut self,
        view: &Workspace,
        stale: &BTreeSet<ProjectPath>,
    ) -> Result<Vec<Edit>, Error> {
        let known = &self.known;
        let is_known = |path: &ProjectPath| known.get(path).is_some_and(|it| it.stamp.is_folder());
        let wanted = |folder: &ProjectPath| stale.contains(folder) || !is_known(folder);
        let copied = view.layout() == Layout::Copy;
        let survey = Surveyor {
            files: &view.files,
            root: &view.root,
            handle: self.handle.as_fd(),
            home: &view.start.home,
            stamp_all: copied,
            owner: sole_owner(),
            wanted: &wanted,
        }
        .run()?;
        let mut found: BTreeMap<_, _> = survey.entries.into_iter().collect();
        let mut gone = BTreeSet::new();
        let is_listed = |record: &Record| !record.has(flag::CLOSED);
        for folder in stale.iter().filter(|folder| found.get(folder).is_none_or(is_listed)) {
            let is_child = |path: &&ProjectPath| {
                path.as_bytes().len() <= folder.as_bytes().len() + 1 + path.name().len()
            };
            let children = below(&self.known, folder).map(|(path, _)| path).filter(is_child);
            for path in children.filter(|path| !found.contains_key(path)) {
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
            let ends_folder = self.known.remove(&path).is_some_and(|it| it.stamp.is_folder());
            edits.push(Edit { path, now: None, ends_folder });
        }
        for (path, record) in found {
            let before = self.known.insert(path.clone(), record);
            let same = before.is_some_and(|before| {
                before.vouches_for(&record.stamp)
                    && (before.has(flag::HIDDEN) || !record.has(flag::HIDDEN))
            });
            let ends_folder = before.is_some_and(|before| {
                before.stamp.is_folder() && before.stamp.inode != record.stamp.inode
            });
            if (!same || ends_folder) && !path.is_root() {
                edits.push(Edit { path, now: Some(record), ends_folder });
            }
        }
        Ok(edits)
    }
}

fn at_and_below<'a>(
    known: &'a BTreeMap<ProjectPath, Record>,
    paths: &'a BTreeSet<ProjectPath>,
) -> impl Iterator<Item = (&'a ProjectPath, &'a Record)> {
    let outermost =
        paths.iter().filter(|path| !lineage(path).skip(1).any(|it| paths.contains(&it)));
    outermost.flat_map(|path| within(known, path))
}
