//! The job's versions that took back the person's work at a sync. Once that work is committed
//! and in the base, nothing else tells them from ordinary edits.

use crate::changes::Changes;
use crate::node::{Node, same_content};
use crate::stored::{self, List};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use serde::{Deserialize, Serialize};

pub(crate) const TAKEN_BACK: List = List { file: "taken-back.json", marker: "has-taken-back" };

#[derive(PartialEq, Serialize, Deserialize)]
struct Noted(#[serde(with = "stored::path")] ProjectPath, Option<Node>);

impl Changes {
    /// Notes the versions, and then runs `sync`. Earlier notes stay, since a rewind can bring their
    /// files back.
    pub fn noting_taken_back<T>(
        &self,
        sync: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut all: Vec<Noted> = TAKEN_BACK.load(&self.job_dir)?;
        let note = |path: &ProjectPath| Noted(path.clone(), self.job_version(path).node.cloned());
        let new = self.at_stake_in_sync().map(note).filter(|it| !all.contains(it));
        let (unchecked, sure): (Vec<_>, Vec<_>) =
            new.partition(|it| self.found.unchecked.contains(&it.0));
        if unchecked.is_empty() && sure.is_empty() {
            return sync();
        }
        all.extend(sure);
        let lasting = all.len();
        all.extend(unchecked);
        TAKEN_BACK.write(&self.job_dir, &all)?;
        // The job is then on its old base, where these can be checked once its commit is restored.
        sync().or_else(|error| TAKEN_BACK.write(&self.job_dir, &all[..lasting]).and(Err(error)))
    }

    /// The changed paths at which the job has a version that was noted.
    pub(crate) fn taken_back_before_sync(&self) -> Result<Vec<ProjectPath>, Error> {
        let is_current = |Noted(path, node): &Noted| {
            let delta = self.found.deltas.get(path);
            delta.is_some_and(|it| same_content(it.new.as_ref(), node.as_ref()))
        };
        let all: Vec<Noted> = TAKEN_BACK.load(&self.job_dir)?;
        Ok(all.into_iter().filter(is_current).map(|it| it.0).collect())
    }
}
