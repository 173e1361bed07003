//! The person's own skills, whose files the agent reads and runs with its shell.

use pinion_gate::plan::HostPath;
use pinion_store::Site;
use std::path::{Path, PathBuf};

/// Those of `folders` that exist, and the skills in them that are links.
pub fn shown(folders: &[PathBuf], site: &Site) -> Vec<HostPath> {
    let is_apart = |path: &Path| {
        let holds_more = |real: &Path| site.home.starts_with(real) || site.root.starts_with(real);
        path.canonicalize().is_ok_and(|real| !real.starts_with(&site.state) && !holds_more(&real))
    };
    let linked =
        folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let linked = linked.map(|entry| entry.path());
    let linked = linked.filter(|path| path.is_symlink() && path.join("SKILL.md").is_file());
    let all = folders.iter().cloned().chain(linked).filter(|path| is_apart(path));
    all.filter_map(|path| HostPath::try_from(path.to_str()?.to_owned()).ok()).collect()
}
