//! Keeping in place what is mounted below the job's `/tmp`, such as a project that lies there.
//!
//! A command could rename a folder above such a mount, and make its own in that place. A client's
//! cell, which shares the `/tmp`, would then run the command's files as its own. A folder that is
//! itself a mount cannot be renamed.

use super::Parts;
use pinion_error::{Context, Error};
use pinion_sandbox::{Level, Mount, Spec};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

pub const TMP: &str = "/tmp";

/// The entry of `/tmp` that `path` is, or lies in.
pub fn top_in_tmp(path: &Path) -> Option<PathBuf> {
    Some(Path::new(TMP).join(path.strip_prefix(TMP).ok()?.iter().next()?))
}

impl Parts<'_> {
    /// For a cell with the job's own `/tmp`. Returns the folders that it made mounts of.
    pub(crate) fn anchor_in_tmp(&self, spec: &mut Spec) -> Result<Vec<PathBuf>, Error> {
        let is_mounted = |path: &Path| spec.mounts.iter().filter(|it| it.at() == path).count();
        if self.record.level() != Level::Namespaces || is_mounted(Path::new(TMP)) != 1 {
            return Ok(Vec::new());
        }
        let tops: BTreeSet<_> = spec.mounts.iter().filter_map(|it| top_in_tmp(it.at())).collect();
        let tops: Vec<_> = tops.into_iter().filter(|top| is_mounted(top) == 0).collect();
        for top in &tops {
            let source = self.record.dir().join(top.strip_prefix("/").unwrap_or(top));
            // A link that a command left there must not be mounted.
            if !source.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                let _ = fs::remove_file(&source);
                fs::create_dir(&source).context(format_args!("create {}", source.display()))?;
            }
            spec.mounts.push(Mount::writable(source, top));
        }
        Ok(tops)
    }
}
