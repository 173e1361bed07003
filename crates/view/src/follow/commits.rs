//! Moves a job on to the person's commit, where that takes nothing from either.

use crate::notes::{Event, Notes, Update};
use crate::record::{flag, lineage};
use crate::shared::git::{Head, kept_objects};
use crate::tree::locate;
use crate::workspace::Workspace;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{Folders, ObjectId, Position, Repo, Step, Taken, index};
use rustix::fd::BorrowedFd;

/// A repository of the person's that is no longer where the job's base has it.
#[derive(PartialEq)]
pub struct Moved<'a> {
    pub repo: &'a Repo,
    pub from: Head,
    pub to: Position,
}

impl Workspace {
    /// Whether the person is at a commit or on a branch that the job does not follow them to.
    pub fn is_behind(&self) -> Result<bool, Error> {
        let notes = self.notes()?;
        let is_stuck = |moved: &Moved| {
            !self.files.follow
                || moved.repo.folder.is_root() && self.has_committed()
                || self.step(&notes, moved).is_none()
        };
        Ok(self.moved_repos(&notes).iter().any(is_stuck))
    }

    /// Where the repository was when the job began.
    pub(super) fn first_head(&self, repo: &Repo) -> Option<&Head> {
        let heads = &self.start.base.as_ref()?.git_state.heads;
        Some(&heads.iter().find(|(git_dir, _)| *git_dir == repo.git_dir)?.1)
    }

    /// Where the job's base has the repository.
    pub(crate) fn base_head(&self, notes: &Notes, repo: &Repo) -> Option<Head> {
        let mut head = self.first_head(repo)?.clone();
        notes.moved.get(&repo.folder).inspect(|commit| head.commit.clone_from(commit));
        notes.switched.get(&repo.folder).inspect(|branch| head.branch.clone_from(branch));
        Some(head)
    }

    pub(super) fn all_hidden(&self, notes: &Notes) -> Vec<ProjectPath> {
        self.start.hidden.iter().chain(&notes.hidden).cloned().collect()
    }

    pub(crate) fn moved_repos(&self, notes: &Notes) -> Vec<Moved<'_>> {
        let is_live = |repo: &Repo| {
            lineage(&repo.folder)
                .any(|it| self.baseline.get(&it).is_some_and(|it| it.has(flag::LIVE)))
        };
        let moved = self.start.repos.iter().filter(|repo| !is_live(repo)).filter_map(|repo| {
            let from = self.base_head(notes, repo)?;
            let to = repo.position().ok()?;
            (Head::from(&to) != from).then_some(Moved { repo, from, to })
        });
        moved.collect()
    }

    pub(super) fn is_git_at_work(&self) -> bool {
        self.repo().is_some_and(|repo| Folders::of(repo).is_ok_and(|folders| folders.is_locked()))
    }

    /// Moves the job's git state, and says whether the files are to follow.
    pub(super) fn move_on(
        &self,
        tops: &[BorrowedFd],
        update: &mut Update,
        moved: &[Moved],
    ) -> bool {
        if tops.is_empty() {
            return self.move_on_unmounted(update, moved);
        }
        let mut steps = Vec::new();
        for moved in moved {
            let step = self.step(update.notes, moved).zip(self.jobs_folders(tops, moved.repo));
            match step.filter(|(step, folders)| step.is_open_to(folders).unwrap_or(false)) {
                Some((step, folders)) => steps.push((moved, step, folders)),
                None => return refuse(update, moved),
            }
        }
        let hidden = self.all_hidden(update.notes);
        for (moved, step, folders) in steps {
            match step.take(&folders, &hidden) {
                Ok(Taken::Moved) => {
                    update.add(&moved.repo.folder, Event::Moved(Head::from(&moved.to).commit));
                    self.keep_objects();
                }
                Ok(Taken::Locked) => return false,
                Ok(Taken::Diverged) | Err(_) => return refuse(update, moved),
            }
        }
        true
    }

    /// Tells the job's git of the files that were hidden mid-job. False if that has to wait.
    pub(super) fn skip_hidden(&self, tops: &[BorrowedFd], notes: &Notes) -> bool {
        let gone = notes.hidden.iter().filter(|path| !self.is_own(notes, path));
        let gone: Vec<_> = gone.cloned().collect();
        self.start.repos.iter().all(|repo| {
            // What a job does to its own index must not stop its calls.
            let folders = self.jobs_folders(tops, repo);
            folders.is_none_or(|job| index::skip_hidden(repo, &job, &gone).unwrap_or(true))
        })
    }

    /// A job that runs elsewhere has no git state to move.
    fn move_on_unmounted(&self, update: &mut Update, moved: &[Moved]) -> bool {
        let is_open = |step: Step| !step.paths().iter().any(|path| self.is_shut_out(path));
        if let Some(stuck) =
            moved.iter().find(|it| !self.step(update.notes, it).is_some_and(is_open))
        {
            return refuse(update, stuck);
        }
        for moved in moved {
            update.add(&moved.repo.folder, Event::Moved(Head::from(&moved.to).commit));
            self.keep_objects();
        }
        true
    }

    /// `None` if the job cannot take it, whatever its own git state is.
    fn step(&self, notes: &Notes, moved: &Moved) -> Option<Step> {
        let to = Head::from(&moved.to);
        // A submodule is on no branch as a rule.
        let is_same_branch = to.branch == moved.from.branch
            && !(to.branch.is_empty() && moved.repo.folder.is_root());
        let is_possible =
            is_same_branch && notes.refused.get(&moved.repo.folder) != Some(&to.commit);
        let kept = kept_objects(&self.start.git_layer(&self.job_dir)?);
        let from = ObjectId::from_bytes(&moved.from.commit);
        let step =
            is_possible.then(|| Step::between(moved.repo, Some(&kept), from, &moved.to).ok())??;
        (!step.paths().iter().any(|path| self.is_own(notes, path))).then_some(step)
    }

    pub(super) fn jobs_folders(&self, tops: &[BorrowedFd], repo: &Repo) -> Option<Folders> {
        let places = self.start.places(&self.root);
        let (tree, common) = locate(places.iter().copied(), &repo.common_dir)?;
        let (_, own) = locate(places, &repo.git_dir).filter(|(other, _)| *other == tree)?;
        Folders::in_view(*tops.get(tree)?, own.as_path(), common.as_path()).ok()
    }
}

/// Notes a commit on the job's branch as out of reach, so that it is not tried before each call.
fn refuse(update: &mut Update, moved: &Moved) -> bool {
    let to = Head::from(&moved.to);
    if to.branch == moved.from.branch
        && update.notes.refused.get(&moved.repo.folder) != Some(&to.commit)
    {
        update.add(&moved.repo.folder, Event::Refused(to.commit));
    }
    false
}
