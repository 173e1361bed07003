//! The files of git's that a job sees in another form than the person does.

use super::{Repo, config, index, read};
use crate::record::lineage;
use pinion_fs::{FOLDER, names};
use pinion_gate::ProjectPath;
use rustix::fs::Mode;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Every config file of these repositories, their submodules and their worktrees.
pub fn config_files(repos: &[Repo]) -> BTreeSet<PathBuf> {
    let mut waiting: Vec<PathBuf> = repos.iter().map(|repo| repo.common_dir.clone()).collect();
    let mut files = BTreeSet::new();
    while let Some(folder) = waiting.pop() {
        let listing = rustix::fs::open(&folder, FOLDER, Mode::empty());
        let names = listing.ok().and_then(|open| names(open).ok()).unwrap_or_default();
        let is_git_dir = names.iter().any(|name| name.bytes == b"HEAD" && !name.kind.is_dir());
        for name in names {
            let path = || folder.join(OsStr::from_bytes(&name.bytes));
            if !name.kind.is_dir() {
                // CI systems keep their token in a second file that `config` includes.
                let named = name.bytes.starts_with(b"config") || name.bytes.ends_with(b"config");
                // A stand-in for a link would bring in whatever that leads to.
                if named && name.kind.is_file() {
                    files.insert(path());
                }
            } else if !is_git_dir || matches!(&name.bytes[..], b"modules" | b"worktrees") {
                waiting.push(path());
            }
        }
    }
    files
}

pub fn config_stand_in(file: &Path) -> Option<Vec<u8>> {
    config::without_credentials(&read(file)?)
}

/// An index in which neither `hidden` paths nor those outside the project look deleted.
pub fn index_stand_in(repo: &Repo, hidden: &[&ProjectPath]) -> Option<Vec<u8>> {
    let inside = hidden.iter().filter(|path| path.starts_with(&repo.folder));
    let hidden: BTreeSet<_> =
        inside.filter_map(|path| ProjectPath::new(repo.spell(path))).collect();
    if hidden.is_empty() && repo.lead.is_root() {
        return None;
    }
    index::skipping(repo, |path| {
        ProjectPath::new(path).is_some_and(|path| {
            !path.starts_with(&repo.lead) || lineage(&path).any(|path| hidden.contains(&path))
        })
    })
}
