//! Where each repository stands in a job, read from the job's layers with no mount.

use crate::shared::git::kept_objects;
use crate::tree::{Layout, Tree, locate};
use crate::workspace::Workspace;
use pinion_error::Error;
use pinion_git::{Folders, ObjectId, Position, Repo};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct JobRepo {
    /// The person's.
    pub repo: Repo,
    /// The commit that the job's base is at.
    pub base: Option<ObjectId>,
    /// False for a job of the first release, whose `base` is where the person is.
    pub is_base_known: bool,
    /// `None` if the job has removed or damaged it.
    pub head: Option<Position>,
    /// The folder that takes what the job writes. All below it is hostile.
    pub written: PathBuf,
    /// Below `written`. It has the objects that the job made.
    pub common_dir: PathBuf,
    /// Has the git folders as the job got them, at the same paths as `written`.
    pub git_base: PathBuf,
    /// Holds the objects that the person's `git gc` may have removed.
    pub kept: Option<PathBuf>,
}

impl JobRepo {
    /// Whether the job's `HEAD` has left its base.
    pub fn has_commits(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.commit.is_some() && head.commit != self.base)
    }
}

impl Workspace {
    /// The repositories that the job was given.
    pub fn job_repos(&self) -> Result<Vec<JobRepo>, Error> {
        let (trees, notes) = (self.trees(), self.notes()?);
        let kept = self.start.git_layer(&self.job_dir).map(|layer| kept_objects(&layer));
        let describe = |repo: &Repo| {
            let places = || trees.iter().map(|tree| &*tree.at);
            let (number, common) = locate(places(), &repo.common_dir)?;
            let (_, own) = locate(places(), &repo.git_dir).filter(|(other, _)| *other == number)?;
            let tree = trees.get(number)?;
            let began = self.base_head(&notes, repo);
            let base = match &began {
                Some(head) => ObjectId::from_bytes(&head.commit),
                None if repo.folder.is_root() => repo.position().ok()?.commit,
                None => return None,
            };
            let common_dir: PathBuf = tree.written().join(common.as_path()).components().collect();
            // With no mount, following a commit moves only the base. The layers have the old head.
            let is_at_base = notes.moved.contains_key(&repo.folder) && is_unwritten(&common_dir);
            let followed = began.as_ref().filter(|_| is_at_base).map(Position::from);
            let head = self.read_head(tree, own.as_path(), common.as_path());
            Some(JobRepo {
                repo: repo.clone(),
                base,
                is_base_known: began.is_some(),
                head: head.map(|head| followed.unwrap_or(head)),
                written: tree.written().into(),
                common_dir,
                git_base: tree.git_base.clone(),
                kept: kept.clone(),
            })
        };
        Ok(self.start.repos.iter().filter_map(describe).collect())
    }

    fn read_head(&self, tree: &Tree, own: &Path, common: &Path) -> Option<Position> {
        let written = File::open(tree.written()).ok()?;
        let folders = match self.layout() {
            Layout::Copy => Folders::in_view(written, own, common),
            Layout::Overlay => {
                Folders::in_layers(written, File::open(&tree.git_base).ok()?, own, common)
            }
        };
        folders.ok()?.position().ok()
    }
}

fn is_unwritten(folder: &Path) -> bool {
    match folder.read_dir() {
        Ok(mut names) => names.next().is_none(),
        Err(error) => error.kind() == ErrorKind::NotFound,
    }
}
