//! From the paths that a job touched to its classified changes.

use crate::change::{Change, Class, Kind};
use crate::classify::{self, Facts};
use crate::compare::{Compared, Sides};
use crate::error::Error;
use crate::links::Landed;
use crate::node::{Delta, Deltas, Node, is_folder, same_content};
use crate::record::KnownBase;
use crate::selection::Selection;
use pinion_gate::hidden::Entry;
use pinion_gate::secrets::Detector;
use pinion_gate::{Gate, ProjectPath};
use pinion_view::{Touched, What, Workspace};
use std::collections::{BTreeMap, BTreeSet};

/// What the old side is.
pub(crate) enum Against {
    /// The project, which the person may have changed since the job began.
    Project(KnownBase),
    /// The job's view, below a dry run.
    View,
}

pub(crate) struct Collector<'a> {
    pub gate: &'a Gate,
    pub workspace: &'a Workspace,
    pub detector: &'a Detector,
    pub sides: Sides<'a>,
    pub against: Against,
}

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
}

#[derive(Default)]
struct Gathered {
    deltas: Deltas,
    facts: BTreeMap<ProjectPath, Facts>,
    /// Entries with nothing behind them that could land.
    dropped: BTreeMap<ProjectPath, Change>,
}

pub(crate) fn is_removal(what: &What) -> bool {
    matches!(what, What::Removed | What::RemovedFolder | What::Scratch { removed: true })
}

