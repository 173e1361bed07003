//! The changes as a patch against the job's base, and which of them a patch may hold.

mod base85;
mod writer;

pub(crate) use writer::blob_id;

use crate::change::Class;
use crate::changes::Changes;
use crate::error::Error;
use crate::node::Node;
use crate::selection::Selection;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use pinion_git::Storage;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use writer::{Writer, git_mode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// The project's version is hidden or unreadable.
    Unquotable,
    Secret,
    /// The person changed it too, and the version that the job started from was not kept.
    NoBase,
    /// A power cut may have damaged it.
    Suspect,
    /// It removes uncommitted work of the person's, or may.
    TakesBack,
    /// It was moved, and its new path is left out.
    HalfAMove,
}

impl Changes {
    /// Writes every file and link that can land, held or not, and returns those left out.
    /// `home` has the person's git settings.
    pub fn write_patch(
        &self,
        selection: &Selection,
        home: &Path,
        out: &mut dyn Write,
    ) -> Result<Vec<(ProjectPath, LeftOut)>, Error> {
        let is_tracked = |node: &Node| git_mode(node).is_some();
        let deltas = self.found.deltas.iter();
        let paths = deltas.filter(|(_, it)| it.old.iter().chain(&it.new).any(is_tracked));
        let paths: Vec<_> = paths.map(|(path, _)| path).collect();
        let reason = |path: &&ProjectPath| Some(((*path).clone(), self.left_out(path, selection)?));
        let mut left_out: BTreeMap<_, _> = paths.iter().filter_map(reason).collect();
        for (from, to) in &self.found.moves {
            if left_out.contains_key(to) {
                left_out.entry(from.clone()).or_insert(LeftOut::HalfAMove);
            }
        }

        let mut writer =
            Writer { out, prefix: &self.lead, storage: Storage::around(self.gate.root(), home) };
        for path in paths.into_iter().filter(|path| !left_out.contains_key(path)) {
            let old = self.base_version(path).unwrap_or_else(|| self.project_version(path));
            let (old, new) = (old.filter(is_tracked), self.job_version(path).filter(is_tracked));
            let is_link = |node| matches!(node, &Node::Link { .. });
            if old.node.zip(new.node).is_some_and(|(old, new)| is_link(old) != is_link(new)) {
                writer.file(old, new.filter(|_| false))?;
                writer.file(old.filter(|_| false), new)?;
            } else {
                writer.file(old, new)?;
            }
        }
        Ok(left_out.into_iter().collect())
    }

    /// A patch gets published and is applied unseen, so each of these needs the person's word.
    fn left_out(&self, path: &ProjectPath, selection: &Selection) -> Option<LeftOut> {
        let old = self.project_version(path).node.filter(|node| git_mode(node).is_some());
        let revealed = secrecy(&self.gate.plan().files, path, Entry::File) == Secrecy::Revealed;
        // Accepting a folder of scratch is how it gets listed at all, and says nothing of its files.
        let accepted = match self.change(path) {
            Some(change) if change.class == Class::Scratch => selection.accepts_by_name(path),
            _ => selection.accepts(path),
        };
        let unread = matches!(old, Some(Node::File { hash: None, .. }));
        if old.is_some() && (unread || self.hidden.contains(path)) {
            Some(LeftOut::Unquotable)
        } else if accepted {
            None
        } else if self.holds_secret(path) || revealed && old.is_some() {
            Some(LeftOut::Secret)
        } else if self.found.suspect.contains(path) {
            Some(LeftOut::Suspect)
        } else if self.found.taken_back.contains(path) {
            Some(LeftOut::TakesBack)
        } else {
            self.base_version(path).is_none().then_some(LeftOut::NoBase)
        }
    }
}
