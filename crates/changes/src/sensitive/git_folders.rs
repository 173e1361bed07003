//! Git's own folders, under the name `.git` or any other.

use crate::links::Landed;
use crate::node::ancestors;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::subtree::within;

/// What git reads in a repository's folder, to know it for one or to learn what to run.
const OWN_NAMES: &str = "HEAD commondir config config.worktree hooks info modules objects refs";

/// Whether `path` is one of git's own in a folder that git would take for a repository. A git
/// command that is started there, as by a shell's prompt, obeys its `config`.
pub(crate) fn is_in_bare_repository(landed: &Landed, path: &ProjectPath) -> Result<bool, Error> {
    for entry in [path.clone()].into_iter().chain(ancestors(path)) {
        let is_own = OWN_NAMES.split(' ').any(|name| name.as_bytes() == entry.name());
        let Some(folder) = entry.parent().filter(|_| is_own) else { continue };
        // Any change may be skipped, so what the project has now counts too.
        let has = |name: &str| -> Result<bool, Error> {
            let Some(path) = folder.join(name.as_bytes()) else { return Ok(false) };
            Ok(within(landed.deltas, &path).any(|(_, delta)| delta.new.is_some())
                || landed.project.stat(&path)?.is_some())
        };
        if has("HEAD")? && (has("commondir")? || has("objects")? && has("refs")?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether git would run this file, which lies in a repository's or a submodule's `.git`.
fn is_git_hook(path: &ProjectPath) -> bool {
    matches!(in_repository(path).as_slice(), [b"hooks", ..]) && !path.name().ends_with(b".sample")
}

/// Whether this file of a `.git` can choose what git runs.
pub(crate) fn steers_git(path: &ProjectPath) -> bool {
    is_git_hook(path)
        || matches!(
            in_repository(path).as_slice(),
            [] | [b"config" | b"config.worktree" | b"commondir" | b"info" | b"modules"]
                | [b"info", b"attributes"]
        ) && path.in_git()
}

/// The parts below the folder of the repository that `path` belongs to.
fn in_repository(path: &ProjectPath) -> Vec<&[u8]> {
    let below = path.parts().skip_while(|part| !part.eq_ignore_ascii_case(b".git")).skip(1);
    let mut parts: Vec<&[u8]> = below.collect();
    if let [b"modules" | b"worktrees", _, rest @ ..] = parts.as_slice() {
        // A submodule's name may have several parts, so look for where its own files begin.
        let own =
            |part: &&[u8]| matches!(*part, b"hooks" | b"info" | b"refs" | b"logs" | b"objects");
        let start = rest.iter().position(own).unwrap_or(rest.len().saturating_sub(1));
        parts = rest[start..].to_vec();
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> ProjectPath {
        ProjectPath::new(text).unwrap()
    }

    #[test]
    fn hooks_are_told_from_branches_and_samples() {
        for name in [".git/hooks/pre-commit", ".git/hooks", "a/.git/modules/x/y/hooks/post-merge"] {
            assert!(is_git_hook(&path(name)), "{name}");
        }
        for name in [".git/hooks/update.sample", ".git/refs/heads/hooks/x", "src/hooks/use.js"] {
            assert!(!steers_git(&path(name)), "{name}");
        }
        assert!(steers_git(&path(".git/config")) && steers_git(&path(".git/modules/x/config")));
        assert!(!steers_git(&path(".git/index")) && !steers_git(&path(".git/refs/heads/config")));
    }
}
