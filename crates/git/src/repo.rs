//! Finding a repository's folders.

use crate::config::{self, Config};
use crate::folder::Folders;
use crate::id::{Hash, ObjectId};
use crate::refs::{Position, Store, Target};
use crate::text::read;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A repository whose working tree holds the project, or lies within it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repo {
    /// Where in the project its working tree starts.
    pub folder: ProjectPath,
    /// The path from the working tree's top to `folder`. Empty unless the top is above the root.
    pub lead: ProjectPath,
    /// Holds the index.
    pub git_dir: PathBuf,
    /// Holds the objects and the config. It differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

impl Repo {
    /// The repository whose `.git` is in `top`.
    pub fn at(top: &Path, folder: ProjectPath, lead: ProjectPath) -> Option<Self> {
        let dot_git = top.join(".git");
        let kind = dot_git.symlink_metadata().ok()?.file_type();
        let git_dir = if kind.is_dir() {
            dot_git
        } else if dot_git.is_dir() {
            dot_git.canonicalize().ok()?
        } else {
            pointed_to(top, read(&dot_git)?.strip_prefix(b"gitdir:")?)?
        };
        let common_dir = match read(&git_dir.join("commondir")) {
            Some(text) => pointed_to(&git_dir, &text)?,
            None => git_dir.clone(),
        };
        // A pointer must not bring just any folder into the view.
        let genuine = git_dir.join("HEAD").is_file() && common_dir.join("objects").is_dir();
        genuine.then_some(Self { folder, lead, git_dir, common_dir })
    }

    /// The nearest repository at or above `folder`, seen from its own top.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(|top| Self::at(top, ProjectPath::root(), ProjectPath::root()))
    }

    /// How the repository spells a path of the project that lies in it.
    pub fn spell(&self, path: &ProjectPath) -> Vec<u8> {
        respell(&self.lead, &self.folder, path).into_owned()
    }

    /// The reverse of [`Self::spell`]. `None` for a path outside the project.
    pub fn in_project(&self, spelled: &[u8]) -> Option<ProjectPath> {
        let path = ProjectPath::new(spelled).filter(|path| path.starts_with(&self.lead))?;
        ProjectPath::new(respell(&self.folder, &self.lead, &path))
    }

    /// Tells the repository's paths that a job lacks: hidden ones, and those outside the project.
    pub(crate) fn absent(&self, hidden: &[ProjectPath]) -> impl Fn(&[u8]) -> bool {
        let inside = hidden.iter().filter(|path| path.starts_with(&self.folder));
        let hidden: BTreeSet<Vec<u8>> = inside.map(|path| self.spell(path)).collect();
        move |path| {
            let ends = (0..=path.len()).filter(|&at| matches!(path.get(at), None | Some(b'/')));
            let mut lineage = ends.map(|end| &path[..end]);
            let in_project =
                self.lead.is_root() || lineage.clone().any(|above| above == self.lead.as_bytes());
            !in_project || lineage.any(|above| hidden.contains(above))
        }
    }

    pub fn position(&self) -> Result<Position, Error> {
        Folders::of(self)?.position().map_err(|error| error.within(self.git_dir.display()))
    }

    /// Refuses while git is in the middle of something that a moved `HEAD` would upset.
    pub fn idle_position(&self) -> Result<Position, Error> {
        Some(self.position()?).filter(|it| !it.busy).ok_or_else(|| {
            let place = self.git_dir.display();
            Error::refusal(format!(
                "a rebase, merge, cherry-pick or bisection is in progress in {place}"
            ))
            .with_help("finish or abort it; `git status` tells how")
        })
    }

    /// The commits of `HEAD` and the branches, as far as they can be read.
    pub fn tips(&self) -> BTreeSet<ObjectId> {
        self.tips_below(b"refs/heads/")
    }

    /// The same, with the remote-tracking branches.
    pub fn all_tips(&self) -> BTreeSet<ObjectId> {
        &self.tips() | &self.tips_below(b"refs/remotes/")
    }

    fn tips_below(&self, prefix: &[u8]) -> BTreeSet<ObjectId> {
        let Ok(folders) = Folders::of(self) else { return BTreeSet::new() };
        let branches = Store::of(&folders.common).list(prefix).unwrap_or_default();
        let tips = branches.into_values().filter_map(|target| match target {
            Target::Object(commit) => Some(commit),
            Target::Symbolic(_) => None,
        });
        tips.chain(folders.position().ok().and_then(|head| head.commit)).collect()
    }

    /// All the settings that the person's git has in this repository.
    pub fn settings(&self, home: &Path) -> Config {
        Config::load(home, Some((&self.git_dir, &self.common_dir)))
    }

    pub(crate) fn hash(&self) -> Hash {
        config::hash(&read(&self.common_dir.join("config")).unwrap_or_default())
    }
}

impl Folders {
    /// The person's own.
    pub fn of(repo: &Repo) -> Result<Self, Error> {
        Self::at(&repo.git_dir, &repo.common_dir)
            .context(format_args!("open {}", repo.git_dir.display()))
    }
}

/// `path`, which is at or below `folder`, with `lead` in the place of `folder`.
pub(crate) fn respell<'a>(
    lead: &ProjectPath,
    folder: &ProjectPath,
    path: &'a ProjectPath,
) -> std::borrow::Cow<'a, [u8]> {
    let rest = path.as_bytes().get(folder.as_bytes().len()..).unwrap_or_default();
    let rest = rest.strip_prefix(b"/").unwrap_or(rest);
    match (lead.as_bytes(), rest) {
        (b"", _) => rest.into(),
        (lead, b"") => lead.to_vec().into(),
        (lead, _) => [lead, b"/", rest].concat().into(),
    }
}

fn pointed_to(from: &Path, text: &[u8]) -> Option<PathBuf> {
    from.join(OsStr::from_bytes(text.trim_ascii())).canonicalize().ok()
}
