//! Files that a job moved to where git ignores them, and `apply` would drop them.

use super::files::{Candidate, pair_identical, pair_similar};
use crate::compare::Sides;
use crate::node::{Stamp, hash, size};
use crate::tree::Tree;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Looks for the files of `removed` among the job's ignored ones. Installs and builds make many
/// copies of a file, so a copy counts only if it is the only one, or has kept the file's time.
pub(crate) fn pair_with_ignored(
    removed: &[Candidate],
    ignored: impl Iterator<Item = ProjectPath>,
    sides: &Sides,
) -> Result<BTreeMap<ProjectPath, ProjectPath>, Error> {
    let sizes: HashSet<_> = removed.iter().map(|(_, node)| size(Some(node))).collect();
    let names: HashSet<_> = removed.iter().map(|(path, _)| path.name()).collect();
    let mut files = Vec::new();
    for path in ignored {
        let delta = sides.unhashed(&path, false)?;
        let bytes = size(delta.new.as_ref());
        if bytes > 0
            && (sizes.contains(&bytes) || names.contains(path.name()))
            && !sides.is_too_large(&delta)
            && sides.differ(&path, &delta)?
        {
            files.extend(sides.new.node(&path)?.map(|node| (path, node)));
        }
    }
    let files: Vec<Candidate> = files.iter().map(|(path, node)| (path, node)).collect();

    let times: Result<HashSet<_>, _> =
        removed.iter().map(|(path, _)| time(sides.old, path)).collect();
    let (times, mut copies) = (times?, Vec::new());
    let (before, after) = (count_by(removed, |it| hash(it.1)), count_by(&files, |it| hash(it.1)));
    for file @ &(path, node) in &files {
        if after.get(&hash(node)) <= before.get(&hash(node))
            || times.contains(&time(sides.new, path)?)
        {
            copies.push(*file);
        }
    }
    let mut pairs = pair_identical(removed, &copies);

    let taken: BTreeSet<_> = pairs.values().cloned().collect();
    let namesakes = count_by(&files, |it| it.0.name());
    let rest = files.iter().filter(|(path, _)| !taken.contains(*path));
    let unique: HashMap<_, _> = rest
        .filter(|it| namesakes.get(it.0.name()) == Some(&1))
        .map(|it| (it.0.name(), *it))
        .collect();
    let mut used = HashSet::new();
    for from in removed {
        if let Some(to) = unique
            .get(from.0.name())
            .filter(|to| !pairs.contains_key(from.0) && !used.contains(to.0))
        {
            let similar = pair_similar((sides.old, &[*from]), (sides.new, &[*to]))?;
            used.extend((!similar.is_empty()).then_some(to.0));
            pairs.extend(similar);
        }
    }
    Ok(pairs)
}

fn time(tree: &Tree, path: &ProjectPath) -> Result<Option<(i64, u32)>, Error> {
    Ok(tree.stat(path)?.map(|stat| Stamp::of(&stat).mtime))
}

fn count_by<'a, K: std::hash::Hash + Eq>(
    files: &[Candidate<'a>],
    key: impl Fn(&Candidate<'a>) -> K,
) -> HashMap<K, usize> {
    let mut counts = HashMap::new();
    files.iter().for_each(|file| *counts.entry(key(file)).or_default() += 1);
    counts
}
