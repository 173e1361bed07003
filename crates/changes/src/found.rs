//! A job's changes as data: while they are gathered, and once they are classified.

use crate::change::{Change, Class, Kind};
use crate::classify::Facts;
use crate::copies::Copies;
use crate::moves::Moves;
use crate::node::{Delta, Deltas};
use crate::version::BaseVersion;
use pinion_gate::ProjectPath;
use pinion_gate::subtree::within;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(crate) struct Found {
    /// All that can land.
    pub deltas: Deltas,
    pub entries: Vec<Change>,
    pub folders: Vec<Change>,
    /// Folders that come or go only with what is in them.
    pub implied: Vec<ProjectPath>,
    /// Paths whose new content has a new secret, whatever their class.
    pub secrets: BTreeSet<ProjectPath>,
    /// Paths that a power cut may have damaged.
    pub suspect: BTreeSet<ProjectPath>,
    /// Paths at which the job has removed uncommitted work of the person's, or may have.
    pub taken_back: BTreeSet<ProjectPath>,
    /// Those of them that are held only because the base's commit cannot be read.
    pub unchecked: BTreeSet<ProjectPath>,
    /// Those that are held only because a remote job took back a save to another file. That
    /// outlasts a merge.
    pub doubtful: BTreeSet<ProjectPath>,
    /// What the job started from, for each conflict. Elsewhere it is the project's version.
    pub bases: BTreeMap<ProjectPath, BaseVersion>,
    pub moves: Moves,
    /// For each carried path, the moved folder that it follows.
    pub follows: BTreeMap<ProjectPath, ProjectPath>,
    /// For each conflict that merges cleanly.
    pub merges: BTreeMap<ProjectPath, Merge>,
    pub copies: Copies,
    /// Where each repository stands in the job.
    pub repos: Vec<pinion_view::JobRepo>,
    /// The person's refs that are to move with the files.
    pub refs: Vec<pinion_git::Move>,
}

/// What lands for a conflict if it is merged.
pub(crate) struct Merge {
    pub target: ProjectPath,
    /// At `target`. Its new content is among the copies.
    pub delta: Delta,
    pub secret: bool,
    /// The conflict's entry then.
    pub change: Change,
}

#[derive(Default)]
pub(crate) struct Gathered {
    /// Its lists of changes are still empty.
    pub found: Found,
    /// For the deltas that are still to be classified.
    pub facts: BTreeMap<ProjectPath, Facts>,
    /// Entries that are final. Only those of carried paths have a delta, and can land.
    pub listed: BTreeMap<ProjectPath, Change>,
}

impl Gathered {
    pub fn list(&mut self, path: &ProjectPath, delta: &Delta, class: Class, why: &'static str) {
        let change = Change::new(path, Kind::of(delta), class, class != Class::Scratch, why);
        self.listed.entry(path.clone()).or_insert(change);
    }

    /// Forgets all at and below `top`.
    pub fn remove(&mut self, top: &ProjectPath) {
        fn remove<T>(map: &mut BTreeMap<ProjectPath, T>, top: &ProjectPath) {
            let paths: Vec<_> = within(map, top).map(|(path, _)| path.clone()).collect();
            paths.iter().for_each(|path| drop(map.remove(path)));
        }
        remove(&mut self.found.deltas, top);
        remove(&mut self.facts, top);
        remove(&mut self.listed, top);
    }
}
