//! Taking an apply back.

use crate::change::{Change, Class, Kind};
use crate::error::Error;
use crate::kept_base;
use crate::landing::{self, Direction, Lock, Source};
use crate::moves::{self, Moves};
use crate::node::{Delta, Deltas, Node, Stamp, is_folder};
use crate::progress::Watcher;
use crate::record::{Record, check_record, latest_apply};
use crate::selection::{self, Selection};
use crate::step::Step;
use crate::stored;
use crate::tree::Tree;
use pinion_error::Context;
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use pinion_git::Move;
use pinion_view::Workspace;
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

const UNCHANGED: &str = "as the apply left it";

/// What it takes to bring back the project as it was before a job's latest apply.
pub struct Undo {
    root: PathBuf,
    job_dir: PathBuf,
    /// The folder with the apply's record: the job's own, unless the apply left the job open.
    apply_dir: PathBuf,
    view: Option<Workspace>,
    project: Tree,
    deltas: Deltas,
    stamps: BTreeMap<ProjectPath, Stamp>,
    entries: Vec<Change>,
    /// Folders that the apply made. They go if nothing is left in them.
    made: Vec<ProjectPath>,
    /// The files that go back to an earlier path.
    moves: Moves,
}

impl Undo {
    pub fn prepare(root: &Path, job_dir: &Path) -> Result<Self, Error> {
        check_record(job_dir)?;
        let project = Tree::open(root, Unreadable::Open)?;
        let (mut deltas, mut stamps) = (Deltas::new(), BTreeMap::new());
        let (mut entries, mut made) = (Vec::new(), Vec::new());
        let apply_dir = latest_apply(job_dir).ok_or(Error::NotApplied)?;
        let steps = Record::of(&apply_dir).applied_steps()?.ok_or(Error::NotApplied)?;
        for Step { path, delta: applied, was, .. } in steps {
            if let Some(other) = applied.other_half() {
                let (from, to) =
                    if applied.new.is_none() { (&path, other) } else { (other, &path) };
                // If either end has changed, it stays where the person has it.
                if project.stat(from)?.is_none() && project.stat(to)?.is_some() {
                    let delta = Delta { old: applied.new.clone(), new: applied.old.clone() };
                    entries.push(Change::new(
                        &path,
                        Kind::of(&delta),
                        Class::Expected,
                        false,
                        UNCHANGED,
                    ));
                    deltas.insert(path, delta);
                }
                continue;
            }
            let now = project.node(&path)?;
            let before = applied.old.filter(|node| *node != Node::Special);
            let remade = is_folder(&now) && is_folder(&before) && !is_folder(&applied.new);
            let replaced = is_folder(&applied.new) && before.is_none() && !is_folder(&now);
            if now == before || remade || replaced {
                continue;
            }
            let conflict = now != applied.new;
            let delta = Delta { old: now, new: before };
            if delta.new.is_none() && is_folder(&delta.old) {
                made.push(path.clone());
            } else {
                let why = if conflict { "changed since the apply" } else { UNCHANGED };
                let change = Change::new(&path, Kind::of(&delta), Class::Expected, conflict, why);
                entries.push(Change { conflict, ..change });
            }
            stamps.extend(was.map(|stamp| (path.clone(), stamp)));
            deltas.insert(path, delta);
        }
        let moves = moves::identical(&deltas);
        let (root, job_dir) = (root.into(), job_dir.into());
        let view = None;
        Ok(Self { root, job_dir, apply_dir, view, project, deltas, stamps, entries, made, moves })
    }

    /// An apply that left the job open changed the base of its `view`, which the undo changes back.
    pub fn with_view(self, view: Option<Workspace>) -> Self {
        Self { view, ..self }
    }

    /// What undoing does to the project. A later edit is a conflict.
    pub fn entries(&self) -> &[Change] {
        &self.entries
    }

    pub fn unsettled(&self, selection: &Selection) -> Vec<Change> {
        self.entries.iter().filter(|it| it.held && !selection.settles(&it.path)).cloned().collect()
    }

    /// Refuses if the person has built on the apply's commits, which no answer can settle.
    pub fn check_refs(&self) -> Result<(), Error> {
        self.refs().map(drop)
    }

    /// A file leaves the path that the apply moved it to only if it gets its old one back.
    pub fn restores(&self, change: &Change, selection: &Selection) -> bool {
        let path = &change.path;
        let other_half = self.moves.get(path).or_else(|| self.deltas.get(path)?.other_half());
        !selection.skips(path) && !other_half.is_some_and(|other| selection.skips(other))
    }

    /// Restores all that is not skipped, or nothing. The job is then open again.
    pub fn run(
        &self,
        selection: &Selection,
        state_dir: &Path,
        watcher: Watcher,
    ) -> Result<(), Error> {
        let lock = Lock::take(state_dir, &self.root)?;
        if latest_apply(&self.job_dir).as_ref() != Some(&self.apply_dir) {
            return Err(Error::NotApplied);
        }
        if let Some(change) = self.unsettled(selection).into_iter().next() {
            return Err(Error::Held(change.path));
        }
        let wanted =
            self.entries.iter().filter(|it| self.restores(it, selection)).map(|it| &it.path);
        let chosen = wanted.filter_map(|path| Some((path.clone(), self.deltas.get(path)?.clone())));
        let made = self.made.iter().filter(|path| !selection.skips(path)).cloned();
        let deltas = selection::complete(&self.project, chosen.collect(), made, &self.deltas)?;
        let steps = Step::list(&self.project, &deltas.whole()?)?;
        // This comes first: the job would follow the project back, and lose its work.
        if let Some(view) = self.view.as_ref().filter(|_| self.apply_dir != self.job_dir) {
            kept_base::take_back(view, &Record::of(&self.apply_dir), |it| !selection.skips(it))?;
        }
        landing::land(&lock, Direction::Undo, &self.apply_dir, steps, self, watcher).map_err(
            |error| {
                let Error::JobMoved(path) = error else { return error };
                let why = format!("its copy of {path} is not what was saved");
                stored::damaged(&Record::of(&self.apply_dir).old(), why).into()
            },
        )
    }
}

impl Source for Undo {
    fn open(&self, path: &ProjectPath, node: &Node) -> Result<File, Error> {
        let Node::File { hash: Some(hash), .. } = node else {
            return Err(Error::JobMoved(path.clone()));
        };
        let saved = File::open(Record::of(&self.apply_dir).old().join(hash));
        let help = format!("undo the rest with `--skip {path}`");
        Ok(saved
            .context(format_args!("find the saved copy of {path}"))
            .map_err(|error| error.with_help(help))?)
    }

    fn stamp(&self, path: &ProjectPath) -> Option<Stamp> {
        self.stamps.get(path).copied()
    }

    fn refs(&self) -> Result<Vec<Move>, Error> {
        let mut steps = Vec::new();
        for step in Record::of(&self.apply_dir).refs()?.into_iter().rev() {
            steps.extend(step.reversed()?);
        }
        steps.iter().try_for_each(Move::check)?;
        Ok(steps)
    }
}
