//! Paths that can make something run on the person's machine, or in CI, without being called.

use pinion_gate::ProjectPath;

const LOCKFILE: &str = "a lockfile";
const CI: &str = "CI configuration";
const TOOL: &str = "agent or editor configuration that can run code";
const SHELL: &str = "runs when a shell enters the folder";
const HOOK: &str = "a git hook";

/// By its name alone.
pub fn is_sensitive(path: &ProjectPath) -> bool {
    by_path(path).is_some()
}

/// Names count at any depth, as a subfolder can be opened as a project of its own, and in any
/// letter case, as some file systems ignore it.
pub(crate) fn by_path(path: &ProjectPath) -> Option<&'static str> {
    let parts: Vec<String> =
        path.parts().map(|part| String::from_utf8_lossy(part).to_lowercase()).collect();
    let (name, _) = parts.split_last()?;
    let in_github = |pair: &[String]| match pair {
        [above, part] if above == ".github" => github(part),
        _ => None,
    };
    file(name)
        .or_else(|| parts.iter().find_map(|part| folder(part)))
        .or_else(|| parts.windows(2).find_map(in_github))
}

fn file(name: &str) -> Option<&'static str> {
    let stem = name.strip_suffix(".yml").or(name.strip_suffix(".yaml"));
    Some(match (name, stem.unwrap_or_default().trim_start_matches('.')) {
        ("package-lock.json" | "npm-shrinkwrap.json" | "packages.lock.json" | "bun.lockb", _)
        | ("go.sum" | "go.work.sum" | "package.resolved" | "cartfile.resolved", _)
        | (".terraform.lock.hcl" | "manifest.toml" | "cabal.project.freeze", _)
        | (_, "pnpm-lock" | "conda-lock" | "shrinkwrap") => LOCKFILE,
        _ if name.ends_with(".lock") || name.ends_with(".lockfile") => LOCKFILE,
        _ if name.starts_with("pylock.") && name.ends_with(".toml") => LOCKFILE,
        // A link under this name brings workflows with it.
        (".github" | "jenkinsfile" | ".cirrus.star" | ".drone.star", _)
        | (_, "travis" | "appveyor" | "drone" | "cirrus" | "woodpecker" | "cloudbuild")
        | (_, "bitbucket-pipelines" | "azure-pipelines" | "buildspec" | "codemagic" | "bitrise")
        | (_, "readthedocs") => CI,
        (_, stem) if stem.ends_with("gitlab-ci") || name.starts_with("jenkinsfile.") => CI,
        (".mcp.json" | ".claude.json" | "opencode.json" | "opencode.jsonc", _)
        | (".devcontainer.json" | ".dir-locals.el" | ".dir-locals-2.el", _)
        | (".exrc" | ".vimrc" | ".lvimrc" | ".nvimrc" | ".nvim.lua" | ".lazy.lua", _)
        | (".gdbinit" | ".lldbinit" | ".replit" | ".ripgreprc", _)
        | (_, "aider.conf" | "gitpod") => TOOL,
        _ if name.ends_with(".code-workspace") || name.ends_with(".sublime-project") => TOOL,
        (".envrc" | "mise.toml" | ".mise.toml" | "mise.local.toml" | ".mise.local.toml", _) => {
            SHELL
        }
        (".bashrc" | ".bash_profile" | ".profile" | ".zshrc" | ".zshenv" | ".zprofile", _) => {
            "runs when a shell starts"
        }
        (_, "pre-commit-config" | "lefthook" | "lefthook-local" | "overcommit")
        | ("lefthook.toml" | "lefthook.json" | ".huskyrc", _) => HOOK,
        (".gitmodules" | ".gitconfig", _) => "tells git what to fetch or run",
        _ => return None,
    })
}

fn folder(name: &str) -> Option<&'static str> {
    Some(match name {
        ".circleci" | ".buildkite" | ".woodpecker" | ".gitlab" | ".gitea" | ".forgejo" | ".ci"
        | ".semaphore" | ".teamcity" | ".tekton" | ".builds" | ".azure-pipelines" => CI,
        ".claude" | ".codex" | ".gemini" | ".cursor" | ".windsurf" | ".continue" | ".roo"
        | ".kiro" | ".opencode" | ".amazonq" | ".agents" | ".vscode" | ".idea" | ".zed"
        | ".helix" | ".devcontainer" => TOOL,
        ".husky" | ".githooks" | ".git-hooks" | ".lefthook" => HOOK,
        ".direnv" => SHELL,
        _ => return None,
    })
}

/// The rest of `.github` is templates and prose.
fn github(name: &str) -> Option<&'static str> {
    match name {
        "workflows" | "actions" | "scripts" | "dependabot.yml" | "codeowners" => Some(CI),
        "hooks" => Some(TOOL),
        _ => None,
    }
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
    fn names_count_at_any_depth_and_in_any_case() {
        for (name, why) in [
            ("web/package-lock.json", LOCKFILE),
            ("Cargo.lock", LOCKFILE),
            ("pnpm-lock.yaml", LOCKFILE),
            (".GitHub/Workflows/ci.yml", CI),
            (".gitlab-ci.yml", CI),
            ("sub/.vscode/tasks.json", TOOL),
            (".claude", TOOL),
            ("a/.envrc", SHELL),
            (".pre-commit-config.yaml", HOOK),
        ] {
            assert_eq!(by_path(&path(name)), Some(why), "{name}");
        }
        for name in ["src/lock.rs", ".github/ISSUE_TEMPLATE/bug.md", "docs/workflows/a", "travis"] {
            assert_eq!(by_path(&path(name)), None, "{name}");
        }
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
