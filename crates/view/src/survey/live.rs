//! Decides which entries a base leaves live in the project, and does not copy.

use crate::record::{Entries, flag};
use pinion_gate::ProjectPath;
use pinion_git::Repo;
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 8 << 20;
const MAX_FOLDER_BYTES: u64 = 128 << 20;
const MAX_UNTRACKED_FILES: u64 = 50_000;
/// Source files are smaller than this on average, and data files larger.
const MEAN_DATA_BYTES: u64 = 64 << 10;

/// The files in and below a folder that would be copied.
#[derive(Clone, Copy, Default)]
struct Load {
    files: u64,
    bytes: u64,
}

impl Load {
    fn is_data(self, tracked: bool) -> bool {
        if tracked {
            self.bytes > MAX_FOLDER_BYTES && self.bytes / self.files.max(1) > MEAN_DATA_BYTES
        } else {
            self.bytes > MAX_FOLDER_BYTES || self.files > MAX_UNTRACKED_FILES
        }
    }
}

/// A repository's folder can have any name, and the survey then went into it.
pub fn mark_git_folders(entries: &mut Entries, root: &Path, repos: &[Repo]) {
    let within = |repo: &Repo| {
        ProjectPath::new(repo.common_dir.strip_prefix(root).ok()?.as_os_str().as_bytes())
    };
    for folder in repos.iter().filter_map(within).filter(|folder| !folder.is_root()) {
        let at = entries.partition_point(|(path, _)| *path < folder);
        let rest = entries.iter_mut().skip(at);
        for (path, record) in rest.take_while(|it| it.0.as_bytes().starts_with(folder.as_bytes())) {
            if path.starts_with(&folder) {
                record.flags = record.flags & !flag::LIVE | flag::GIT;
            }
        }
    }
}

/// Afterwards every folder above a frozen entry is frozen, and every frozen folder above a live
/// entry is see-through. `entries` are sorted, so a folder comes before all that it holds.
pub fn mark(entries: &mut Entries) {
    let parents = parents(entries);
    let data = find_data(entries, &parents);
    for (at, &parent) in parents.iter().enumerate().skip(1).rev() {
        let record = &mut entries[at].1;
        if record.has(flag::HIDDEN | flag::GIT) {
            continue;
        }
        // The job could not write in another owner's folder, so it gets a copy.
        let foreign_folder = record.has(flag::STAND_IN) && record.stamp.is_folder();
        if record.has(flag::CLOSED) || data[at] {
            record.flags |= flag::LIVE;
        }
        if record.has(flag::LIVE) && (foreign_folder && !data[at] || record.has(HOLDS_FROZEN)) {
            record.flags = record.flags & !flag::LIVE | flag::SEE_THROUGH;
        }
        record.flags &= !HOLDS_FROZEN;
        let shows = record.has(flag::LIVE | flag::SEE_THROUGH);
        let frozen = record.is_frozen();
        let parent = &mut entries[parent].1;
        parent.flags |= if shows { flag::SEE_THROUGH } else { 0 };
        parent.flags |= if frozen { HOLDS_FROZEN } else { 0 };
    }
    // The kernel lets no overlay's root be opaque.
    if let Some((_, root)) = entries.first_mut() {
        root.flags = root.flags & !HOLDS_FROZEN | flag::SEE_THROUGH;
    }
}

/// Set only while [`mark`] runs.
const HOLDS_FROZEN: u16 = 1 << 15;

/// For each entry, the position of its folder.
fn parents(entries: &Entries) -> Vec<usize> {
    let folders = entries.iter().enumerate().filter(|(_, (_, record))| record.stamp.is_folder());
    let folders: HashMap<_, _> = folders.map(|(at, (path, _))| (path.as_bytes(), at)).collect();
    let (mut parents, mut last) = (Vec::with_capacity(entries.len()), (&b""[..], 0));
    for (path, _) in entries {
        let end = path.as_bytes().len().saturating_sub(path.name().len() + 1);
        let folder = &path.as_bytes()[..end];
        // Most entries follow one of the same folder.
        if folder != last.0 {
            last = (folder, folders.get(folder).copied().unwrap_or(0));
        }
        parents.push(last.1);
    }
    parents
}

/// For each entry, whether it is too large to copy, or lies in a folder that is.
fn find_data(entries: &Entries, parents: &[usize]) -> Vec<bool> {
    let mut data = vec![false; entries.len()];
    let (mut loads, mut loose) = (vec![Load::default(); entries.len()], Load::default());
    for (at, (_, record)) in entries.iter().enumerate().skip(1).rev() {
        let load = if record.stamp.is_folder() {
            data[at] = loads[at].is_data(record.has(flag::TRACKED));
            loads[at]
        } else {
            data[at] = record.stamp.size > MAX_FILE_BYTES;
            let copied = u64::from(record.is_frozen());
            Load { files: copied, bytes: copied * record.stamp.size }
        };
        if !data[at] {
            let is_loose = parents[at] == 0 && !record.stamp.is_folder();
            let sum = if is_loose { &mut loose } else { &mut loads[parents[at]] };
            *sum = Load { files: sum.files + load.files, bytes: sum.bytes + load.bytes };
        }
    }
    for (at, (_, record)) in entries.iter().enumerate().skip(1) {
        // The root cannot be live, so its own large files are.
        let is_loose_data = parents[at] == 0
            && loose.bytes > MAX_FOLDER_BYTES
            && record.stamp.size > MEAN_DATA_BYTES
            && !record.stamp.is_folder();
        data[at] |= data[parents[at]] || is_loose_data;
    }
    data
}
