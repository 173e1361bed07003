//! The job's versions that took back the person's work at a sync. Once that work is committed
//! and in the base, nothing else tells them from ordinary edits.

use crate::changes::Changes;
use crate::node::{Node, same_content};
use crate::stored;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use serde::{Deserialize, Serialize};
use std::path::Path;

const FILE: &str = "taken-back.json";

#[derive(PartialEq, Serialize, Deserialize)]
struct Noted(#[serde(with = "stored::path")] ProjectPath, Option<Node>);

impl Changes {
    /// To be called before a sync. Earlier notes stay, since a rewind can bring their files back.
    pub fn note_taken_back(&self) -> Result<(), Error> {
        let mut all = load(&self.job_dir)?;
        let note = |path: &ProjectPath| Noted(path.clone(), self.job_version(path).node.cloned());
        let new: Vec<_> =
            self.found.taken_back.iter().map(note).filter(|it| !all.contains(it)).collect();
        if new.is_empty() {
            return Ok(());
        }
        all.extend(new);
        stored::write(&self.job_dir.join(FILE), b"", &all)
    }

    /// The changed paths at which the job has a version that was noted.
    pub(crate) fn taken_back_before_sync(&self) -> Result<Vec<ProjectPath>, Error> {
        let is_current = |Noted(path, node): &Noted| {
            let delta = self.found.deltas.get(path);
            delta.is_some_and(|it| same_content(it.new.as_ref(), node.as_ref()))
        };
        Ok(load(&self.job_dir)?.into_iter().filter(is_current).map(|it| it.0).collect())
    }
}

pub(crate) fn copy(job_dir: &Path, fork_dir: &Path) -> Result<(), Error> {
    let all = load(job_dir)?;
    if all.is_empty() { Ok(()) } else { stored::write(&fork_dir.join(FILE), b"", &all) }
}

fn load(job_dir: &Path) -> Result<Vec<Noted>, Error> {
    Ok(stored::load(&job_dir.join(FILE))?.unwrap_or_default())
}
