//! Content that lands from elsewhere than the job's files, by its hash: merged text, and what was
//! read from a job that is still writing.

use crate::node::{self, Node, hash};
use rustix::fs::{MemfdFlags, memfd_create};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

#[derive(Default)]
pub(crate) struct Copies {
    texts: BTreeMap<String, Vec<u8>>,
    /// One file's content after another's. It has no name, so a kill leaves nothing behind.
    spool: Option<File>,
    offsets: BTreeMap<String, u64>,
}

impl Copies {
    pub fn add_text(&mut self, mode: u32, text: Vec<u8>) -> Node {
        let (size, hash) = (text.len() as u64, pinion_fs::sha256(&text));
        self.texts.insert(hash.clone(), text);
        Node::File { mode, size, hash: Some(hash) }
    }

    pub fn text(&self, node: &Node) -> Option<&[u8]> {
        self.texts.get(hash(node)?).map(Vec::as_slice)
    }

    pub fn has(&self, node: &Node) -> bool {
        hash(node).is_some_and(|it| self.texts.contains_key(it) || self.offsets.contains_key(it))
    }

    /// Copies `file` to the disk that has `folder`. False if its content is not that of `node`.
    pub fn add_file(&mut self, file: &File, node: &Node, folder: &Path) -> io::Result<bool> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            empty => empty.insert(tempfile::tempfile_in(folder)?),
        };
        let offset = spool.seek(SeekFrom::End(0))?;
        let found = node::stream(file, node::size(Some(node)), |piece| spool.write_all(piece))?;
        let is_intact = hash(node) == Some(found.as_str());
        self.offsets.insert(found, offset);
        Ok(is_intact)
    }

    /// A file that has the content of `node` next. It is to be read before another is opened.
    pub fn open(&self, node: &Node) -> io::Result<Option<File>> {
        let offset = hash(node).and_then(|hash| self.offsets.get(hash));
        let (mut file, offset) = match (self.text(node), self.spool.as_ref().zip(offset)) {
            (Some(text), _) => {
                let mut file = File::from(memfd_create("merged", MemfdFlags::CLOEXEC)?);
                file.write_all(text)?;
                (file, 0)
            }
            (None, Some((spool, offset))) => (spool.try_clone()?, *offset),
            (None, None) => return Ok(None),
        };
        file.seek(SeekFrom::Start(offset))?;
        Ok(Some(file))
    }
}
