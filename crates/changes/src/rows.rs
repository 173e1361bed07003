//! A list of changes as a person reads it: a move is one row, and so is a moved folder.

use crate::change::{Change, Class, Kind};
use crate::changes::Changes;
use pinion_gate::ProjectPath;
use std::collections::{BTreeMap, BTreeSet};

/// Fewer files that moved together are listed by name.
const MIN_FOLDED: usize = 4;

pub struct Row<'a> {
    /// For a move, the new path's. For a moved folder, its first file's.
    pub change: &'a Change,
    /// The deletion that is the other half of a move.
    pub origin: Option<&'a Change>,
    /// Whether it is a move that changed nothing else.
    pub is_plain_move: bool,
    /// The old and the new folder, and how many files went from one to the other.
    folder: Option<(ProjectPath, ProjectPath, usize)>,
}

pub fn rows(changes: &Changes) -> Vec<Row<'_>> {
    fold(file_rows(changes))
}

/// A moved folder has a row for each file.
pub fn file_rows(changes: &Changes) -> Vec<Row<'_>> {
    let deleted = changes.entries().iter().filter(|change| change.kind == Kind::Deleted);
    let deleted: BTreeMap<_, _> = deleted.map(|change| (&change.path, change)).collect();
    let origin = |change: &Change| {
        let is_new = change.kind == Kind::Added && changes.can_land(change);
        deleted.get(change.moved_from.as_ref().filter(|_| is_new)?).copied()
    };
    let origins: BTreeSet<_> = changes.all().filter_map(origin).map(|it| &it.path).collect();
    let row = |change| {
        let origin = origin(change);
        let is_plain_move = origin.is_some() && changes.is_plain_move(change);
        Row { change, origin, is_plain_move, folder: None }
    };
    changes.all().filter(|change| !origins.contains(&change.path)).map(row).collect()
}

/// Only rows that would say the same but for their names become one.
fn fold(rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let keys: Vec<_> =
        rows.iter().map(|row| Some((row.moved_folders()?, row.class(), row.remarks()))).collect();
    let mut counts = BTreeMap::new();
    keys.iter().flatten().for_each(|key| *counts.entry(key).or_insert(0) += 1);
    let mut shown = BTreeSet::new();
    let folded = rows.into_iter().zip(&keys).filter_map(|(row, key)| {
        let Some((key, &count)) = key.as_ref().and_then(|key| counts.get_key_value(key)) else {
            return Some(row);
        };
        if count < MIN_FOLDED {
            return Some(row);
        }
        let (from, to) = key.0.clone();
        shown.insert(*key).then_some(Row { folder: Some((from, to, count)), ..row })
    });
    folded.collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Aside,
    Held,
    Conflict,
}

impl<'a> Row<'a> {
    /// A change by itself, even if it is half of a move.
    pub fn of(change: &'a Change) -> Self {
        Self { change, origin: None, is_plain_move: false, folder: None }
    }

    pub fn kind(&self) -> &'static str {
        if self.origin.is_some() { "moved" } else { self.change.kind.as_str() }
    }

    /// Of a move, the class that most needs a look.
    pub fn class(&self) -> Class {
        let origin = self.origin.filter(|it| it.held || it.class == Class::Sensitive);
        origin.map_or(self.change.class, |origin| origin.class.min(self.change.class))
    }

    /// Escaped.
    pub fn paths(&self) -> String {
        let path = &self.change.path;
        match (&self.folder, &self.change.moved_from, self.origin) {
            (Some((from, to, count)), ..) => format!("{from}/ -> {to}/ ({count} files)"),
            (None, Some(from), Some(_)) => format!("{from} -> {path}"),
            (None, Some(from), None) => format!("{path} (from {from})"),
            (None, None, _) => path.to_string(),
        }
    }

    pub fn remarks(&self) -> Vec<(Weight, String)> {
        let origin = self.origin.filter(|origin| origin.held || origin.conflict).and_then(remark);
        let origin = origin.map(|(weight, text)| (weight, format!("old path: {text}")));
        remark(self.change).into_iter().chain(origin).collect()
    }

    /// What is left of the two paths of an ordinary move without the end that they share.
    fn moved_folders(&self) -> Option<(ProjectPath, ProjectPath)> {
        let halves = [self.origin.filter(|_| self.is_plain_move)?, self.change];
        if halves.iter().any(|it| it.conflict || it.class == Class::Sensitive) {
            return None;
        }
        let [mut from, mut to] = halves.map(|half| half.path.clone());
        while !from.is_root() && !to.is_root() && from.name() == to.name() {
            (from, to) = (from.parent()?, to.parent()?);
        }
        (to != self.change.path).then_some((from, to))
    }
}

fn remark(change: &Change) -> Option<(Weight, String)> {
    let (weight, state): (_, String) = match &change.merged_into {
        Some(_) if change.held => (Weight::Held, "held, and merged with your edit".into()),
        Some(to) if *to != change.path => (Weight::Aside, format!("merged with your edit in {to}")),
        Some(_) => (Weight::Aside, "merged with your edit".into()),
        None if change.awaits_merge() => {
            (Weight::Conflict, "conflict: you changed it too; `--merge` keeps both edits".into())
        }
        None if change.conflict => (Weight::Conflict, "conflict: you changed it too".into()),
        None if change.held => return Some((Weight::Held, format!("held: {}", change.remark()?))),
        None => return Some((Weight::Aside, change.remark()?.into())),
    };
    Some((weight, change.remark().map_or(state.clone(), |why| format!("{state}; {why}"))))
}
