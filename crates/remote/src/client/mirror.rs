//! The local copy of what the remote job changed, kept where a local job would keep it.

use super::link::Link;
use crate::Fault;
use crate::tree::{self, Base, Change, Layer, Removal};
use crate::wire::{Download, Node, PIECE_BYTES, to_json};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_view::{Checkpoints, Workspace};
use rustix::fs::OFlags;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};

pub(super) struct Mirror {
    pub workspace: Workspace,
    pub base: Base,
    pub layer: Layer,
    pub max_bytes: u64,
    /// They tell which call changed what.
    pub checkpoints: Checkpoints,
    /// An estimate of what they hold.
    pub checkpoint_bytes: u64,
}

impl Mirror {
    /// Writes nothing unless every change is sound and all content matches its signed digest.
    pub fn take_in(
        &mut self,
        link: &Link,
        changes: &[Change],
        content: Option<Vec<u8>>,
    ) -> Result<(), Fault> {
        if changes.is_empty() {
            return Ok(());
        }
        self.layer.accept(changes, self.max_bytes)?;
        match content {
            Some(content) => self.write(changes, Cursor::new(content)),
            None => {
                let total = tree::files(changes).map(|(_, size, _)| size).sum();
                self.write(changes, io::BufReader::new(self.download(link, total)?))
            }
        }
    }

    /// Comes before `changes` are taken in, so that a large job's checkpoint looks only at those.
    pub fn begin_checkpoint(&mut self, call: u64, changes: &[Change]) {
        if !changes.is_empty() && self.layer.is_large() {
            self.checkpoints.begin(&self.workspace, call);
        }
    }

    /// Puts the `changes` that were just taken in down to `call`.
    pub fn take_checkpoint(&mut self, call: u64, changes: &[Change]) {
        if changes.is_empty() {
            return;
        }
        self.checkpoints.end(&self.workspace, call);
        self.checkpoint_bytes += tree::files(changes).map(|(_, size, _)| size).sum::<u64>();
        if self.checkpoint_bytes > self.max_bytes {
            self.checkpoints.thin(&self.workspace, self.checkpoint_bytes - self.max_bytes / 2);
            self.checkpoint_bytes = self.max_bytes / 2;
        }
    }

    /// The links and small files among `changes` that could land, and have `text` in them.
    pub fn holding<'a>(
        &'a self,
        changes: &'a [Change],
        text: &'a str,
    ) -> impl Iterator<Item = &'a ProjectPath> {
        let holds = move |path: &&ProjectPath| {
            let top = File::open(self.workspace.content_root());
            let file = top.and_then(|top| tree::beneath(top, path, OFlags::NONBLOCK));
            file.and_then(|file| io::read_to_string(File::from(file)))
                .is_ok_and(|it| it.contains(text))
        };
        let small =
            tree::files(changes).filter(|(_, size, _)| *size <= 1 << 20).map(|(path, ..)| path);
        let leads_there = move |(_, node): &&Change| matches!(node, Node::Link { target } if target.contains(text));
        let files =
            small.filter(|path| !self.workspace.is_ignored(path, Entry::File)).filter(holds);
        files.chain(changes.iter().filter(leads_there).map(|(path, _)| path))
    }

    fn download(&self, link: &Link, total: u64) -> Result<File, Fault> {
        let path = self.workspace.job_dir().join("download");
        let mut file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        std::fs::remove_file(path)?;
        for offset in (0..total).step_by(PIECE_BYTES as usize) {
            let (request, length) =
                (to_json(&Download { offset }), PIECE_BYTES.min(total - offset));
            let piece = link.post("download", request.as_bytes(), link.time_for(length), length)?;
            if piece.len() as u64 != length {
                return Err(Fault::Altered);
            }
            file.write_all(&piece)?;
        }
        file.rewind()?;
        Ok(file)
    }

    fn write(&self, changes: &[Change], mut content: impl Read + Seek) -> Result<(), Fault> {
        for (_, size, digest) in tree::files(changes) {
            if tree::copy_hashed(&mut content, size, &mut io::sink())? != (size, digest.into()) {
                return Err(Fault::Altered);
            }
        }
        content.rewind()?;
        let (root, removal) =
            (self.workspace.content_root(), Removal::of(&self.workspace, &self.base));
        let fill = |size, _: &str, file: &mut File| {
            io::copy(&mut (&mut content).take(size), file).map(drop)
        };
        Ok(tree::write(&root, removal, &self.layer, changes, fill)?)
    }
}
