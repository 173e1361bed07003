//! A change as `diff` shows it: the job against its base. All text here is raw, and whoever prints
//! it escapes it.

use crate::change::{Change, Kind};
use crate::changes::Changes;
use crate::error::Error;
use crate::hunks::{Hunk, Line, Splice, hunks};
use crate::node::{Node, same_content};
use crate::version::Version;
use pinion_gate::hidden::holds_credentials;

const WITHOUT_BASE: &str =
    "@@ the job's version in full; the one that it started from was not kept @@";

pub struct Detail {
    /// The old and the new mode, where one exists and is a file's or a folder's.
    pub modes: (Option<u32>, Option<u32>),
    /// Where the old and the new side lead, if they are links.
    pub links: (Option<Vec<u8>>, Option<Vec<u8>>),
    pub content: Shown,
}

pub enum Shown {
    Hunks(Vec<Hunk>),
    /// Binary, too large or unreadable, with its old and new size.
    Sizes(u64, u64),
    /// A diff ends up in CI logs and pasted into chats.
    Secret,
    Folder,
}

impl Changes {
    /// `None` for a change that was not read, because it does not land or is only renamed.
    /// A hidden file of the project is shown as if it were empty.
    pub fn detail(&self, change: &Change) -> Result<Option<Detail>, Error> {
        let path = &change.path;
        let Some(delta) = self.found.deltas.get(path).filter(|it| it.other_half().is_none()) else {
            return Ok(None);
        };
        let base = self.shown_base(change);
        let (old, new) = (base.and_then(|base| base.node), self.job_version(path));
        let is_file = |node: &Node| matches!(node, Node::File { .. });
        let content = match base {
            _ if delta.only_folders() => Shown::Folder,
            _ if self.holds_secret(path) => Shown::Secret,
            Some(base) => self.compared(base.filter(is_file), new.filter(is_file))?,
            None => self.in_full(new.filter(is_file))?,
        };
        let mode = |node| match node {
            Some(&Node::File { mode, .. }) => Some(mode),
            Some(&Node::Folder { mode }) if delta.only_folders() => Some(mode),
            _ => None,
        };
        let link = |node: Option<&Node>| match node {
            Some(Node::Link { target }) => {
                Some(self.detector.masker_for(target).mask(target).into())
            }
            _ => None,
        };
        Ok(Some(Detail {
            modes: (mode(old), mode(new.node)),
            links: (link(old), link(new.node)),
            content,
        }))
    }

    /// Whether `change` is the new path of a move that changed nothing else.
    pub fn is_plain_move(&self, change: &Change) -> bool {
        let new = self.job_version(&change.path).node;
        change.moved_from.is_some()
            && (matches!(new, Some(Node::Carried { .. }))
                || self.shown_base(change).is_some_and(|base| base.node == new))
    }

    /// What the job started from: for a moved file, what its old path had.
    pub(crate) fn shown_base<'a>(&'a self, change: &'a Change) -> Option<Version<'a>> {
        let origin = change.moved_from.as_ref().filter(|_| change.kind == Kind::Added);
        let path = origin.unwrap_or(&change.path);
        self.base_version(path).map(|base| base.filter(|_| !self.hidden.contains(path)))
    }

    fn compared(&self, old: Version, new: Version) -> Result<Shown, Error> {
        if same_content(old.node, new.node) {
            return Ok(Shown::Hunks(Vec::new()));
        }
        Ok(match (old.text()?, new.text()?) {
            // It may still hold the secret for which the project's version was hidden.
            (_, Some(to)) if self.hidden.contains(new.path) && holds_credentials(&to) => {
                Shown::Secret
            }
            // Only what the base had is masked, so a job cannot make its own lines unreadable.
            (Some(from), Some(to)) => self.masked(hunks(&from, &to), &from),
            _ => Shown::Sizes(old.size(), new.size()),
        })
    }

    /// Compared with the project, the person's own lines would show as removed by the job.
    fn in_full(&self, new: Version) -> Result<Shown, Error> {
        let Some(text) = new.text()? else {
            return Ok(Shown::Sizes(self.project_version(new.path).size(), new.size()));
        };
        let lines = text
            .split_inclusive(|&byte| byte == b'\n')
            .map(|it| Line { sign: ' ', text: it.into() });
        let hunk = new.node.map(|_| Hunk {
            header: WITHOUT_BASE.into(),
            lines: lines.collect(),
            splice: Splice::default(),
        });
        Ok(self.masked(Vec::from_iter(hunk), &text))
    }

    fn masked(&self, mut hunks: Vec<Hunk>, with_secrets: &[u8]) -> Shown {
        if self.detector.found_in(with_secrets) {
            let masker = self.detector.masker_for(with_secrets);
            for line in hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
                line.text = masker.mask(&line.text).into();
            }
        }
        Shown::Hunks(hunks)
    }
}
