//! The base as checkpoints see it: the project's files and git's own, less what they leave out.

use super::content::{Content, FileVersion, Source};
use super::state::{Node, State, same_base};
use crate::notes::{Kept, Notes, Version};
use crate::record::{Record, Stamp, flag, lineage};
use crate::shared::git;
use crate::tree::Layout;
use crate::workspace::Workspace;
use pinion_fs::{names, status};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_gate::subtree::below;
use rustix::fs::CWD;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;

/// The last state of each path of one tree that has had one, and the stamp that vouches for it.
pub type Known = BTreeMap<ProjectPath, (State, Option<Stamp>)>;

/// A state with the base filled in.
pub enum Resolved {
    Absent,
    Folder { mode: u32 },
    Leaf(FileVersion),
}

#[derive(Clone, Copy)]
pub struct Bases<'a> {
    pub view: &'a Workspace,
    pub notes: &'a Notes,
    pub tree: usize,
}

impl Bases<'_> {
    /// Where the base has the path, if it lies in one of the git folders that the job was given.
    pub fn git_file(&self, path: &ProjectPath) -> Option<PathBuf> {
        let is_git = |it: Record| it.has(flag::GIT) && it.stamp.is_folder();
        let is_within = self.tree > 0
            || lineage(path).any(|it| self.view.baseline.get(&it).is_some_and(is_git));
        let layer = is_within.then(|| self.view.start.git_layer(&self.view.job_dir))??;
        Some(git::tree(&layer, self.tree).join(path.as_path()))
    }

    pub fn is_git(&self, path: &ProjectPath) -> bool {
        path.in_git() || self.git_file(path).is_some()
    }

    /// Whether the notes say what the path's base is.
    pub fn is_noted(&self, path: &ProjectPath) -> bool {
        self.git_file(path).is_none() && !self.view.is_masked(self.notes, path)
    }

    pub fn version(&self, path: &ProjectPath) -> Version {
        let version = match self.git_file(path) {
            Some(file) => {
                let stamp = status(CWD, &file).ok().flatten().as_ref().map(Stamp::of);
                Version { record: stamp.map(Record::plain), kept: Kept::Shared }
            }
            None if self.view.is_masked(self.notes, path) => {
                let copy = self.view.redacted_copy(path);
                Version {
                    record: copy.map(|it| Record::plain(Stamp::of(&it.1))),
                    kept: Kept::Nowhere,
                }
            }
            None => self.view.version(self.notes, path),
        };
        let is_shown = |it: Record| {
            let kind = it.stamp.kind();
            !it.has(flag::HIDDEN) && (kind.is_dir() || kind.is_file() || kind.is_symlink())
        };
        if version.record.is_some_and(is_shown) { version } else { Version::default() }
    }

    /// A state on an older base is outdated if the follower has replaced the entry since. An apply
    /// that leaves the job open moves only the base, and notes an entry without an inode.
    pub fn state(&self, known: &Known, path: &ProjectPath) -> State {
        let base = self.version(path);
        let written = || self.notes.written.get(path).copied().flatten();
        let is_current = |it: &&State| {
            same_base(&it.base, &base)
                || !self.is_noted(path)
                || written().is_some_and(|it| it.stamp.inode == 0)
        };
        let Some(state) = known.get(path).map(|(state, _)| state).filter(is_current) else {
            return State::on(base);
        };
        let base_digest = state.base_digest.clone().filter(|_| same_base(&state.base, &base));
        State { base, base_digest, ..state.clone() }
    }

    /// The follower removes its copy of a file once it has a newer one, so this makes another.
    pub fn keep(&self, path: &ProjectPath, state: &mut State) -> io::Result<()> {
        if let (Kept::Own(_), None) = (state.base.kept, &state.base_digest)
            && let Resolved::Leaf(leaf) = self.resolve(path, &State::on(state.base))
            && let Some(bytes) = leaf.read()
        {
            state.base_digest = Some(Content::of(&self.view.job_dir).put(&bytes)?);
        }
        Ok(())
    }

    pub fn is_left_out(&self, path: &ProjectPath, is_folder: bool) -> bool {
        if self.is_git(path) {
            // Each cell points a worktree's copy at the copy of its git folder.
            let is_pointer = self.view.layout() == Layout::Copy
                && !self.view.start.outer.is_empty()
                && path.as_bytes() == b".git";
            return !is_folder && (is_pointer || path.name().ends_with(b".lock"));
        }
        let is_unsurveyed = |it: Record| it.has(flag::CLOSED | flag::NAME_ONLY);
        self.view.baseline.get(path).is_some_and(is_unsurveyed)
            || is_folder && self.view.is_ignored(path, Entry::Folder)
    }

    /// The paths that the base has directly in `folder`.
    pub fn children(&self, folder: &ProjectPath) -> Vec<ProjectPath> {
        if let Some(copy) = self.git_file(folder) {
            let names = File::open(copy).and_then(names).unwrap_or_default();
            return names.iter().filter_map(|name| folder.join(&name.bytes)).collect();
        }
        let first = self.view.baseline.below(folder).into_iter().map(|(path, _)| path);
        let first = first.filter(|path| is_child(folder, path));
        first.chain(children(&self.notes.based, folder)).collect()
    }

    pub fn resolve(&self, path: &ProjectPath, state: &State) -> Resolved {
        let content = Content::of(&self.view.job_dir);
        let stamp = match (&state.node, state.base.record) {
            (Node::Absent, _) | (Node::Base, None) => return Resolved::Absent,
            (Node::Folder { mode }, _) => return Resolved::Folder { mode: *mode },
            (Node::Leaf(leaf), _) => {
                let source = leaf.digest.as_ref().map_or(Source::NotKept, |it| content.source(it));
                let (mode, size, modified) = (leaf.mode, leaf.size, leaf.modified);
                return Resolved::Leaf(FileVersion { mode, size, modified, source });
            }
            // It has become a secret since.
            _ if self.tree == 0 && self.view.is_masked(self.notes, path) => {
                let Some((copy, stat)) = self.view.redacted_copy(path) else {
                    return Resolved::Absent;
                };
                let Stamp { mode, size, modified, .. } = Stamp::of(&stat);
                return Resolved::Leaf(FileVersion {
                    mode,
                    size,
                    modified,
                    source: Source::file(&copy),
                });
            }
            (Node::Base, Some(record)) => record.stamp,
        };
        if stamp.is_folder() {
            return Resolved::Folder { mode: stamp.mode };
        }
        let is_live = || self.view.present(path).is_ok_and(|now| now == Some(stamp));
        let copy = (self.git_file(path))
            .or_else(|| self.view.kept_content(path, &state.base).ok().flatten());
        let source = match (copy, &state.base_digest) {
            (Some(copy), _) => Source::file(&copy),
            (None, Some(digest)) => content.source(digest),
            (None, None) if is_live() => {
                Source::Below(self.view.root.clone(), path.as_path().into())
            }
            (None, None) => Source::NotKept,
        };
        let (mode, size, modified) = (stamp.mode, stamp.size, stamp.modified);
        Resolved::Leaf(FileVersion { mode, size, modified, source })
    }
}

fn is_child(folder: &ProjectPath, path: &ProjectPath) -> bool {
    path.as_bytes().len() <= folder.as_bytes().len() + 1 + path.name().len()
        && (!folder.is_root() || path.as_bytes() == path.name())
}

/// The keys directly in `folder`.
pub fn children<'a, T>(
    map: &'a BTreeMap<ProjectPath, T>,
    folder: &'a ProjectPath,
) -> impl Iterator<Item = ProjectPath> {
    below(map, folder).map(|(path, _)| path).filter(|path| is_child(folder, path)).cloned()
}
