//! Rewinding, syncing and forking. The caller keeps calls and the follower out meanwhile.

use super::bases::Bases;
use super::content::Content;
use super::history::Unfinished;
use super::restore::restore;
use super::rewind;
use super::state::{Checkpoint, Transition};
use super::sync::{self, Merge, Rename};
use super::taking::Checkpoints;
use crate::error::Step;
use crate::follow::Replay;
use crate::mirror::{Mirror, clear};
use crate::notes::Kept;
use crate::record::Stamp;
use crate::workspace::{UNFINISHED, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::{by_handle, locked, status, walk_paths};
use pinion_gate::{Gate, ProjectPath};
use rustix::fd::BorrowedFd;
use rustix::fs::CWD;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What a rewind or a sync did to the job's files.
#[derive(Default)]
pub struct Restored {
    /// How many files and links changed.
    pub changed: usize,
    /// These have conflict markers.
    pub marked: Vec<ProjectPath>,
    /// These stay as they were.
    pub left: Vec<ProjectPath>,
    /// The job's new files in the folders that the person has moved or removed.
    pub stranded: Vec<ProjectPath>,
}

impl Checkpoints {
    /// Fails if [`rewind`](Self::rewind) would for lack of a checkpoint.
    pub fn check_rewind(&mut self, view: &Workspace, to: u64) -> Result<(), Error> {
        self.plan_rewind(view, to).map(drop)
    }

    /// Goes back to before the call `to`, as the call `call`.
    pub fn rewind(
        &mut self,
        view: &Workspace,
        tops: &[BorrowedFd],
        to: u64,
        call: u64,
    ) -> Result<Restored, Error> {
        let plan = self.plan_rewind(view, to)?;
        self.carry_out(view, tops, Checkpoint { call, ..plan })
    }

    fn plan_rewind(&mut self, view: &Workspace, to: u64) -> Result<Checkpoint, Error> {
        self.take_all(view)?;
        rewind::plan(view, &*view.notes()?, &self.known, to)
    }

    /// From here until [`sync`](Self::sync) has succeeded, [`recover`](Self::recover) takes back
    /// all that happens in the view, such as git's replay of the job's commits.
    pub fn begin_sync(&mut self, view: &Workspace, call: u64) -> Result<(), Error> {
        self.take_all(view)?;
        self.call = call;
        Unfinished::will_undo(&view.job_dir, call)
    }

    /// Puts the job's files on the project as it is. Git has carried out the `replays`.
    /// `remote` is the job's gate, if its changes go to a runner.
    pub fn sync(
        &mut self,
        view: &Workspace,
        tops: &[BorrowedFd],
        replays: &[Replay],
        renames: &[Rename],
        merge: Merge,
        remote: Option<&Gate>,
    ) -> Result<Restored, Error> {
        view.skip_all_hidden(tops, &*view.notes()?);
        self.take_all(view)?;
        let notes = view.notes()?;
        let known = self.known.first().ok_or_else(|| Error::new("the job has no view"))?;
        let mut heads = view.base_heads(&notes);
        if tops.is_empty() {
            // A job that runs elsewhere has no git state to replay.
            let moved = view.moved_repos(&notes);
            heads.extend(moved.iter().map(|it| (it.repo.folder.clone(), (&it.to).into())));
        }
        let bases = Bases { view, notes: &notes, tree: 0 };
        let plan = sync::plan(bases, known, renames, merge, remote)?;
        drop(notes);
        if view.replays(tops)? != replays {
            return Err(Error::new("the project moved to another commit meanwhile")
                .with_help("run `pinion sync` again"));
        }
        heads.extend(replays.iter().map(|it| (it.folder.clone(), (&it.to).into())));
        let (call, transitions) = (self.call, plan.transitions);
        let checkpoint = Checkpoint { call, floor: 0, moves_base: true, heads, transitions };
        let done = self.carry_out(view, tops, checkpoint).inspect_err(|_| {
            // The caller recovers, and reports that failure too.
            let _ = Unfinished::will_undo(&view.job_dir, call);
        })?;
        view.keep_objects();
        let left = [plan.left, done.left].concat();
        Ok(Restored { changed: done.changed, marked: plan.marked, left, stranded: plan.stranded })
    }

    /// Like [`recover`](Self::recover), for a job that starts. Git may have been killed in the
    /// middle of a sync, so the locks that are newer than that go.
    pub fn resume(&mut self, view: &Workspace, tops: &[BorrowedFd]) -> Result<(), Error> {
        let Ok(Some(mark)) = status(CWD, view.job_dir.join(UNFINISHED)) else { return Ok(()) };
        for (number, (tree, top)) in view.trees().iter().zip(tops).enumerate() {
            let mut locks = Vec::new();
            let found = walk_paths(tree.written(), |path, stat| {
                let is_new = Stamp::of(stat).changed >= Stamp::of(&mark).modified;
                let path = ProjectPath::new(path.as_os_str().as_bytes()).filter(|it| {
                    is_new && (number > 0 || it.in_git()) && it.name().ends_with(b".lock")
                });
                locks.extend(path);
                Ok(true)
            });
            found.context(Step("read", tree.written()))?;
            let top = by_handle(top).join(".");
            for lock in locks {
                // Git names a lock that stays.
                let _ = Mirror { from: &view.root, to: &top }.in_parent(&lock, clear);
            }
        }
        self.recover(view, tops)
    }

    /// Settles a rewind or sync that did not come to its end.
    pub fn recover(&mut self, view: &Workspace, tops: &[BorrowedFd]) -> Result<(), Error> {
        match Unfinished::read(&view.job_dir)? {
            Some(Unfinished::Undo(call)) => self.rewind(view, tops, call, call).map(drop),
            Some(Unfinished::Finish(checkpoint)) => self.finish(view, tops, &checkpoint).map(drop),
            None => Unfinished::clear(&view.job_dir),
        }
    }

    /// Copies the view into the new job's folder `to`. With `before`, the first process to run
    /// that job finds the rewind to that call unfinished.
    pub fn fork(&mut self, view: &Workspace, to: &Path, before: Option<u64>) -> Result<(), Error> {
        let plan = before.map(|call| self.plan_rewind(view, call)).transpose()?;
        view.copy_to(to)?;
        let Some(plan) = plan else { return Ok(()) };
        let (ours, theirs) = (Content::of(&view.job_dir), Content::of(to));
        for digest in plan.transitions.iter().flat_map(|it| it.after.digests()) {
            if let Ok(bytes) = std::fs::read(ours.0.join(digest)) {
                theirs.put(&bytes).context(Step("write to", &theirs.0))?;
            }
        }
        Unfinished::will_finish(to, &plan)
    }

    /// After a failure the view is as it was, or else stays marked as unfinished.
    fn carry_out(
        &mut self,
        view: &Workspace,
        tops: &[BorrowedFd],
        checkpoint: Checkpoint,
    ) -> Result<Restored, Error> {
        let heads = view.base_heads(&*view.notes()?);
        self.call = self.call.max(checkpoint.call);
        Unfinished::will_finish(&view.job_dir, &checkpoint)?;
        self.finish(view, tops, &checkpoint).inspect_err(|_| {
            let transitions = checkpoint.transitions.iter().map(Transition::reversed).collect();
            let back = Checkpoint { moves_base: true, heads, transitions, ..Checkpoint::default() };
            let _ = place(view, tops, &back).and_then(|_| Unfinished::clear(&view.job_dir));
        })
    }

    fn finish(
        &mut self,
        view: &Workspace,
        tops: &[BorrowedFd],
        checkpoint: &Checkpoint,
    ) -> Result<Restored, Error> {
        let heads = view.base_heads(&*view.notes()?);
        let left = place(view, tops, checkpoint)?;
        let mut made = checkpoint.clone();
        made.moves_base |= view.base_heads(&*view.notes()?) != heads;
        made.transitions.retain(|it| left.binary_search(&(it.tree, it.path.clone())).is_err());
        let files = made.transitions.iter().filter(|it| it.tree == 0 && !it.path.in_git());
        let changed = files.filter(|it| !it.before.is_folder() && !it.after.is_folder()).count();
        let moved = made.transitions.iter().filter(|it| it.moves_base());
        let stale: Vec<_> = moved.map(|it| it.before.base.kept).collect();
        if !made.transitions.is_empty() || made.moves_base {
            self.append(made)?;
        }
        Unfinished::clear(&view.job_dir)?;
        for kept in stale {
            if let Kept::Own(number) = kept {
                let _ = std::fs::remove_file(view.followed_file(number));
            }
        }
        let left = left.into_iter().map(|(_, path)| path).collect();
        Ok(Restored { changed, left, ..Restored::default() })
    }
}

/// Gives the trees and paths that stay as they were, sorted.
fn place(
    view: &Workspace,
    tops: &[BorrowedFd],
    checkpoint: &Checkpoint,
) -> Result<Vec<(usize, ProjectPath)>, Error> {
    locked(&view.notes).update(|update| {
        let followed = view.base_heads(update.notes);
        let left = restore(view, tops, update, checkpoint)?;
        view.set_base_heads(update, &checkpoint.heads);
        if !checkpoint.moves_base {
            view.follow_again(tops, update, &followed);
        }
        let mut left: Vec<_> = left.into_iter().map(|it| (it.tree, it.path.clone())).collect();
        left.sort();
        Ok(left)
    })
}
