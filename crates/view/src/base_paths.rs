//! Finding the base's paths. Each still has to be put to [`Workspace::base_entry`], as the person
//! may have removed it since, or it may be hidden.

use crate::workspace::Workspace;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use std::collections::BTreeSet;

impl Workspace {
    /// Those right in `folder`.
    pub fn base_paths_in(&self, folder: &ProjectPath) -> Result<BTreeSet<ProjectPath>, Error> {
        let notes = self.notes()?;
        let first = self.baseline.below(folder).into_iter().map(|(path, _)| path);
        let all = first.chain(notes.based.keys().cloned());
        Ok(all.filter(|path| path.parent().as_ref() == Some(folder)).collect())
    }

    /// Those whose last part is `name`.
    pub fn base_paths_named(&self, name: &[u8]) -> Result<BTreeSet<ProjectPath>, Error> {
        let notes = self.notes()?;
        let first = self.baseline.rows().map(|(path, _)| path);
        let all = first.chain(notes.based.keys().map(ProjectPath::as_bytes));
        let found = all.filter(|path| path.ends_with(name)).filter_map(ProjectPath::new);
        Ok(found.filter(|path| path.name() == name).collect())
    }
}
