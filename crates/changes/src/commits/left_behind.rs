//! The job's commits that no apply lands: those of its other branches, and its stash.

use super::traces::{moved_branches, new_stash};
use super::{Folder, StartGit};
use crate::changes::Changes;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{ObjectId, Objects, Quarantine, borrowed_objects};
use pinion_view::JobRepo;
use std::collections::BTreeSet;

/// In one repository.
pub struct LeftBehind {
    /// Where in the project the repository is.
    pub folder: ProjectPath,
    /// As the job named them, without `refs/heads/`.
    pub branches: Vec<Vec<u8>>,
    pub has_stash: bool,
}

impl Changes {
    /// This is for a hint. Git runs only for a branch that is at a commit of the job's own, other
    /// than its `HEAD`.
    pub fn left_behind(&self, start: StartGit) -> Vec<LeftBehind> {
        self.found.repos.iter().filter_map(|job| self.left_behind_in(job, start)).collect()
    }

    fn left_behind_in(&self, job: &JobRepo, start: StartGit) -> Option<LeftBehind> {
        let head = job.head.as_ref().and_then(|head| head.commit);
        let (mut branches, stash) = (moved_branches(job).unwrap_or_default(), new_stash(job));
        branches.retain(|_, tip| Some(*tip) != head);
        if branches.is_empty() && stash.is_none() {
            return None;
        }
        // A ref also moves when the job follows the person, or drops a stash of theirs.
        let persons =
            Objects::read_only(borrowed_objects(&job.repo, job.kept.as_deref()), &job.repo);
        branches.retain(|_, tip| persons.read(*tip).is_err());
        let has_stash = stash.is_some_and(|id| persons.read(id).is_err());
        let tips: Vec<_> = branches.values().copied().collect();
        // If git cannot tell which are merged, all are named.
        if !tips.is_empty()
            && let Ok(unmerged) = self.unmerged(job, &tips, head, start)
        {
            branches.retain(|_, tip| unmerged.contains(tip));
        }
        let (folder, branches) = (job.repo.folder.clone(), Vec::from_iter(branches.into_keys()));
        (has_stash || !branches.is_empty()).then_some(LeftBehind { folder, branches, has_stash })
    }

    /// The commits of `tips` that are in the history of neither `head` nor the job's base.
    fn unmerged(
        &self,
        job: &JobRepo,
        tips: &[ObjectId],
        head: Option<ObjectId>,
        start: StartGit,
    ) -> Result<BTreeSet<ObjectId>, Error> {
        let folder = Folder::create(&self.job_dir)?;
        let borrowed = borrowed_objects(&job.repo, job.kept.as_deref());
        let read: Vec<_> = borrowed.iter().chain([&job.written]).cloned().collect();
        let git = start(&folder.0, &read)?;
        let quarantine = Quarantine::new(git, folder.0.join("branches"), &job.repo, borrowed)?;
        let had: Vec<_> = head.into_iter().chain(job.base).collect();
        quarantine.commits_in(&job.common_dir.join("objects"), tips, &had)
    }
}
