//! Brings the person's saves and commits into a job's view, or holds it still.
//!
//! Everything is written through the view's mount. Watchers in the job hear of it, a process that
//! holds the file or its folder makes no difference, and the kernel keeps its caches.

mod budget;
mod commits;
mod conceal;
mod events;
mod heads;
mod live;
mod redacted;
mod save;
mod unmounted;
mod watch;

pub use events::Events;
pub use heads::Replay;
pub use unmounted::Followed;
pub use watch::FollowPhase;

use crate::notes::{Event, Notes, Update};
use crate::record::{Record, flag, lineage};
use crate::tree::Layout;
use crate::workspace::Workspace;
use budget::Budget;
use commits::Moved;
use live::LiveFolders;
use pinion_error::Error;
use pinion_fs::{by_handle, locked};
use pinion_gate::hidden::is_redacted;
use pinion_gate::{Gate, ProjectPath};
use rustix::fd::BorrowedFd;
use save::Saves;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use watch::{Edit, Watch};

/// How long a checkout of the person's gets to finish, before a call goes on without it.
const GIT_PATIENCE: Duration = Duration::from_millis(100);
/// How long saves wait for the project to fall quiet, while no call needs them.
const MAX_WAIT_FOR_QUIET: Duration = Duration::from_secs(1);

/// The view as the job has it.
#[derive(Clone, Copy)]
pub struct Mounts<'a> {
    /// The top of each tree.
    pub tops: &'a [BorrowedFd<'a>],
    /// Makes an overlay forget what it has cached of the live project.
    pub refresh: &'a dyn Fn() -> Result<(), Error>,
}

#[derive(Default)]
pub struct Follower {
    watch: Option<Watch>,
    live: LiveFolders,
    /// The person's entries that the base lacks so far.
    waiting: BTreeMap<ProjectPath, Option<Record>>,
    /// Since when some of them have not been tried.
    untried: Option<Instant>,
    /// Those of them that may show through to the job.
    showing: Vec<ProjectPath>,
    /// The redacted files that the person has changed, and the job has yet to get.
    redacted: BTreeSet<ProjectPath>,
    is_holding: bool,
    /// How many of the paths that were hidden mid-job the job's git has been told of.
    skipped: usize,
    /// How many bytes of new, untracked files have been copied.
    copied: u64,
    budget: Budget,
    /// What the last look found.
    followed: Followed,
    /// The job's gate, if its changes go to a runner.
    remote: Option<Box<Gate>>,
}

impl Workspace {
    /// The project's entries that differ from the base, less those that are hidden or live.
    pub(crate) fn persons_edits(
        &self,
        notes: &Notes,
    ) -> Result<BTreeMap<ProjectPath, Option<Record>>, Error> {
        let edits = Watch::new(self, notes)?.sweep(self, FollowPhase::BeforeCall)?;
        let mut edits: BTreeMap<_, _> = edits.into_iter().map(|it| (it.path, it.now)).collect();
        edits.retain(|path, now| {
            let stamp = now.map(|now| now.stamp);
            !(now.is_some_and(|now| now.has(flag::HIDDEN))
                || self.is_masked(notes, path)
                || !notes.based.contains_key(path) && stays_live(self, path, *now)
                || self.equals(path, &self.version(notes, path), stamp).unwrap_or(false))
        });
        Ok(edits)
    }
}

impl Follower {
    pub fn follow(
        &mut self,
        view: &Workspace,
        mounts: Mounts,
        phase: FollowPhase,
    ) -> Result<(), Error> {
        if phase == FollowPhase::Meanwhile && !self.budget.allows() {
            return Ok(());
        }
        self.followed = Followed::default();
        let (mut budget, mut stale) = (std::mem::take(&mut self.budget), Vec::new());
        let mut work = || {
            locked(&view.notes).update(|update| self.step(view, mounts, phase, update, &mut stale))
        };
        let outcome = if phase == FollowPhase::Meanwhile { budget.spend(work) } else { work() };
        self.budget = budget;
        match outcome {
            // Only now that the notes no longer name them.
            Ok(()) => stale.iter().for_each(|file| drop(std::fs::remove_file(file))),
            // What was seen but not acted on has to be seen again.
            Err(_) => self.watch = None,
        }
        outcome
    }

