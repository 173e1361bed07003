//! Where a link would lead once changes have landed.

use crate::node::{Deltas, Node, ancestors, rebased};
use crate::tree::Tree;
use pinion_error::Error;
use pinion_fs::Resolved;
use pinion_gate::ProjectPath;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The project as it would be after `deltas`.
pub(crate) struct Landed<'a> {
    pub root: &'a Path,
    pub project: &'a Tree,
    pub deltas: &'a Deltas,
}

pub(crate) enum End {
    Inside(ProjectPath),
    /// Passes through some place outside the project, where anything may stand.
    Outside,
    Loop,
}

impl Landed<'_> {
    /// Follows every link in `path`. A missing part is taken for a folder, as it may become one.
    pub fn follow(&self, path: &ProjectPath) -> Result<End, Error> {
        let in_project = |path: &Path| ProjectPath::new(path.as_os_str().as_bytes());
        let link_at = |path: &Path| in_project(path).map_or(Ok(None), |path| self.target(&path));
        Ok(match pinion_fs::resolve(self.root, path.as_path(), link_at)? {
            Resolved::Inside(end) => in_project(&end).map_or(End::Outside, End::Inside),
            Resolved::Outside => End::Outside,
            Resolved::Loop => End::Loop,
        })
    }

    fn target(&self, path: &ProjectPath) -> Result<Option<PathBuf>, Error> {
        let carried = [path.clone()].into_iter().chain(ancestors(path)).find_map(|top| {
            let Node::Carried { other } = self.deltas.get(&top)?.new.as_ref()? else { return None };
            rebased(path, &top, other)
        });
        let node = match (carried, self.deltas.get(path)) {
            // No file has so long a name, and asking would be an error.
            _ if path.parts().any(|part| part.len() > 255) => None,
            (Some(old_path), _) => self.project.unhashed(&old_path)?,
            (None, Some(delta)) => delta.new.clone(),
            (None, None) => self.project.unhashed(path)?,
        };
        Ok(match node {
            Some(Node::Link { target }) => Some(OsString::from_vec(target).into()),
            _ => None,
        })
    }
}
