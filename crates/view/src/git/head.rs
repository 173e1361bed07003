//! The commit that a job stands on. Once the job has an index of its own, a commit of the person's
//! must not show through: the job's next commit would take it back.

use super::{Repo, read};
use crate::create::locate;
use crate::place::Mirror;
use crate::{Source, Tree};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// `HEAD` and the file of its branch, each with its content.
#[derive(Default)]
pub struct Head(Vec<(PathBuf, Vec<u8>)>);

impl Head {
    pub fn of(repo: &Repo) -> Self {
        let file = repo.git_dir.join("HEAD");
        let Some(head) = read(&file) else { return Self::default() };
        let branch = head.strip_prefix(b"ref:").map(<[u8]>::trim_ascii);
        let tip = branch.filter(|name| name.starts_with(b"refs/")).and_then(|name| {
            let file = repo.common_dir.join(OsStr::from_bytes(name));
            let tip = read(&file).or_else(|| packed(repo, name))?;
            Some((file, tip))
        });
        // The branch first, as `HEAD` in the mask tells that both are there.
        Self(tip.into_iter().chain([(file, head)]).collect())
    }

    /// Follows the person until the job has written its index, and then stays.
    pub fn keep_with_index(&mut self, repo: &Repo, trees: &[Tree]) {
        let exists = |file: Option<PathBuf>| file.is_some_and(|it| it.symlink_metadata().is_ok());
        if !exists(jobs_own(trees, &repo.git_dir.join("index"))) {
            *self = Self::of(repo);
            return;
        }
        let masked = |(_, mirror, path): (_, Mirror, pinion_gate::ProjectPath)| {
            mirror.to.join(path.as_path())
        };
        if exists(locate(trees, &repo.git_dir.join("HEAD")).map(masked)) {
            return;
        }
        // What was read through a link may be any file of the person's.
        let own = repo.common_dir.canonicalize().unwrap_or_else(|_| repo.common_dir.clone());
        if self.0.iter().any(|(file, _)| file.canonicalize().is_ok_and(|it| !it.starts_with(&own)))
        {
            return;
        }
        for (file, content) in &self.0 {
            // A packed branch may lack its folder until it next moves, and is tried again then.
            if let Some((_, mirror, path)) = locate(trees, file)
                && mirror.put(&path, content, &repo.git_dir.join("HEAD")).is_err()
            {
                return;
            }
        }
    }
}

fn packed(repo: &Repo, name: &[u8]) -> Option<Vec<u8>> {
    let all = read(&repo.common_dir.join("packed-refs"))?;
    let mut lines = all.split(|&byte| byte == b'\n');
    let tip = lines.find_map(|line| line.strip_suffix(name)?.strip_suffix(b" "))?;
    Some([tip, b"\n"].concat())
}

/// Where the job's version of one of git's files would lie.
pub fn jobs_own(trees: &[Tree], file: &Path) -> Option<PathBuf> {
    let (number, _, path) = locate(trees, file)?;
    let (Source::Overlay { upper: top, .. } | Source::Copy { tree: top }) =
        &trees.get(number)?.source;
    Some(top.join(path.as_path()))
}
