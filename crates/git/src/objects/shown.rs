//! Which folders of objects a job may read, and where it finds them.

use crate::text::read;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Below this, a cell shows object folders at their own paths, so relative alternates still work.
const LIVE_AT: &str = "/run/pinion/git/live";
const KEPT_AT: &str = "/run/pinion/git/kept";
const MAX_FOLDERS: usize = 32;

/// A folder that a job needs to read, and must not be able to change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shown {
    pub source: PathBuf,
    pub at: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Placement {
    /// Without mounts, a cell has every folder at its real path.
    pub mounts: bool,
}

impl Placement {
    /// The folder's own path is taken by the job's git folder.
    pub fn live(self, source: &Path) -> Shown {
        let moved = Path::new(LIVE_AT).join(source.strip_prefix("/").unwrap_or(source));
        Shown { source: source.into(), at: if self.mounts { moved } else { source.into() } }
    }

    pub fn kept(self, source: &Path) -> Shown {
        Shown {
            source: source.into(),
            at: if self.mounts { KEPT_AT.into() } else { source.into() },
        }
    }
}

/// The repository's `objects`, then those that it borrows from, all free of links.
pub fn object_folders(common_dir: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(genuine(&common_dir.join("objects")));
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        let text = read(&folder.join("info/alternates")).unwrap_or_default();
        let lines = text.split(|&byte| byte == b'\n').filter(|it| !matches!(it, [] | [b'#', ..]));
        for line in lines.take(MAX_FOLDERS) {
            let named = genuine(&folder.join(OsStr::from_bytes(line)));
            folders.extend(named.filter(|it| folders.len() < MAX_FOLDERS && !folders.contains(it)));
        }
        next += 1;
    }
    folders
}

/// A link or an alternate must not bring just any folder into the job.
fn genuine(objects: &Path) -> Option<PathBuf> {
    let real = objects.canonicalize().ok().filter(|real| real.ends_with("objects"))?;
    let git_dir = real.parent()?;
    (real.is_dir() && git_dir.join("HEAD").is_file() && git_dir.join("refs").is_dir())
        .then_some(real)
}
