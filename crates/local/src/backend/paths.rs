//! Where a path leads for the job's commands, inside the project or not.

use super::Work;
use crate::cells::TMP;
use pinion_fs::Resolved;
use rustix::fs::{Mode, OFlags, ResolveFlags, openat, openat2, readlinkat};
use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Followed {
    /// Free of links.
    pub real: PathBuf,
    pub exists: bool,
    /// The links on the way.
    pub links: Vec<PathBuf>,
}

impl Work {
    /// Follows an absolute path in the work cell. `None` for a loop.
    pub fn follow_path(&self, path: &Path) -> Option<Followed> {
        let (top, flags) = (Path::new("/"), OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC);
        let root = openat(self.cell.tree(Path::new(TMP)).ok()?, "..", flags, Mode::empty()).ok()?;
        let rules = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        let open = |place: &Path| openat2(&root, place, flags, Mode::empty(), rules);
        let mut links = Vec::new();
        let link_at = |place: &Path| {
            let target = open(place).and_then(|link| readlinkat(link, "", Vec::new())).ok();
            links.extend(target.as_ref().map(|_| top.join(place)));
            Ok::<_, Infallible>(target.map(|it| OsStr::from_bytes(it.as_bytes()).into()))
        };
        let Ok(Resolved::Inside(real)) = pinion_fs::resolve(top, path, link_at) else {
            return None;
        };
        Some(Followed { exists: open(&real).is_ok(), real: top.join(real), links })
    }
}
