//! Which removed folders were moved, going by where their files went.

use crate::node::{Deltas, ancestors, is_folder, is_leaf};
use crate::tree::Tree;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use std::collections::BTreeMap;

/// A removed folder has moved if at least half of its files are in one folder that the project
/// lacks, each under the same path as before.
pub(crate) fn moved_folders(
    files: &BTreeMap<ProjectPath, ProjectPath>,
    deltas: &Deltas,
    project: &Tree,
) -> Result<BTreeMap<ProjectPath, ProjectPath>, Error> {
    let is_removed =
        |folder: &ProjectPath| deltas.get(folder).is_some_and(|it| it.removes_folder());
    let mut file_counts: BTreeMap<ProjectPath, usize> = BTreeMap::new();
    for (path, _) in deltas.iter().filter(|(_, delta)| is_leaf(&delta.old)) {
        ancestors(path)
            .take_while(is_removed)
            .for_each(|it| *file_counts.entry(it).or_default() += 1);
    }
    let mut votes: BTreeMap<ProjectPath, BTreeMap<ProjectPath, usize>> = BTreeMap::new();
    for (from, to) in files {
        let same_names = from.parts().rev().zip(to.parts().rev()).take_while(|(a, b)| a == b);
        for (from, to) in
            ancestors(from).take_while(is_removed).zip(ancestors(to)).take(same_names.count())
        {
            *votes.entry(from).or_default().entry(to).or_default() += 1;
        }
    }
    let mut moved = BTreeMap::new();
    for (from, places) in votes {
        if let Some((to, count)) = places.into_iter().max_by_key(|(_, count)| *count)
            && file_counts.get(&from).is_some_and(|total| count * 2 >= *total)
            && !is_folder(&project.unhashed(&to)?)
        {
            moved.insert(from, to);
        }
    }
    Ok(moved)
}
