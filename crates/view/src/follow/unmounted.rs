//! Follows the person in a view that no cell has mounted, as for a job that runs elsewhere. In an
//! overlay that moves only the base, unless the upper layer has an entry that equals it, such as
//! one that an apply landed. The save replaces that entry, as an undo counts on the job having one.

use super::{FollowPhase, Follower, Mounts};
use crate::error::Step;
use crate::mirror::Mirror;
use crate::notes::{Event, Notes};
use crate::own::Found;
use crate::record::{Record, flag, lineage};
use crate::survey::{Surveyor, sole_owner};
use crate::tree::{Layout, Tree};
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_fs::{is_folder, locked};
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_gate::{Gate, ProjectPath};
use pinion_git::ignore;
use rustix::fd::AsFd;
use std::collections::BTreeSet;
use std::fs::File;

/// What one look at the project found.
#[derive(Default)]
pub struct Followed {
    /// The base has moved on at these paths, or they have become hidden.
    pub moved: BTreeSet<ProjectPath>,
    /// The person has changed these, and no base keeps them.
    pub live: BTreeSet<ProjectPath>,
}

impl Follower {
    /// A new file that git ignores by the person's present rules stays out of the job's base.
    pub fn follow_unmounted(&mut self, view: &Workspace, gate: &Gate) -> Result<Followed, Error> {
        self.remote.get_or_insert_with(|| Box::new(gate.clone()));
        let copies = view.unmounted_tops()?;
        let tops: Vec<_> = copies.iter().map(AsFd::as_fd).collect();
        let is_first = self.watch.is_none();
        self.follow(view, Mounts { tops: &tops, refresh: &|| Ok(()) }, FollowPhase::BeforeCall)?;
        let Followed { mut moved, mut live } = std::mem::take(&mut self.followed);
        if is_first {
            moved.extend(view.forget_missed_saves()?);
        }
        let ignored = view.newly_ignored(moved.iter().chain(&live))?;
        live.retain(|path| !ignored.contains(path));
        view.note_missed(moved.intersection(&ignored))?;
        Ok(Followed { moved, live })
    }
}

impl Workspace {
    /// The top of each tree of a copy. An overlay has none without a mount.
    pub fn unmounted_tops(&self) -> Result<Vec<File>, Error> {
        let trees = self.trees();
        let copies = trees.iter().filter(|_| self.layout() == Layout::Copy);
        let open = |tree: &Tree| File::open(tree.written()).context(Step("open", tree.written()));
        copies.map(open).collect()
    }

    /// Follows the person once.
    pub fn catch_up(&self, gate: &Gate) -> Result<Followed, Error> {
        Follower::default().follow_unmounted(self, gate)
    }

    /// Whether the job is to get the project's own entry, as the base has no copy of it.
    pub fn is_live(&self, path: &ProjectPath) -> Result<bool, Error> {
        let notes = self.notes()?;
        let nearest = lineage(path).find_map(|path| self.version(&notes, &path).record);
        Ok(!notes.based.contains_key(path) && nearest.is_some_and(|it| it.has(flag::LIVE)))
    }

