//! Reading the machine. What cannot be read counts as absent.

use std::fs::DirEntry;
use std::path::{Component, Path, PathBuf};

const CODE: &str = "py js mjs cjs ts go rs rb java kt c h cc cpp hpp cmake pc jar";
const ARCHIVES: &str = "tgz gz whl gem jar a so";

pub fn is_code(path: &Path) -> bool {
    has_ending(path, CODE)
}

pub fn is_archive(path: &Path) -> bool {
    has_ending(path, ARCHIVES)
}

fn has_ending(path: &Path, endings: &str) -> bool {
    path.extension().is_some_and(|ending| endings.split(' ').any(|known| ending == known))
}

/// The start of a regular file; empty for anything else.
pub fn read(path: &Path) -> String {
    let bytes = pinion_fs::read_start(rustix::fs::CWD, path, 1 << 20).unwrap_or_default();
    pinion_gate::plan::tidy(&String::from_utf8_lossy(&bytes)).into_owned()
}

pub fn children(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

pub fn is_link(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_symlink())
}

/// The last part of a path, or nothing if that is not text.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Without `.` and `..`.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            part => tidied.push(part),
        }
    }
    tidied
}

/// Each path that a link leads through, up to the last. A job needs them all.
pub fn hops(link: &Path) -> Vec<PathBuf> {
    let next = |link: &PathBuf| {
        let target = link.read_link().ok()?;
        Some(tidy(&link.parent()?.canonicalize().ok()?.join(target)))
    };
    std::iter::successors(Some(link.into()), next).skip(1).take(16).collect()
}
