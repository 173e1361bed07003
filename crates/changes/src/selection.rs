//! What the person settled, and what follows from it for folders.

use crate::error::Error;
use crate::hunks::Splice;
use crate::node::{Delta, Deltas, Node, ancestors, is_folder};
use crate::tree::Tree;
use pinion_gate::ProjectPath;
use std::collections::{BTreeMap, BTreeSet};

/// The person's answers. A folder stands for all below it, and the nearest answer wins.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    trees: BTreeMap<ProjectPath, Answer>,
    single: BTreeMap<ProjectPath, Answer>,
    merged: BTreeSet<ProjectPath>,
    hunks: BTreeMap<ProjectPath, Vec<Splice>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Accept,
    Skip,
}

impl Selection {
    pub fn accept(&mut self, path: ProjectPath) {
        self.trees.insert(path, Answer::Accept);
    }

    pub fn skip(&mut self, path: ProjectPath) {
        self.trees.insert(path, Answer::Skip);
    }

    /// An answer about one change that was shown, which says nothing about those below it.
    pub fn settle_only(&mut self, path: ProjectPath, accepted: bool) {
        self.single.insert(path, if accepted { Answer::Accept } else { Answer::Skip });
    }

    /// Asks for one conflict to be merged. Its class may still hold it.
    pub fn merge(&mut self, path: ProjectPath) {
        self.merged.insert(path);
    }

    /// Accepts only these hunks of a file, which are in order. Those of a conflict are merged.
    pub fn accept_hunks(&mut self, path: ProjectPath, hunks: Vec<Splice>) {
        self.settle_only(path.clone(), true);
        self.hunks.insert(path, hunks);
    }

    pub fn hunks(&self) -> &BTreeMap<ProjectPath, Vec<Splice>> {
        &self.hunks
    }

    pub fn merges(&self, path: &ProjectPath) -> bool {
        self.merged.contains(path)
    }

    pub fn accepts(&self, path: &ProjectPath) -> bool {
        self.answer(path) == Some(Answer::Accept)
    }

    pub(crate) fn accepts_by_name(&self, path: &ProjectPath) -> bool {
        self.single.get(path).or(self.trees.get(path)) == Some(&Answer::Accept)
    }

    pub fn skips_any(&self) -> bool {
        self.trees.values().chain(self.single.values()).any(|answer| *answer == Answer::Skip)
    }

    /// Whether `path`, or anything below it, is accepted.
    pub fn accepts_any_of(&self, path: &ProjectPath) -> bool {
        self.accepts(path) || self.accepted().any(|accepted| accepted.starts_with(path))
    }

    pub fn skips(&self, path: &ProjectPath) -> bool {
        self.answer(path) == Some(Answer::Skip)
    }

    pub fn settles(&self, path: &ProjectPath) -> bool {
        self.answer(path).is_some()
    }

    pub(crate) fn accepted(&self) -> impl Iterator<Item = &ProjectPath> {
        self.trees.iter().filter(|(_, answer)| **answer == Answer::Accept).map(|(path, _)| path)
    }

    fn answer(&self, path: &ProjectPath) -> Option<Answer> {
        if self.trees.is_empty() || self.single.contains_key(path) {
            return self.single.get(path).copied();
        }
        self.trees
            .get(path)
            .or_else(|| ancestors(path).find_map(|above| self.trees.get(&above)))
            .copied()
    }
}

/// Changes that can land together, and those that had to be left out.
pub(crate) struct Completed {
    pub deltas: Deltas,
    pub left_out: Vec<Error>,
}

impl Completed {
    pub fn whole(self) -> Result<Deltas, Error> {
        self.left_out.into_iter().next().map_or(Ok(self.deltas), Err)
    }
}

/// Adds to `chosen` the folders that it needs, with their modes from `all`, and the removal of
/// each folder in `implied` that it empties. A folder in which anything remains is never removed.
pub(crate) fn complete(
    project: &Tree,
    mut chosen: Deltas,
    implied: impl Iterator<Item = ProjectPath>,
    all: &Deltas,
) -> Result<Completed, Error> {
    project.forget();
    let mut left_out = Vec::new();
    chosen.extend(implied.filter_map(|path| {
        all.get(&path).filter(|delta| delta.new.is_none()).map(|delta| (path, delta.clone()))
    }));

    let halves =
        chosen.iter().filter(|(_, it)| it.other_half().is_some_and(|it| !chosen.contains_key(it)));
    for path in halves.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        chosen.remove(&path);
    }

    // Folders come and go with other work, and that is no conflict: take them as they are now.
    for (path, delta) in chosen.iter_mut().filter(|(_, delta)| delta.only_folders()) {
        let now = project.unhashed(path)?;
        match (&delta.old, &now) {
            (None, Some(Node::Folder { .. })) => delta.new.clone_from(&now),
            (Some(_), None) if delta.new.is_none() => {}
            _ => continue,
        }
        delta.old = now;
    }
    chosen.retain(|_, delta| delta.old != delta.new);

    let emptied = chosen.iter().rev().filter(|(_, delta)| delta.removes_folder());
    for path in emptied.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        let stays = |child: &ProjectPath| chosen.get(child).is_none_or(|delta| delta.new.is_some());
        if let Some(obstacle) = project.children(&path)?.into_iter().find(stays)
            && chosen.remove(&path).is_some_and(|delta| delta.new.is_some())
        {
            left_out.push(Error::InTheWay { path, obstacle });
        }
    }

    let mut deltas = Deltas::new();
    for (path, delta) in chosen {
        let mut needed = Vec::new();
        let mut obstacle = None;
        for above in ancestors(&path).take_while(|_| delta.new.is_some()) {
            let there = match deltas.get(&above) {
                Some(planned) => planned.new.clone(),
                None => project.unhashed(&above)?,
            };
            if there.is_some() {
                obstacle = (!is_folder(&there)).then_some(above);
                break;
            }
            let new = all.get(&above).map(|delta| delta.new.clone()).filter(is_folder);
            let new = new.unwrap_or(Some(Node::Folder { mode: 0o755 }));
            needed.push((above, Delta { old: None, new }));
        }
        match obstacle {
            Some(obstacle) => left_out.push(Error::InTheWay { path, obstacle }),
            None => deltas.extend(needed.into_iter().chain([(path, delta)])),
        }
    }
    Ok(Completed { deltas, left_out })
}
