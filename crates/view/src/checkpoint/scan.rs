//! Finds how one tree of the view differs from its last checkpoint, and stores the new content.

use super::bases::{Bases, Known, Resolved, children};
use super::content::{Content, MAX_FILE_BYTES};
use super::state::{Leaf, Node, State, Transition};
use crate::follow::Events;
use crate::mirror::{is_opaque, is_whiteout};
use crate::record::{Stamp, file_clock, lineage};
use crate::tree::Layout;
use pinion_fs::{Tree, Unreadable, reopen};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::Path;

/// An ignored file that is larger is likely to be a log, which grows during every call.
const MAX_IGNORED_BYTES: u64 = 1 << 20;
const MAX_PATH_BYTES: usize = 4095;

enum Shown {
    /// The job's layer has nothing, so the base shows.
    Below,
    Absent,
    Entry(Stamp),
}

pub struct Scan<'a> {
    bases: Bases<'a>,
    written: Tree,
    known: &'a mut Known,
    events: &'a mut Option<Events>,
    began: i64,
    found: BTreeMap<ProjectPath, Transition>,
}

impl<'a> Scan<'a> {
    pub fn new(
        bases: Bases<'a>,
        written: &Path,
        known: &'a mut Known,
        events: &'a mut Option<Events>,
    ) -> io::Result<Self> {
        let written = Tree::open(written, Unreadable::Open)?;
        Ok(Self { bases, written, known, events, began: file_clock(), found: BTreeMap::new() })
    }

    /// Looks at and below `suspects`. With the root among them, it looks at everything.
    pub fn run(mut self, suspects: BTreeSet<ProjectPath>) -> io::Result<Vec<Transition>> {
        let (root, mut waiting) = (ProjectPath::root(), Vec::new());
        if suspects.contains(&root) {
            self.watch(&root);
            self.enter(&root, true, self.is_copy(), &mut waiting)?;
        } else {
            waiting.extend(suspects.into_iter().map(|path| (path, None)));
        }
        while let Some((path, covered)) = waiting.pop() {
            self.look(&path, covered, &mut waiting)?;
        }
        Ok(self.found.into_values().collect())
    }

    fn is_copy(&self) -> bool {
        self.bases.view.layout() == Layout::Copy
    }

    /// `covered` says whether the folder above hides the base. It is `None` for a suspect.
    fn look(
        &mut self,
        path: &ProjectPath,
        covered: Option<bool>,
        waiting: &mut Vec<(ProjectPath, Option<bool>)>,
    ) -> io::Result<()> {
        let stat = self.written.stat(path.as_path())?;
        let is_covered = |scan: &Self| covered.map_or_else(|| scan.is_covered(path), Ok);
        let shown = match stat {
            Some(stat) if is_whiteout(&stat) => Shown::Absent,
            Some(stat) => Shown::Entry(Stamp::of(&stat)),
            // Removing an entry that no lower layer has leaves no whiteout.
            None if self.as_written(path).is_some() || is_covered(self)? => Shown::Absent,
            None => Shown::Below,
        };
        let stamp = if let Shown::Entry(stamp) = shown { Some(stamp) } else { None };
        let is_folder = stamp.is_some_and(|stamp| stamp.is_folder());
        let known = self.known.get(path);
        let vouching = known.map_or_else(|| self.as_written(path), |(_, seen)| *seen);
        if !is_folder && stamp.is_some() && stamp == vouching {
            return Ok(());
        }
        let before = self.bases.state(self.known, path);
        let was_folder = before.is_folder();
        if self.bases.is_left_out(path, is_folder || stamp.is_none() && was_folder)
            || is_folder && before.base.record.is_none() && self.is_environment(path)?
        {
            return Ok(());
        }
        // A folder is watched before it is listed.
        let was_watched = is_folder && self.watch(path) && was_folder;
        let has_base = before.base.record.is_some_and(|record| record.stamp.is_folder());
        self.note(path, &shown, before)?;
        if !(is_folder || was_folder) || was_watched && covered.is_none() {
            return Ok(());
        }
        let covers = match shown {
            _ if !has_base => true,
            Shown::Below => false,
            _ if is_folder => is_covered(self)? || self.is_opaque(path)?,
            _ => true,
        };
        self.enter(path, is_folder, covers, waiting)
    }

    fn enter(
        &self,
        folder: &ProjectPath,
        exists: bool,
        covers: bool,
        waiting: &mut Vec<(ProjectPath, Option<bool>)>,
    ) -> io::Result<()> {
        let names = if exists { self.written.names(folder.as_path())? } else { Vec::new() };
        let mut paths: BTreeSet<_> = names.iter().filter_map(|name| folder.join(name)).collect();
        paths.extend(children(self.known, folder));
        if covers {
            paths.extend(self.bases.children(folder));
        } else if self.bases.tree == 0 {
            paths.extend(children(&self.bases.notes.written, folder));
        }
        let paths = paths.into_iter().filter(|path| path.as_bytes().len() <= MAX_PATH_BYTES);
        waiting.extend(paths.map(|path| (path, Some(covers))));
        Ok(())
    }

