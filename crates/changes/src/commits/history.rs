//! The commits that a job has in one repository.

use crate::changes::Changes;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::text::escape_bytes;
use pinion_git::{Change, LfsPointer, ObjectId, Position, Quarantine, Storage};
use pinion_view::JobRepo;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Where a job's commits go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// Onto what the person has checked out.
    Commits,
    /// Onto a new branch of this name.
    Branch(String),
}

impl Route {
    pub(super) fn new_ref(&self) -> Option<Vec<u8>> {
        let Self::Branch(name) = self else { return None };
        Some(format!("refs/heads/{name}").into())
    }
}

pub(super) struct History {
    pub job: JobRepo,
    pub git: Quarantine,
    pub storage: Storage,
    /// Where the person is, and the commits of all their branches.
    pub person: Position,
    pub tips: Vec<ObjectId>,
    /// Whether the person's commit is what the job's land on, or else continues their base. An
    /// older or unrelated one does not stand for what the person wants.
    pub is_person_current: bool,
    pub committer: Option<Vec<u8>>,
    pub head: Option<ObjectId>,
    /// Those that are to land, each after its parents.
    pub commits: Vec<ObjectId>,
    /// Those of them that the person has on no branch.
    pub new: BTreeSet<ObjectId>,
    /// All that they change, by git's spelling.
    pub paths: BTreeMap<Vec<u8>, ProjectPath>,
    /// Those of the paths at which a commit has a submodule.
    pub submodules: BTreeSet<Vec<u8>>,
    /// The blobs that stand for an LFS file whose content is in the quarantine.
    pub pointers: BTreeMap<ObjectId, LfsPointer>,
}

impl History {
    pub fn read(
        route: &Route,
        job: &JobRepo,
        mut git: Quarantine,
        changes: &Changes,
        home: &Path,
    ) -> Result<Self, Error> {
        let repo = &job.repo;
        let person = match route.new_ref() {
            Some(name) => {
                pinion_git::check_new_branch(repo, &name).and_then(|()| repo.position())?
            }
            None => repo.idle_position()?,
        };
        if job.head.as_ref().is_some_and(|head| head.busy) {
            return Err(Error::refusal(
                "a rebase, merge, cherry-pick or bisection is in progress in the job",
            )
            .with_help("finish or abort it there"));
        }
        let tips = repo.all_tips().into_iter().filter(|id| git.objects.commit(*id).is_ok());
        let tips: Vec<_> = tips.collect();
        let head = job.head.as_ref().and_then(|head| head.commit).or(job.base);
        let (mut commits, mut new) = (Vec::new(), Vec::new());
        if let Some(head) = head.filter(|_| job.has_commits()) {
            // What the job began with is the person's, even if they have dropped it since.
            let had: Vec<_> = tips.iter().copied().chain(job.base).collect();
            git.import(&job.common_dir.join("objects"), head, &had, changes.max_bytes())?;
            new = git.commits(head, &had)?;
            commits = match route {
                Route::Commits => {
                    git.commits(head, &Vec::from_iter(job.base.into_iter().chain(person.commit)))?
                }
                Route::Branch(_) => new.clone(),
            };
        }
        let continues = |(base, own)| git.is_ancestor(base, own).unwrap_or(false);
        let is_person_current =
            *route == Route::Commits || job.base.zip(person.commit).is_some_and(continues);
        let storage = Storage::of(repo, changes.gate.root(), home);
        Ok(Self {
            storage: storage
                .ok_or_else(|| Error::new(format!("{} is gone", repo.git_dir.display())))?,
            committer: pinion_git::committer(&repo.settings(home)),
            job: job.clone(),
            new: new.into_iter().collect(),
            paths: BTreeMap::new(),
            submodules: BTreeSet::new(),
            pointers: BTreeMap::new(),
            git,
            person,
            tips,
            is_person_current,
            head,
            commits,
        })
    }

    /// What differs between two trees. A path that could never land as a file is a refusal.
    pub fn changed(
        &self,
        old: ObjectId,
        new: ObjectId,
    ) -> Result<Vec<(ProjectPath, Change)>, Error> {
        let placed = |change: Change| match self.job.repo.in_project(&change.path) {
            Some(path) if !path.in_git() && !path.is_root() => Ok((path, change)),
            _ => Err(Error::refusal(format!(
                "a commit changes {}, which is not one of the project's files",
                escape_bytes(&change.path)
            ))
            .with_help("take it out of the job's commits, or use `pinion diff --bundle FILE`")),
        };
        self.git.objects.changes(old, new)?.into_iter().map(placed).collect()
    }
}
