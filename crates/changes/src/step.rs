//! What a landing does to one path, as the journal and the job's record store it.

use crate::node::{Delta, Deltas, Stamp, ancestors};
use crate::stored;
use crate::tree::Tree;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    #[serde(with = "stored::path")]
    pub path: ProjectPath,
    /// The nearest folder above that stands both before and after. It has the holding folder.
    #[serde(with = "stored::path")]
    pub anchor: ProjectPath,
    pub delta: Delta,
    /// The owner and time of what is old.
    pub was: Option<Stamp>,
}

impl Step {
    /// In the order of `deltas`.
    pub fn list(project: &Tree, deltas: &Deltas) -> Result<Vec<Self>, Error> {
        let stays = |folder: &ProjectPath| deltas.get(folder).is_none_or(|it| it.keeps_folder());
        let step = |(path, delta): (&ProjectPath, &Delta)| {
            let was = match delta.old {
                Some(_) => project.stat(path)?.as_ref().map(Stamp::of),
                None => None,
            };
            let anchor = ancestors(path).find(stays).unwrap_or_default();
            Ok(Self { path: path.clone(), anchor, delta: delta.clone(), was })
        };
        deltas.iter().map(step).collect()
    }
}
