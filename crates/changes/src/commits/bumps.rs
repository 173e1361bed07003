//! Commits that move a submodule to a commit which does not land, and which the person lacks.

use super::history::History;
use super::reflog;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::text::escape_bytes;
use pinion_git::{ObjectId, Objects, Version, borrowed_objects};
use pinion_view::JobRepo;
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Bump {
    pub path: ProjectPath,
    /// Of the commit that moves the submodule.
    subject: String,
    to: ObjectId,
    /// The job made `to`. Any other commit may be upstream's, which git lets a parent name.
    pub is_jobs_own: bool,
}

impl Bump {
    pub fn refusal(&self) -> Error {
        let path = &self.path;
        Error::refusal(format!("{}, which the job made and which would not land", self.describe()))
            .with_help(format!(
                "only the history of the job's HEAD in {path} lands. In the job, merge the commit \
                 there or rewrite the one that names it. Or fetch it if it was pushed, or land \
                 only the files with `pinion apply`"
            ))
    }

    pub fn warning(&self) -> Error {
        Error::new(format!("{}, which you may not have", self.describe())).with_help(
            "`git submodule update --init` fetches it if the submodule's remote has it; if not, \
             `pinion undo` takes the commits back",
        )
    }

    fn describe(&self) -> String {
        let Self { path, subject, to, .. } = self;
        format!("the job's commit \"{subject}\" puts the submodule {path} at {to}")
    }
}

/// The latest such bump of each submodule, or the first to a commit of the job's own.
pub(super) fn dangling(histories: &[History], repos: &[JobRepo]) -> Result<Vec<Bump>, Error> {
    let mut found = Vec::new();
    for history in histories {
        for (path, mut bumps) in history.bumps()? {
            // A submodule that the job has moved is known by its old folder.
            let is_known = repos.iter().any(|job| job.repo.folder == path);
            let mut made = BTreeSet::<ObjectId>::new();
            for job in repos.iter().filter(|job| !is_known || job.repo.folder == path) {
                let own = histories.iter().find(|it| it.job.repo.folder == job.repo.folder);
                // What is only kept from `git gc` goes with the job, so the person lacks it.
                let persons = Objects::read_only(borrowed_objects(&job.repo, None), &job.repo);
                let lands = |id: ObjectId| own.is_some_and(|it| it.commits.contains(&id));
                bumps.retain(|bump| !lands(bump.to) && persons.commit(bump.to).is_err());
                made.extend(made_in(job).unwrap_or_default());
            }
            let own = bumps.iter().position(|bump| made.contains(&bump.to));
            found.extend(match own {
                Some(at) => Some(Bump { is_jobs_own: true, ..bumps.swap_remove(at) }),
                None => bumps.pop(),
            });
        }
    }
    Ok(found)
}

impl History {
    /// For each submodule, its moves in the commits that are new to the person, the oldest first.
    fn bumps(&self) -> Result<BTreeMap<ProjectPath, Vec<Bump>>, Error> {
        let (objects, mut all) = (&self.git.objects, BTreeMap::<ProjectPath, Vec<Bump>>::new());
        for (spelled, path) in self.paths.iter().filter(|it| self.submodules.contains(it.0)) {
            for &id in self.commits.iter().filter(|id| self.new.contains(*id)) {
                let commit = objects.commit(id)?;
                let link = objects.find(commit.tree, spelled)?;
                let Some(link) = link.filter(Version::is_submodule) else { continue };
                let mut is_inherited = false;
                for &parent in &commit.parents {
                    let before = objects.find(objects.tree_of(Some(parent))?, spelled)?;
                    is_inherited |= before == Some(link);
                }
                if !is_inherited {
                    let subject = escape_bytes(commit.subject());
                    let bump =
                        Bump { path: path.clone(), subject, to: link.id, is_jobs_own: false };
                    all.entry(path.clone()).or_default().push(bump);
                }
            }
        }
        Ok(all)
    }
}

/// The commits that the job made, by its own word in the reflog of `HEAD`.
fn made_in(job: &JobRepo) -> Option<BTreeSet<ObjectId>> {
    let entries = reflog::entries(&reflog::of_job(job, "logs/HEAD")?).into_iter();
    Some(
        entries.filter(|(_, reason)| reflog::is_making(reason)).map(|(commit, _)| commit).collect(),
    )
}
