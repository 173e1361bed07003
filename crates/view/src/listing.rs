//! What a job would lack if it started now, for those that have no view.

use crate::error::Step;
use crate::record::flag;
use crate::redacted::Redactor;
use crate::survey::{Surveyor, is_settings_with_credential, sole_owner};
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::originals;
use pinion_gate::plan::Files;
use rustix::fd::AsFd;
use std::fs::File;
use std::path::Path;

pub struct HiddenPath {
    pub path: ProjectPath,
    pub is_tracked: bool,
    /// A job gets a redacted copy.
    pub is_redacted: bool,
}

/// Sorted. A hidden folder stands for all that it holds.
pub fn hidden_paths(root: &Path, home: &Path, files: &Files) -> Result<Vec<HiddenPath>, Error> {
    search(root, home, files, &|_| true)
}

/// Whether `path` is a settings file that git ignores, and that is hidden for its credential,
/// or is an editor's copy of one.
pub fn is_ignored_secret(root: &Path, home: &Path, files: &Files, path: &ProjectPath) -> bool {
    let is_listed = |all: Vec<HiddenPath>| all.iter().any(|it| it.path == *path);
    let has_credential = |name: &ProjectPath, file: &ProjectPath| {
        is_settings_with_credential(name, &root.join(file.as_path()))
    };
    let is_copy =
        || originals(path).any(|it| has_credential(&it, &it) || has_credential(&it, path));
    (has_credential(path, path) || is_copy())
        && search(root, home, files, &|folder| path.starts_with(folder)).map_or(true, is_listed)
}

fn search(
    root: &Path,
    home: &Path,
    files: &Files,
    wanted: &(dyn Fn(&ProjectPath) -> bool + Sync),
) -> Result<Vec<HiddenPath>, Error> {
    let handle = File::open(root).context(Step("open the project", root))?;
    let (handle, owner) = (handle.as_fd(), sole_owner());
    let survey = Surveyor { files, root, handle, home, stamp_all: false, owner, wanted }.run()?;
    let redactor = Redactor { root, files, credentials: &[] };
    let hidden = survey.entries.into_iter().filter(|(_, record)| record.has(flag::HIDDEN));
    let list = hidden.map(|(path, record)| HiddenPath {
        is_tracked: record.has(flag::TRACKED),
        is_redacted: redactor.read(&path).is_some(),
        path,
    });
    Ok(list.collect())
}
