//! The paths at which two commits differ.

use super::store::Store;
use crate::cursor::Cursor;
use crate::id::ObjectId;
use crate::index::Version;
use std::collections::BTreeMap;

pub const FOLDER: u32 = 0o040_000;
/// For all the paths. A few small trees that name each other can spell billions of them.
const MAX_PATH_BYTES: usize = 128 << 20;

/// A file, link or submodule.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Change {
    /// From the repository's top.
    pub path: Vec<u8>,
    pub old: Option<Version>,
    pub new: Option<Version>,
}

/// Sorted by path. `None` if an object cannot be read.
pub fn changes(store: &Store, old: Option<ObjectId>, new: ObjectId) -> Option<Vec<Change>> {
    let tree_of = |commit| {
        ObjectId::from_hex(Cursor(store.read(commit)?.strip_prefix(b"tree ")?).until(b'\n')?)
    };
    let old = match old {
        Some(commit) => Some(tree_of(commit)?),
        None => None,
    };
    between(store, old, tree_of(new)?)
}

/// The same, of two trees.
pub fn between(store: &Store, old: Option<ObjectId>, new: ObjectId) -> Option<Vec<Change>> {
    let mut waiting = vec![(Vec::new(), [old, Some(new)])];
    let (mut changes, mut budget) = (Vec::new(), MAX_PATH_BYTES);
    while let Some((folder, trees)) = waiting.pop() {
        for (name, sides) in side_by_side(store, trees)? {
            if sides[0] == sides[1] {
                continue;
            }
            let path = [&folder[..], &name].concat();
            budget = budget.checked_sub(path.len())?;
            let below = sides.map(|side| side.filter(|it| it.mode == FOLDER).map(|it| it.id));
            if below != [None, None] {
                waiting.push(([&path[..], b"/"].concat(), below));
            }
            let [old, new] = sides.map(|side| side.filter(|it| it.mode != FOLDER));
            if old != new {
                changes.push(Change { path, old, new });
            }
        }
    }
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Some(changes)
}

type Sides = [Option<Version>; 2];

pub fn side_by_side(
    store: &Store,
    trees: [Option<ObjectId>; 2],
) -> Option<BTreeMap<Vec<u8>, Sides>> {
    let mut entries = BTreeMap::<_, Sides>::new();
    for (side, tree) in trees.into_iter().enumerate() {
        let Some(tree) = tree else { continue };
        // Git knows the empty tree without storing it.
        let is_empty = || tree.hash.digest(b"tree 0\0") == tree.as_bytes();
        let bytes = store.read(tree).or_else(|| is_empty().then(Vec::new))?;
        let mut from = Cursor(&bytes);
        while !from.0.is_empty() {
            let mode = u32::from_str_radix(str::from_utf8(from.until(b' ')?).ok()?, 8).ok()?;
            let name = from.until(0).filter(|name| !matches!(*name, b"" | b"." | b".."))?;
            let id = ObjectId::from_bytes(from.take(tree.hash.length())?)?;
            entries.entry(name.to_vec()).or_default()[side] =
                Some(Version { mode: usual(mode), id });
        }
    }
    Some(entries)
}

/// Old trees hold modes such as 664, which the index does not.
fn usual(mode: u32) -> u32 {
    match mode & 0o170_000 {
        0o100_000 if mode & 0o100 == 0 => 0o100_644,
        0o100_000 => 0o100_755,
        kind => kind,
    }
}
