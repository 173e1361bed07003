//! What a changed file would hold once it lands.

use crate::change::Change;
use crate::changes::Changes;
use crate::error::Error;
use crate::node::Node;

pub enum Content {
    Bytes(Vec<u8>),
    /// Deleted, a folder, or the person's own entry under a new name.
    Nothing,
    /// It was not read, or is not to be shown, for this reason.
    Withheld(&'static str),
}

impl Changes {
    /// The job's side of a change. A file over `max_bytes` is not read.
    pub fn content(&self, change: &Change, max_bytes: u64) -> Result<Content, Error> {
        let Some(delta) = self.found.deltas.get(&change.path) else {
            return Ok(Content::Withheld("it does not land"));
        };
        Ok(match &delta.new {
            None | Some(Node::Folder { .. } | Node::Carried { .. }) => Content::Nothing,
            Some(_) if self.holds_secret(&change.path) => Content::Withheld("it holds a secret"),
            Some(Node::File { size, .. }) if *size > max_bytes => {
                Content::Withheld("it is too large")
            }
            Some(node @ Node::File { .. }) => {
                let bytes = self.job.content(&change.path, node)?;
                bytes.map_or(Content::Withheld("it changed while it was read"), Content::Bytes)
            }
            Some(_) => Content::Withheld("it is not a regular file"),
        })
    }
}
