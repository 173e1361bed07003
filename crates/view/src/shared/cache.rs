//! Removes the layers that no job holds, apart from a bounded cache of the latest.

use super::family::Family;
use super::layer::Layer;
use super::{files, git};
use pinion_fs::remove_tree;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const MAX_FAMILIES: usize = 8;
const MAX_BYTES: u64 = 1 << 30;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

pub fn folder(state: &Path) -> PathBuf {
    state.join("bases")
}

/// Frees the bases in the state folder that no job needs. What cannot be removed now stays for the
/// next time.
pub fn remove_unused_bases(state: &Path) {
    let entries = fs::read_dir(folder(state)).into_iter().flatten().flatten();
    let age = |entry: &fs::DirEntry| entry.metadata().ok()?.modified().ok()?.elapsed().ok();
    let mut families: Vec<_> =
        entries.map(|it| (age(&it).unwrap_or_default(), it.path())).collect();
    families.sort();
    let mut bytes = 0;
    for (rank, (age, dir)) in families.into_iter().enumerate() {
        let Some(family) = Family::try_lock(dir) else { continue };
        let mut cached = family.latest(files::KIND);
        bytes += cached.iter().map(files::bytes).sum::<u64>();
        cached.extend(family.latest(git::KIND));
        if rank >= MAX_FAMILIES || age > MAX_AGE || bytes > MAX_BYTES {
            cached.clear();
        }
        keep_only(&family, &cached);
    }
}

fn keep_only(family: &Family, cached: &[Layer]) {
    let used = family.dir.metadata().and_then(|data| data.modified());
    let entries = fs::read_dir(&family.dir).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let layers: Vec<_> = folders.map(|entry| Layer(entry.path())).collect();
    let (kept, unused): (Vec<_>, Vec<_>) =
        layers.iter().partition(|layer| cached.contains(layer) || layer.is_held());
    for layer in unused {
        // Under this name, a half-removed layer is taken for nobody's.
        let removed = family.dir.join("removed");
        if layer.0 == removed
            || remove_tree(&removed).and_then(|()| fs::rename(&layer.0, &removed)).is_ok()
        {
            let _ = remove_tree(&removed);
        }
    }
    if kept.is_empty() {
        let _ = remove_tree(&family.dir);
    } else if let Ok(used) = used {
        let _ = fs::File::open(&family.dir).and_then(|dir| dir.set_modified(used));
    }
}
