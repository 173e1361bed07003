//! Pairing removed files with added ones.

use crate::node::{Node, size};
use crate::tree::Tree;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) type Candidate<'a> = (&'a ProjectPath, &'a Node);
/// Whether it is a link, and its hash or target.
type Content<'a> = (bool, &'a [u8]);
type Pairs = BTreeMap<ProjectPath, ProjectPath>;

/// Larger files are paired only if they are identical.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
/// Groups with more possible pairs than this are not compared line by line.
const MAX_COMPARISONS: usize = 10_000;
/// Git's default for a rename.
const MIN_SIMILARITY_PERCENT: u64 = 50;

/// Among files of the same content, those whose paths end most alike are paired first.
/// Empty files must at least keep their name.
pub(crate) fn pair_identical(removed: &[Candidate], added: &[Candidate]) -> Pairs {
    let (mut pairs, mut taken) = (Pairs::new(), HashSet::new());
    let depth = removed.iter().map(|(path, _)| path.parts().count()).max().unwrap_or(0);
    let contents: HashSet<_> =
        removed.iter().filter_map(|it| key(it, 0).or(key(it, 1))).map(|it| it.0).collect();
    let mut added: Vec<_> =
        added.iter().filter(|it| key(it, 1).is_some_and(|key| contents.contains(&key.0))).collect();
    // The shallowest is popped first.
    added.sort_by_cached_key(|(path, _)| Reverse((path.parts().count(), *path)));
    for shared_parts in (0..=depth).rev() {
        let mut waiting: HashMap<_, Vec<_>> = HashMap::new();
        for candidate in added.iter().filter(|(path, _)| !taken.contains(path)) {
            if let Some(key) = key(candidate, shared_parts) {
                waiting.entry(key).or_default().push(candidate.0);
            }
        }
        for candidate @ &(from, _) in removed {
            if !pairs.contains_key(from)
                && let Some(to) =
                    key(candidate, shared_parts).and_then(|key| waiting.get_mut(&key)?.pop())
            {
                pairs.insert(from.clone(), to.clone());
                taken.insert(to);
            }
        }
    }
    pairs
}

/// The content, and the last `parts` of the path.
fn key<'a>(&(path, node): &Candidate<'a>, parts: usize) -> Option<(Content<'a>, Vec<&'a [u8]>)> {
    let content = match node {
        Node::File { size: 0, .. } if parts == 0 => return None,
        Node::File { hash, .. } => (false, hash.as_ref()?.as_bytes()),
        Node::Link { target } => (true, target.as_slice()),
        _ => return None,
    };
    let ending: Vec<_> = path.parts().rev().take(parts).collect();
    (ending.len() == parts).then_some((content, ending))
}

/// Pairs files that share half their lines: first those of the same name, and then the rest.
pub(crate) fn pair_similar(
    (old, removed): (&Tree, &[Candidate]),
    (new, added): (&Tree, &[Candidate]),
) -> Result<Pairs, Error> {
    let (mut pairs, mut taken) = (Pairs::new(), BTreeSet::new());
    let is_small = |(_, node): &&Candidate| (1..=MAX_COMPARED_BYTES).contains(&size(Some(node)));
    for shared_parts in [2, 1, 0] {
        let ending = |path: &ProjectPath| -> Vec<Vec<u8>> {
            path.parts().rev().take(shared_parts).map(Vec::from).collect()
        };
        let mut groups: BTreeMap<_, (Vec<_>, Vec<_>)> = BTreeMap::new();
        for from in removed.iter().filter(is_small).filter(|(path, _)| !pairs.contains_key(path)) {
            groups.entry(ending(from.0)).or_default().0.push(*from);
        }
        for to in added.iter().filter(is_small).filter(|(path, _)| !taken.contains(*path)) {
            groups.entry(ending(to.0)).and_modify(|group| group.1.push(*to));
        }
        for (from, to) in groups.into_values() {
            if !(1..=MAX_COMPARISONS).contains(&from.len().saturating_mul(to.len())) {
                continue;
            }
            for (from, to) in
                by_similarity(&Lines::of_each(old, &from)?, &Lines::of_each(new, &to)?)
            {
                if !pairs.contains_key(from) && taken.insert(to.clone()) {
                    pairs.insert(from.clone(), to.clone());
                }
            }
        }
    }
    Ok(pairs)
}

/// The pairs that are similar enough, the most similar first.
fn by_similarity<'a, 'b>(
    from: &[Lines<'a>],
    to: &[Lines<'b>],
) -> Vec<(&'a ProjectPath, &'b ProjectPath)> {
    let all =
        from.iter().flat_map(|from| to.iter().map(|to| (from.kept_in(to), from.path, to.path)));
    let mut similar: Vec<_> =
        all.filter(|(percent, ..)| *percent >= MIN_SIMILARITY_PERCENT).collect();
    similar.sort_by_key(|(percent, ..)| Reverse(*percent));
    similar.into_iter().map(|(_, from, to)| (from, to)).collect()
}

/// How many bytes of a file each distinct line makes up.
struct Lines<'a> {
    path: &'a ProjectPath,
    size: u64,
    bytes_by_line: HashMap<u64, u64>,
}

impl<'a> Lines<'a> {
    fn of_each(tree: &Tree, files: &[Candidate<'a>]) -> Result<Vec<Self>, Error> {
        let lines = |&(path, node): &Candidate<'a>| {
            let content = tree.content(path, node)?.unwrap_or_default();
            let mut bytes_by_line = HashMap::new();
            for line in content.split_inclusive(|&byte| byte == b'\n') {
                let mut hasher = DefaultHasher::new();
                line.trim_ascii_end().hash(&mut hasher);
                *bytes_by_line.entry(hasher.finish()).or_default() += line.len() as u64;
            }
            Ok(Self { path, size: size(Some(node)), bytes_by_line })
        };
        files.iter().map(lines).collect()
    }

    /// The share of the larger file that both have, in percent.
    fn kept_in(&self, other: &Lines) -> u64 {
        let larger = self.size.max(other.size);
        if self.size.min(other.size) * 100 < larger * MIN_SIMILARITY_PERCENT {
            return 0;
        }
        let shared =
            |(line, bytes): (&u64, &u64)| *bytes.min(other.bytes_by_line.get(line).unwrap_or(&0));
        self.bytes_by_line.iter().map(shared).sum::<u64>() * 100 / larger.max(1)
    }
}