impl Collector<'_> {
    pub fn run(&self, touched: Vec<Touched>, selection: &Selection) -> Result<Found, Error> {
        let mut gathered = Gathered::default();
        let is_scratch = |Touched { path, what }: &Touched| match what {
            What::Scratch { .. } => true,
            What::Present | What::Removed => {
                path.in_git() || self.workspace.is_ignored(path, Entry::File)
            }
            What::Folder | What::RemovedFolder => path.in_git(),
        };
        let (scratch, rest): (Vec<_>, Vec<_>) =
            touched.into_iter().filter(|it| !it.path.is_root()).partition(is_scratch);
        for touched in &rest {
            self.gather(&mut gathered, touched, false)?;
        }
        // `--accept src` is about what is held there, and not about its `__pycache__`.
        let holds_changes = |folder: &ProjectPath| {
            let mut changed = gathered.deltas.iter().filter(|(_, delta)| !delta.only_folders());
            folder.is_root() || changed.any(|(path, _)| path.starts_with(folder))
        };
        let wanted: Vec<_> = selection.accepted().filter(|path| !holds_changes(path)).collect();
        for touched in &scratch {
            self.gather_scratch(&mut gathered, touched, &wanted)?;
        }
        self.classify(gathered)
    }

    fn gather(
        &self,
        gathered: &mut Gathered,
        touched: &Touched,
        ignored: bool,
    ) -> Result<(), Error> {
        let path = &touched.path;
        let mut delta = self.sides.unhashed(path, is_removal(&touched.what))?;
        let hidden = self.workspace.is_hidden(path);
        if self.sides.is_too_large(&delta) {
            gathered.drop(
                path,
                &delta,
                Class::Sensitive,
                "larger than limits.disk_mb; it never lands",
            );
            return Ok(());
        }
        if delta.new == Some(Node::Special) {
            if delta.old.is_none() || delta.old == delta.new || hidden {
                gathered.drop(path, &delta, Class::Scratch, "a special file; it never lands");
                return Ok(());
            }
            delta.new = None;
        }
        // The job never saw a hidden file, so it cannot have meant to delete it.
        if delta.new.is_none() && hidden {
            return Ok(());
        }
        let Compared { delta, secret } = self.sides.read(path, delta, self.detector)?;
        // Git can bring back a hidden file, in a mode that the job had no way to know.
        let same = hidden && same_content(delta.old.as_ref(), delta.new.as_ref());
        if delta.old != delta.new && !same && !self.kept_its_mode(path, &delta)? {
            let overwrites_unseen = hidden && delta.old.is_some();
            let conflict = overwrites_unseen || !ignored && self.person_changed(path, &delta)?;
            gathered
                .facts
                .insert(path.clone(), Facts { secret, hidden, conflict, ignored, link: None });
            gathered.deltas.insert(path.clone(), delta);
        }
        Ok(())
    }

    /// A layer holds each folder above a change, with the mode that it had then.
    fn kept_its_mode(&self, path: &ProjectPath, delta: &Delta) -> Result<bool, Error> {
        Ok(match (&self.against, &delta.new) {
            (Against::Project(_), Some(Node::Folder { mode })) if delta.keeps_folder() => {
                self.workspace.base(path)?.folder_mode == Some(*mode)
            }
            _ => false,
        })
    }

    fn person_changed(&self, path: &ProjectPath, delta: &Delta) -> Result<bool, Error> {
        let Against::Project(known) = &self.against else { return Ok(false) };
        Ok(match known.get(path) {
            Some(base) => *base != delta.old,
            None => {
                // A file is also gone if a folder above it has become a link.
                let base = self.workspace.base(path)?;
                base.person_changed || base.existed && delta.old.is_none()
            }
        })
    }

    fn gather_scratch(
        &self,
        gathered: &mut Gathered,
        touched: &Touched,
        wanted: &[&ProjectPath],
    ) -> Result<(), Error> {
        let path = &touched.path;
        let delta = self.sides.unhashed(path, is_removal(&touched.what))?;
        let has_more = is_folder(&delta.old) || is_folder(&delta.new);
        if !has_more && !self.sides.differ(path, &delta)? {
            return Ok(());
        }
        if path.in_git() {
            if matches!(touched.what, What::Scratch { .. }) {
                gathered.drop(path, &delta, Class::Scratch, "git's own files; they never land");
            } else {
                gathered.drop(path, &delta, Class::Sensitive, "a git hook; it never lands");
            }
            return Ok(());
        }

        let is_wanted = |path: &ProjectPath| wanted.iter().any(|named| path.starts_with(named));
        if !is_wanted(path) {
            gathered.drop(path, &delta, Class::Scratch, classify::IGNORED);
            if !wanted.iter().any(|named| named.starts_with(path)) {
                return Ok(());
            }
        }
        for touched in &self.workspace.touched_below(path)? {
            if is_wanted(&touched.path) && !touched.path.in_git() {
                self.gather(gathered, touched, true)?;
            }
        }
        Ok(())
    }

    fn classify(&self, gathered: Gathered) -> Result<Found, Error> {
        let Gathered { deltas, facts, dropped } = gathered;
        let mut found = Found { entries: dropped.into_values().collect(), ..Found::default() };
        let landed = Landed { root: self.gate.root(), project: self.sides.old, deltas: &deltas };
        for ((path, delta), facts) in deltas.iter().zip(facts.into_values()) {
            let comes_or_goes = delta.only_folders() && !delta.keeps_folder();
            let side = if delta.new.is_some() { self.sides.new } else { self.sides.old };
            if comes_or_goes && !side.children(path)?.is_empty() {
                found.implied.push(path.clone());
                continue;
            }
            found.secrets.extend(facts.secret.then(|| path.clone()));
            let link = classify::link_fault(self.gate, &landed, path, delta)?;
            let list = if delta.only_folders() { &mut found.folders } else { &mut found.entries };
            list.push(classify::classify(self.gate, path, delta, Facts { link, ..facts }));
        }
        found.entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Found { deltas, ..found })
    }
}

impl Gathered {
    fn drop(&mut self, path: &ProjectPath, delta: &Delta, class: Class, why: &'static str) {
        let (kind, held) = (Kind::of(delta), class != Class::Scratch);
        let change = Change { path: path.clone(), kind, class, held, conflict: false, why };
        self.dropped.entry(path.clone()).or_insert(change);
    }
}