    fn step(
        &mut self,
        view: &Workspace,
        Mounts { tops, refresh }: Mounts,
        phase: FollowPhase,
        update: &mut Update,
        stale: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        if phase == FollowPhase::BeforeCall {
            confirm(view, update);
        }
        let (edits, moved) = self.look(view, phase, update)?;
        let top = tops.first().map(|top| by_handle(top).join("."));
        let top = top.as_deref();
        let mut forget = view.layout() == Layout::Overlay && self.live.changed(view);
        let mut is_quiet = true;
        for Edit { path, now, ends_folder } in edits {
            // An overlay cannot list a folder that it has merged with one that is gone.
            let is_opaque =
                |it: Record| it.stamp.is_folder() && !it.has(flag::SEE_THROUGH | flag::LIVE);
            forget |= ends_folder && !view.baseline.get(&path).is_some_and(is_opaque);
            let is_redacted = is_redacted(&view.files, &path);
            self.redacted.extend(is_redacted.then(|| path.clone()));
            if is_redacted && view.is_masked(update.notes, &path) {
                continue;
            }
            if now.is_some_and(|now| now.has(flag::HIDDEN)) {
                self.waiting.remove(&path);
                forget |= conceal::secret(view, top, update, &path)?;
                self.followed.moved.insert(path);
            } else if !update.notes.based.contains_key(&path) && stays_live(view, &path, now) {
                self.live.note(&path, now);
                self.followed.live.insert(path);
                forget = true;
            } else if !view.is_masked(update.notes, &path) {
                self.showing.extend(now.map(|_| path.clone()));
                self.waiting.insert(path, now);
                self.untried.get_or_insert_with(Instant::now);
                is_quiet = false;
            }
        }
        if forget {
            refresh()?;
        }
        let hidden = update.notes.hidden.len();
        if self.skipped != hidden && view.skip_hidden(tops, update.notes) {
            self.skipped = hidden;
        }
        let is_due = |since: Instant| is_quiet || since.elapsed() > MAX_WAIT_FOR_QUIET;
        if phase == FollowPhase::Meanwhile && !self.untried.is_none_or(is_due) {
            return Ok(());
        }

        let is_news =
            self.untried.take().is_some() || moved.as_ref().is_some_and(|it| !it.is_empty());
        let showing = std::mem::take(&mut self.showing);
        let may_follow = |moved: Vec<_>| view.files.follow && view.move_on(tops, update, &moved);
        let follows = moved.is_some_and(may_follow);
        let was_holding = std::mem::replace(&mut self.is_holding, !follows);
        if !follows {
            top.inspect(|top| conceal::new_names(view, top, update, &showing));
        } else if is_news || was_holding || phase == FollowPhase::BeforeCall {
            let saves = Saves { view, top, phase, update, stale, copied: &mut self.copied };
            self.followed.moved.extend(saves.bring(&mut self.waiting, self.remote.as_deref())?);
        }
        while let Some(top) = top.filter(|_| follows)
            && let Some(path) = self.redacted.pop_first()
        {
            if view.is_masked(update.notes, &path) {
                redacted::bring(view, top, update, &path)?;
            }
        }
        Ok(())
    }

    /// The person's edits, and the repositories that have moved. Those are `None` while git is at
    /// work, when the files may belong to either commit.
    fn look<'a>(
        &mut self,
        view: &'a Workspace,
        phase: FollowPhase,
        update: &Update,
    ) -> Result<(Vec<Edit>, Option<Vec<Moved<'a>>>), Error> {
        let watch = match &mut self.watch {
            Some(watch) => watch,
            None => self.watch.insert(Watch::new(view, update.notes)?),
        };
        let mut edits = watch.sweep(view, phase)?;
        let moved = view.moved_repos(update.notes);
        let is_busy =
            phase == FollowPhase::BeforeCall && !edits.is_empty() && view.is_git_at_work();
        if moved.is_empty() && !is_busy {
            return Ok((edits, Some(moved)));
        }
        let began = Instant::now();
        while is_busy && view.is_git_at_work() && began.elapsed() < GIT_PATIENCE {
            std::thread::sleep(GIT_PATIENCE / 20);
        }
        // Git changes the files first, so this finds all that belongs to the commit.
        let more = watch.sweep(view, phase)?;
        let is_settled = more.is_empty() || !view.is_git_at_work();
        edits.extend(more);
        Ok((edits, Some(view.moved_repos(update.notes)).filter(|now| is_settled && *now == moved)))
    }
}

/// Settles the saves that came during the last calls.
fn confirm(view: &Workspace, update: &mut Update) {
    for path in update.notes.unconfirmed.clone() {
        let is_untouched = view.is_as_written(update.notes, &path);
        update.add(&path, if is_untouched { Event::Confirmed } else { Event::Overwrote });
    }
}

/// Whether the view gets the project's own entry, if any, and no copy.
fn stays_live(view: &Workspace, path: &ProjectPath, now: Option<Record>) -> bool {
    let nearest = lineage(path).find_map(|path| view.baseline.get(&path));
    if nearest.iter().chain(&now).any(|record| record.has(flag::GIT)) {
        return true;
    }
    let is_live = |record: Record| record.has(flag::LIVE);
    match (view.layout(), view.baseline.get(path), now) {
        (Layout::Copy, ..) => false,
        // Its values are masked only if the base lists it.
        (_, None, Some(now)) if now.has(flag::REVEALED) => false,
        (_, Some(first), _) => is_live(first),
        _ if nearest.is_some_and(is_live) => true,
        // Where the project does not show through, a large file is better copied than missing.
        (_, None, Some(now)) if is_live(now) => {
            now.stamp.is_folder() || now.has(flag::NAME_ONLY) || conceal::shows_through(view, path)
        }
        _ => false,
    }
}
