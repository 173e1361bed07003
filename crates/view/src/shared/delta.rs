//! Works out the layer that turns an earlier base into the project as it is.

use super::layer::Layer;
use crate::record::{Entries, Record, flag};
use crate::table::Table;
use pinion_gate::ProjectPath;

#[derive(Default)]
pub struct Delta {
    /// Positions in the entries, in order.
    pub copied: Vec<usize>,
    /// Those of them that the layers below lack, or have as another kind.
    pub added: Vec<usize>,
    pub removed: Vec<ProjectPath>,
    /// Folders that could be opaque, but are not in the layers below.
    pub see_through: Vec<usize>,
}

impl Delta {
    pub fn whole(entries: &Entries) -> Self {
        let frozen = entries.iter().enumerate().skip(1).filter(|(_, it)| it.1.is_frozen());
        Self { copied: frozen.map(|(at, _)| at).collect(), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.copied.len() + self.removed.len()
    }

    /// `None` if no layer can do it: `below` hold a file that is now hidden, or cover one that is
    /// now live. `old` is the table of the topmost.
    pub fn between(below: &[Layer], old: &Table, entries: &Entries) -> Option<Self> {
        let is_covered = |path: &ProjectPath| {
            let found = |layer: &Layer| layer.tree().join(path.as_path()).symlink_metadata();
            below.iter().any(|layer| found(layer).is_ok())
        };
        let is_frozen_folder = |path: Option<ProjectPath>| {
            let at = path.and_then(|path| entries.binary_search_by(|it| it.0.cmp(&path)).ok());
            at.is_some_and(|at| entries[at].1.is_frozen() && entries[at].1.stamp.is_folder())
        };
        let (mut delta, mut rows) = (Self::default(), old.rows().skip(1).peekable());
        let mut gone = Vec::new();
        for (at, (path, now)) in entries.iter().enumerate().skip(1) {
            gone.extend(std::iter::from_fn(|| rows.next_if(|row| row.0 < path.as_bytes())));
            let then = rows.next_if(|row| row.0 == path.as_bytes()).map(|row| row.1);
            let frozen_then = then.filter(Record::is_frozen);
            let was_see_through = frozen_then.is_some_and(|then| then.has(flag::SEE_THROUGH));
            let kind = |record: &Record| record.flags & (flag::HIDDEN | flag::LIVE | flag::GIT);
            let must_be_uncovered = if now.is_frozen() {
                now.has(flag::SEE_THROUGH) && !was_see_through
            } else {
                then.is_none_or(|then| kind(&then) != kind(now)) && is_frozen_folder(path.parent())
            };
            if must_be_uncovered && is_covered(path) {
                return None;
            }
            if now.is_frozen() && !frozen_then.is_some_and(|then| then.vouches_for(&now.stamp)) {
                delta.copied.push(at);
                if frozen_then.is_none_or(|then| then.stamp.kind() != now.stamp.kind()) {
                    delta.added.push(at);
                }
            }
            if was_see_through && now.stamp.is_folder() {
                delta.see_through.push(at);
            }
        }
        let gone = gone.into_iter().chain(rows).filter(|(_, then)| then.is_frozen());
        let gone = gone.filter_map(|(path, _)| ProjectPath::new(path));
        delta.removed = gone.filter(|path| is_frozen_folder(path.parent())).collect();
        Some(delta)
    }
}
