//! What a stash or a reset leaves in the job's git folder. It is only the job's word, so it is
//! never a reason to let a change land.

use super::reflog;
use pinion_git::{Folders, ObjectId};
use pinion_view::{JobRepo, Workspace};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

#[derive(Default)]
pub(super) struct Traces {
    /// The job's latest stash, unless it was given that.
    pub stash: Option<ObjectId>,
    /// Where the job has moved its `HEAD` and why, the latest last.
    moves: Vec<(ObjectId, String)>,
}

impl Traces {
    pub fn of(job: &JobRepo, view: &Workspace) -> Self {
        let trees = view.trees();
        let tree = trees.iter().find(|tree| tree.written() == job.written);
        let Some((tree, folder)) = tree.zip(job.common_dir.strip_prefix(&job.written).ok()) else {
            return Self::default();
        };
        Self {
            stash: new_stash(&job.written, &tree.git_base, folder),
            moves: own_moves(job, &tree.git_base.join(folder)).unwrap_or_default(),
        }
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

/// `folder` leads to the git folder from both `written` and `given`.
fn new_stash(written: &Path, given: &Path, folder: &Path) -> Option<ObjectId> {
    let (written, given) = (File::open(written).ok()?, File::open(given).ok()?);
    let stash = Folders::in_layers(&written, &given, folder, folder).ok()?.stash()?;
    let first = Folders::in_view(&given, folder, folder).ok().and_then(|it| it.stash());
    (first != Some(stash)).then_some(stash)
}

/// The job's log begins with the person's entries, which the git folder `given` has too.
fn own_moves(job: &JobRepo, given: &Path) -> Option<Vec<(ObjectId, String)>> {
    // A linked worktree has a log of its own.
    let log = job.repo.git_dir.strip_prefix(&job.repo.common_dir).ok()?.join("logs/HEAD");
    let jobs = reflog::of_job(job, log.to_str()?)?;
    let persons = pinion_git::read(&given.join(&log)).unwrap_or_default();
    let known: BTreeSet<_> = persons.split(|&byte| byte == b'\n').collect();
    let own = jobs.split(|&byte| byte == b'\n').filter(|line| !known.contains(line));
    Some(own.flat_map(reflog::entries).collect())
}