    /// The job did not get the saves at `paths`, so a change of its own there is a conflict.
    pub fn note_missed<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a ProjectPath>,
    ) -> Result<(), Error> {
        locked(&self.notes).update(|update| {
            paths.into_iter().for_each(|path| update.add(path, Event::Overwrote));
            Ok(())
        })
    }

    /// Like [`note_overwrite`](Self::note_overwrite), where a command's reading leaves no trace.
    pub fn note_overwrite_elsewhere(&self, path: &ProjectPath) -> Result<(), Error> {
        let notes = self.notes()?;
        let is_saved = self.version(&notes, path).record.is_some() && !self.is_own(&notes, path);
        let is_lost = notes.unread.contains(path) && (is_saved || notes.read.contains(path));
        drop(notes);
        self.note_missed(is_lost.then_some(path))
    }

    /// A job that is laid out afresh gets every save to what it has not touched. Gives their paths.
    fn forget_missed_saves(&self) -> Result<Vec<ProjectPath>, Error> {
        locked(&self.notes).update(|update| {
            let notes = &*update.notes;
            let saved = notes.based.keys().filter(|path| !self.is_own(notes, path));
            let saved: Vec<_> = saved.filter(|path| !self.has_removed(path)).cloned().collect();
            for path in &saved {
                if update.notes.overwrote.contains(path) {
                    let written = update.notes.written.get(path).copied().flatten();
                    update.add(path, Event::Written(written));
                }
            }
            Ok(saved)
        })
    }

    /// Whether an overlay with no mount can show `now` at a path that the job has not changed.
    pub(super) fn can_show_unmounted(&self, path: &ProjectPath, now: Option<Record>) -> bool {
        let is_leaf = now.is_none_or(|now| !now.stamp.is_folder());
        matches!(self.found(path), Ok(Found::Below))
            || is_leaf && self.has_leaf_in_upper(path) && self.may_be_sent(path)
    }

    /// The upper layer may go to a runner, which gets no ignored or revealed file of the person's.
    fn may_be_sent(&self, file: &ProjectPath) -> bool {
        !self.is_ignored(file, Entry::File)
            && secrecy(&self.files, file, Entry::File) != Secrecy::Revealed
    }

    /// Those of the person's `files` that a runner is not to get.
    pub(crate) fn never_sent(
        &self,
        gate: &Gate,
        files: &[(&ProjectPath, Record)],
    ) -> Result<BTreeSet<ProjectPath>, Error> {
        let mut found = self.newly_ignored(files.iter().map(|&(path, _)| path))?;
        for &(path, now) in files {
            if now.has(flag::REVEALED) || !self.may_be_sent(path) || gate.is_plan_file(path) {
                found.insert(path.clone());
            }
        }
        Ok(found)
    }

    /// Whether an undo could make a change of what is written at a path that equals its base.
    pub(crate) fn may_have_landed(&self, notes: &Notes, path: &ProjectPath) -> bool {
        match self.layout() {
            Layout::Overlay => self.has_leaf_in_upper(path),
            Layout::Copy => notes.based.contains_key(path) && self.has_kept_applies(),
        }
    }

    /// Whether the upper layer has a file, link or whiteout at this very path.
    pub(super) fn has_leaf_in_upper(&self, path: &ProjectPath) -> bool {
        let upper = self.content_root();
        let found = Mirror { from: &self.root, to: &upper }.status(path);
        matches!(found, Ok(Some(stat)) if !is_folder(&stat))
    }

    /// Whether the project has an entry at `path` that a removal in the upper layer keeps out.
    pub(super) fn is_shut_out(&self, path: &ProjectPath) -> bool {
        let is_kept_out = |stamp| !self.can_show_unmounted(path, Some(Record::plain(stamp)));
        self.has_removed(path)
            && self.present(path).map_or(true, |now| now.is_some_and(is_kept_out))
    }

    /// Whether an overlay's upper layer hides the path.
    fn has_removed(&self, path: &ProjectPath) -> bool {
        self.layout() == Layout::Overlay && self.is_covered(path)
    }

    /// Those of `paths` that the job did not begin with, and that only the present rules ignore.
    fn newly_ignored<'a>(
        &self,
        paths: impl Iterator<Item = &'a ProjectPath>,
    ) -> Result<BTreeSet<ProjectPath>, Error> {
        let is_new = |path: &&ProjectPath| {
            self.baseline.get(path).is_none() && !self.is_ignored(path, Entry::File)
        };
        let new: BTreeSet<_> = paths.filter(is_new).collect();
        if new.is_empty() {
            return Ok(BTreeSet::new());
        }
        let folders: BTreeSet<_> = new.iter().flat_map(|path| lineage(path).skip(1)).collect();
        let handle = File::open(&self.root).context(Step("open the project", &self.root))?;
        let survey = Surveyor {
            files: &self.files,
            root: &self.root,
            handle: handle.as_fd(),
            home: &self.start.home,
            stamp_all: false,
            owner: sole_owner(),
            wanted: &|folder| folder.is_root() || folders.contains(folder),
        }
        .run()?;
        let is_ignored = |path: &&ProjectPath| {
            let at = survey.entries.binary_search_by(|(other, _)| other.cmp(path));
            let record = at.map_or(Record::default(), |at| survey.entries[at].1);
            let entry = if record.stamp.is_folder() { Entry::Folder } else { Entry::File };
            !record.has(flag::TRACKED) && ignore::excludes(&survey.rules, path, entry)
        };
        Ok(new.into_iter().filter(is_ignored).cloned().collect())
    }
}