    /// Whether the folder was being watched already, under this path.
    fn watch(&mut self, folder: &ProjectPath) -> bool {
        let watched = self.events.as_mut().and_then(|events| events.watch_again(folder));
        if watched.is_none() {
            *self.events = None;
        }
        watched == Some(true)
    }

    fn is_opaque(&self, folder: &ProjectPath) -> io::Result<bool> {
        self.written.folder(folder.as_path())?.map_or(Ok(true), |it| is_opaque(reopen(&it)?))
    }

    fn is_covered(&self, path: &ProjectPath) -> io::Result<bool> {
        let mut covered = self.is_copy();
        for above in lineage(path).skip(1) {
            covered = covered
                || self.written.stat(above.as_path())?.is_some() && self.is_opaque(&above)?;
        }
        Ok(covered)
    }

    fn is_environment(&self, folder: &ProjectPath) -> io::Result<bool> {
        Ok(self.written.stat(&folder.as_path().join("pyvenv.cfg"))?.is_some())
    }

    /// The entry's stamp when Pinion last wrote it.
    fn as_written(&self, path: &ProjectPath) -> Option<Stamp> {
        let Bases { view, notes, tree } = self.bases;
        let copied = || view.manifest.as_ref()?.get(path);
        let record = (tree == 0).then(|| notes.written.get(path).copied().unwrap_or_else(copied));
        Some(record??.stamp)
    }

    fn note(&mut self, path: &ProjectPath, shown: &Shown, mut before: State) -> io::Result<()> {
        let base = before.base.record.map(|record| record.stamp);
        let absent = if base.is_some() { Node::Absent } else { Node::Base };
        let (node, seen) = match *shown {
            Shown::Below => (Node::Base, None),
            Shown::Absent => (absent, None),
            Shown::Entry(now) if now.is_folder() => {
                let is_base = base.is_some_and(|base| base.same_entry(&now));
                (if is_base { Node::Base } else { Node::Folder { mode: now.mode } }, None)
            }
            Shown::Entry(now) if self.as_written(path) == Some(now) => (Node::Base, Some(now)),
            // A write in this tick of the clock could leave the stamp as it is.
            Shown::Entry(now) => (
                self.leaf(path, now, &before)?.unwrap_or(absent),
                Some(now).filter(|now| now.changed < self.began),
            ),
        };
        if node == before.node {
            if seen.is_some() || self.known.contains_key(path) {
                self.known.insert(path.clone(), (before, seen));
            }
            return Ok(());
        }
        self.bases.keep(path, &mut before)?;
        let Bases { notes, tree, .. } = self.bases;
        let overwrote = node != Node::Base
            && (notes.overwrote.contains(path) || notes.unconfirmed.contains(path));
        let after = State { node, overwrote, ..before.clone() };
        self.found
            .insert(path.clone(), Transition { tree, path: path.clone(), before, after, seen });
        Ok(())
    }

    /// `None` for a special file, and for one that has just gone.
    fn leaf(&self, path: &ProjectPath, now: Stamp, before: &State) -> io::Result<Option<Node>> {
        let is_git = self.bases.is_git(path);
        let base = before.base.record.map(|it| it.stamp).filter(|base| base.looks_like(&now));
        let is_ignored = || !is_git && self.bases.view.is_ignored(path, Entry::File);
        let is_kept = now.size <= MAX_IGNORED_BYTES || now.size <= MAX_FILE_BYTES && !is_ignored();
        let mut bytes = Vec::new();
        if now.kind().is_symlink() {
            let Some(target) = self.written.link_target(path.as_path())? else { return Ok(None) };
            bytes = target;
        } else if !now.kind().is_file() {
            return Ok(None);
        } else if is_kept {
            let Some(file) = self.written.file(path.as_path())? else { return Ok(None) };
            bytes.reserve(now.size as usize);
            file.take(now.size).read_to_end(&mut bytes)?;
        }
        let has_base_content = || match self.bases.resolve(path, &State::on(before.base)) {
            Resolved::Leaf(base) => base.read().is_some_and(|base| base == bytes),
            _ => false,
        };
        let is_base = |base: Stamp| match is_kept {
            true => has_base_content(),
            false => base.modified == now.modified,
        };
        if base.is_some_and(is_base) {
            return Ok(Some(Node::Base));
        }
        let content = Content::of(&self.bases.view.job_dir);
        let digest = is_kept.then(|| content.put(&bytes)).transpose()?;
        let size = if is_kept { bytes.len() as u64 } else { now.size };
        Ok(Some(Node::Leaf(Leaf { mode: now.mode, size, modified: now.modified, digest })))
    }
}
