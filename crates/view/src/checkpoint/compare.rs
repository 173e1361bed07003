//! What any process can read from a job's checkpoints, and from two jobs side by side.

use super::bases::{Bases, Resolved};
use super::content::{FileVersion, Source};
use super::history::History;
use super::state::{State, Transition};
use crate::own::Found;
use crate::record::Stamp;
use crate::touched::Touch;
use crate::workspace::Workspace;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use std::collections::BTreeMap;

/// Two versions of a path. Each is `None` where there is no file or link.
pub type Versions = BTreeMap<ProjectPath, [Option<FileVersion>; 2]>;

impl Workspace {
    /// The calls that changed each path, in order. Git's own files are left out.
    pub fn calls(&self) -> Result<BTreeMap<ProjectPath, Vec<u64>>, Error> {
        let mut calls = BTreeMap::<_, Vec<_>>::new();
        History::read(&self.job_dir, |checkpoint| {
            let is_change = |it: &Transition| {
                checkpoint.call > 0 && is_file(it) && it.before.node != it.after.node
            };
            for transition in checkpoint.transitions.iter().filter(|it| is_change(it)) {
                let calls = calls.entry(transition.path.clone()).or_default();
                if let Err(at) = calls.binary_search(&checkpoint.call) {
                    calls.insert(at, checkpoint.call);
                }
            }
        })?;
        Ok(calls)
    }

    /// The paths that `call` changed, before it and after it.
    pub fn changed_by(&self, call: u64) -> Result<Versions, Error> {
        let (mut floor, mut transitions) = (0, Vec::new());
        History::read(&self.job_dir, |checkpoint| {
            floor = floor.max(checkpoint.floor);
            if checkpoint.call == call {
                transitions.extend(checkpoint.transitions.into_iter().filter(is_file));
            }
        })?;
        if call < floor {
            return Err(Error::new(format!("call {call} has no checkpoint"))
                .with_help(format!("the earliest call that has one is {floor}")));
        }
        let notes = self.notes()?;
        let (bases, mut versions) = (Bases { view: self, notes: &notes, tree: 0 }, Versions::new());
        for Transition { path, before, after, .. } in transitions {
            let [before, after] = [before, after].map(|state| leaf(bases.resolve(&path, &state)));
            versions.entry(path).or_insert([before, None])[1] = after;
        }
        Ok(versions)
    }

    /// The paths that either job changed, as each has them. A job without a view changed nothing.
    pub fn side_by_side(views: [Option<&Self>; 2]) -> Result<Versions, Error> {
        let mut versions = Versions::new();
        for view in views.into_iter().flatten() {
            let touched = view.touched()?.into_iter().filter(|it| !it.path.in_git());
            for touched in touched.filter(|it| matches!(it.what, Touch::Present | Touch::Removed)) {
                let [one, other] = views.map(|side| match side {
                    Some(side) => side.in_view(&touched.path),
                    None => view.in_base(&touched.path),
                });
                versions.insert(touched.path, [one?, other?]);
            }
        }
        Ok(versions)
    }

    fn in_view(&self, path: &ProjectPath) -> Result<Option<FileVersion>, Error> {
        let Stamp { mode, size, modified, .. } = match self.found(path).context("read the job")? {
            Found::Below if !self.is_own(&*self.notes()?, path) => return self.in_base(path),
            Found::Entry(stat) if !pinion_fs::is_folder(&stat) => Stamp::of(&stat),
            _ => return Ok(None),
        };
        let source = Source::Below(self.content_root(), path.as_path().into());
        Ok(Some(FileVersion { mode, size, modified, source }))
    }

    fn in_base(&self, path: &ProjectPath) -> Result<Option<FileVersion>, Error> {
        let notes = self.notes()?;
        let bases = Bases { view: self, notes: &notes, tree: 0 };
        let base = leaf(bases.resolve(path, &State::on(bases.version(path))));
        Ok(base.filter(|_| !self.hides(&notes, path)))
    }
}

fn is_file(transition: &Transition) -> bool {
    transition.tree == 0 && !transition.path.in_git()
}

fn leaf(resolved: Resolved) -> Option<FileVersion> {
    if let Resolved::Leaf(leaf) = resolved { Some(leaf) } else { None }
}
