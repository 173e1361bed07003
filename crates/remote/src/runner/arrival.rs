//! A client's files on their way in, and laying them out for its job.

use super::Refusal;
use super::store::Store;
use crate::tree::{self, Base, Change, Layer, Removal};
use crate::wire::Entry;
use pinion_view::Workspace;
use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub struct Arrival {
    /// Holds each content under its digest.
    dir: PathBuf,
    project: (Layer, Vec<Change>),
    changes: (Layer, Vec<Change>),
    /// Digests and sizes, and how much of the first has come.
    missing: VecDeque<(String, u64)>,
    received: u64,
}

impl Arrival {
    pub fn new(
        dir: PathBuf,
        [project, changes]: [Vec<Entry>; 2],
        store: &Store,
        max_bytes: u64,
    ) -> Result<Self, Refusal> {
        let accept = |entries| {
            let (mut layer, changes) = (Layer::default(), tree::decode(entries)?);
            layer.accept(&changes, max_bytes).map(|()| (layer, changes))
        };
        let (project, changes) = (accept(project)?, accept(changes)?);
        fs::create_dir(&dir)?;
        let mut wanted = BTreeMap::new();
        for (_, size, digest) in tree::files(&project.1).chain(tree::files(&changes.1)) {
            // Or else many small entries could each be filled from one large content.
            if wanted.insert(digest.to_owned(), size).is_some_and(|other| other != size) {
                return Err(Refusal::bad("one digest has two sizes"));
            }
        }
        wanted.retain(|digest, size| *size > 0 && !store.lend(digest, *size, &dir.join(digest)));
        Ok(Self { dir, project, changes, missing: wanted.into_iter().collect(), received: 0 })
    }

    pub fn missing(&self) -> Vec<String> {
        self.missing.iter().map(|(digest, _)| digest.clone()).collect()
    }

    /// The next bytes of the missing contents, which come one after another.
    pub fn receive(&mut self, mut piece: &[u8], store: &Store) -> Result<(), Refusal> {
        while !piece.is_empty() {
            let (digest, size) = self
                .missing
                .front()
                .ok_or_else(|| Refusal::bad("more was sent than is missing"))?;
            let path = self.dir.join(digest);
            let part;
            (part, piece) = piece.split_at((size - self.received).min(piece.len() as u64) as usize);
            File::options().append(true).create(true).open(&path)?.write_all(part)?;
            self.received += part.len() as u64;
            if self.received == *size {
                if tree::copy_hashed(File::open(&path)?, *size, &mut io::sink())?.1 != *digest {
                    return Err(Refusal::bad("a file's content does not have its digest"));
                }
                store.keep(digest, *size, &path);
                self.missing.pop_front();
                self.received = 0;
            }
        }
        Ok(())
    }

    pub fn project(&self) -> &[Change] {
        &self.project.1
    }

    pub fn lay_out_project(&self, root: &Path) -> Result<(), Refusal> {
        if !self.missing.is_empty() {
            return Err(Refusal::bad("some files have not been uploaded"));
        }
        Ok(self.write(root, Removal::Unlink, &self.project)?)
    }

    pub fn lay_out_changes(self, workspace: &Workspace, base: &Base) -> io::Result<()> {
        self.write(&workspace.content_root(), Removal::of(workspace, base), &self.changes)?;
        self.remove()
    }

    pub fn remove(self) -> io::Result<()> {
        pinion_view::remove_tree(&self.dir)
    }

    fn write(
        &self,
        root: &Path,
        removal: Removal<'_>,
        tree: &(Layer, Vec<Change>),
    ) -> io::Result<()> {
        tree::write(root, removal, &tree.0, &tree.1, |size, digest, file| match size {
            0 => Ok(()),
            _ => io::copy(&mut File::open(self.dir.join(digest))?, file).map(drop),
        })
    }
}
