//! What a branch, a stash or a reset leaves in the job's git folder. It is only the job's word, so
//! it is never a reason to let a change land.

use super::reflog;
use pinion_git::{Folders, ObjectId};
use pinion_view::JobRepo;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

#[derive(Default)]
pub(super) struct Traces {
    /// The job's latest stash, unless it was given that.
    pub stash: Option<ObjectId>,
    /// Where the job has moved its `HEAD` and why, the latest last.
    moves: Vec<(ObjectId, String)>,
}

impl Traces {
    pub fn of(job: &JobRepo) -> Self {
        Self { stash: new_stash(job), moves: own_moves(job).unwrap_or_default() }
    }

    /// A stash and a soft reset count too, since git logs them alike.
    pub fn has_reset(&self) -> bool {
        self.moves.iter().any(|(_, reason)| reason.starts_with("reset:"))
    }

    /// The commit that the job's `HEAD` is at or, if the job made that, the last that it was at
    /// and did not make. `None` for the base's.
    pub fn checked_out(&self, job: &JobRepo) -> Option<ObjectId> {
        let head = job.head.as_ref()?.commit.filter(|_| job.has_commits())?;
        // An apply that was undone leaves the job's own commits among the person's objects.
        let made = self.moves.iter().filter(|(_, reason)| reflog::is_making(reason));
        let made: BTreeSet<_> = made.map(|(commit, _)| *commit).collect();
        let mut visited = self.moves.iter().map(|(commit, _)| *commit).chain([head]);
        visited.rfind(|commit| !made.contains(commit)).filter(|commit| Some(*commit) != job.base)
    }
}

pub(super) fn new_stash(job: &JobRepo) -> Option<ObjectId> {
    let (now, given) = now_and_given(job)?;
    now.stash().filter(|&stash| given.stash() != Some(stash))
}

/// The branches that are new, or not where the job got them.
pub(super) fn moved_branches(job: &JobRepo) -> Option<BTreeMap<Vec<u8>, ObjectId>> {
    let (now, given) = now_and_given(job)?;
    let (mut branches, given) = (now.branches(), given.branches());
    branches.retain(|name, tip| given.get(name) != Some(&*tip));
    Some(branches)
}

/// The job's git folder, and the same as it got it. `None` if it has written nothing there.
fn now_and_given(job: &JobRepo) -> Option<(Folders, Folders)> {
    job.common_dir.symlink_metadata().ok()?;
    let folder = job.common_dir.strip_prefix(&job.written).ok()?;
    let (written, given) = (File::open(&job.written).ok()?, File::open(&job.git_base).ok()?);
    let now = Folders::in_layers(&written, &given, folder, folder).ok()?;
    Some((now, Folders::in_view(&given, folder, folder).ok()?))
}

/// The job's log begins with the person's entries, which the git folder that it got has too.
fn own_moves(job: &JobRepo) -> Option<Vec<(ObjectId, String)>> {
    let given = job.git_base.join(job.common_dir.strip_prefix(&job.written).ok()?);
    // A linked worktree has a log of its own.
    let log = job.repo.git_dir.strip_prefix(&job.repo.common_dir).ok()?.join("logs/HEAD");
    let jobs = reflog::of_job(job, log.to_str()?)?;
    let persons = pinion_git::read(&given.join(&log)).unwrap_or_default();
    let known: BTreeSet<_> = persons.split(|&byte| byte == b'\n').collect();
    let own = jobs.split(|&byte| byte == b'\n').filter(|line| !known.contains(line));
    Some(own.flat_map(reflog::entries).collect())
}
