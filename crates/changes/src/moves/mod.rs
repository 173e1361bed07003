//! Which deletions and additions are the two halves of a move. A job's layer records no renames,
//! so they are inferred from content.

mod files;
mod folders;
mod ignored;

pub(crate) use files::{Candidate, pair_identical, pair_similar};
pub(crate) use folders::moved_folders;
pub(crate) use ignored::pair_with_ignored;

use crate::node::{Delta, Deltas, Node, same_content};
use pinion_gate::ProjectPath;
use std::collections::{BTreeMap, BTreeSet};

/// The new path of each old one.
pub(crate) type Moves = BTreeMap<ProjectPath, ProjectPath>;

/// The moves among `deltas` that left the content as it was.
pub(crate) fn identical(deltas: &Deltas) -> Moves {
    files::pair_identical(&removed(deltas, &Moves::new()), &added(deltas, &Moves::new()))
}

/// The files and links that `deltas` remove, and that are in none of `moves`.
pub(crate) fn removed<'a>(deltas: &'a Deltas, moves: &Moves) -> Vec<Candidate<'a>> {
    let gone =
        deltas.iter().filter(|(path, delta)| delta.removes_leaf() && !moves.contains_key(path));
    gone.filter_map(|(path, delta)| Some((path, delta.old.as_ref()?))).collect()
}

/// The files and links that get new content by `deltas`, and that are in none of `moves`.
pub(crate) fn added<'a>(deltas: &'a Deltas, moves: &Moves) -> Vec<Candidate<'a>> {
    let taken: BTreeSet<_> = moves.values().collect();
    let is_new = |delta: &Delta| {
        matches!(delta.new, Some(Node::File { .. } | Node::Link { .. }))
            && !same_content(delta.old.as_ref(), delta.new.as_ref())
    };
    let new = deltas.iter().filter(|(path, delta)| is_new(delta) && !taken.contains(path));
    new.filter_map(|(path, delta)| Some((path, delta.new.as_ref()?))).collect()
}
