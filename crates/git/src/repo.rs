//! Finding a repository's folders.

use pinion_fs::read_start;
use pinion_gate::ProjectPath;
use rustix::fs::CWD;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Git itself passes over ignore files that are larger.
pub const MAX_TEXT_BYTES: u64 = 100 << 20;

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

    /// How the repository spells a path of the project that lies in it.
    pub fn spell(&self, path: &ProjectPath) -> Vec<u8> {
        respell(&self.lead, &self.folder, path).into_owned()
    }

    pub fn config(&self) -> Vec<u8> {
        read(&self.common_dir.join("config")).unwrap_or_default()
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

pub fn read(path: &Path) -> Option<Vec<u8>> {
    read_start(CWD, path, MAX_TEXT_BYTES).ok()
}
