//! What a changed file would hold once it lands.

use crate::change::Change;
use crate::changes::Changes;
use crate::error::Error;
use crate::node::Node;
use pinion_gate::ProjectPath;

pub enum Content {
    Bytes(Vec<u8>),
    /// Deleted, a folder, or the person's own entry under a new name.
    Nothing,
    /// It was not read, or is not to be shown, for this reason.
    Withheld(&'static str),
}

impl Changes {
    /// The job's side of a change, or the merged text. A file over `max_bytes` is not read.
    pub fn content(&self, change: &Change, max_bytes: u64) -> Result<Content, Error> {
        let Some(delta) = self.found.deltas.get(&change.path) else {
            return Ok(Content::Withheld("it does not land"));
        };
        let merged = |from: &ProjectPath, to: &ProjectPath| {
            let is_merged = self.change(from)?.merged_into.is_some();
            self.found.merges.get(from).filter(|merge| is_merged && merge.target == *to)
        };
        let origin = change.moved_from.as_ref().unwrap_or(&change.path);
        let target = change.merged_into.as_ref().filter(|_| delta.new.is_some());
        let merge = merged(origin, target.unwrap_or(&change.path));
        let secret = self.holds_secret(&change.path) || merge.is_some_and(|merge| merge.secret);
        Ok(match &merge.map_or(delta, |merge| &merge.delta).new {
            None | Some(Node::Folder { .. } | Node::Carried { .. }) => Content::Nothing,
            Some(_) if secret => Content::Withheld("it holds a secret"),
            Some(Node::File { size, .. }) if *size > max_bytes => {
                Content::Withheld("it is too large")
            }
            Some(node @ Node::File { .. }) => {
                let bytes = match self.found.copies.text(node) {
                    Some(text) => Some(text.to_vec()),
                    None => self.job.content(&change.path, node)?,
                };
                bytes.map_or(Content::Withheld("it changed while it was read"), Content::Bytes)
            }
            Some(_) => Content::Withheld("it is not a regular file"),
        })
    }
}
