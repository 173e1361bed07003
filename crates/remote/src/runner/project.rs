//! The runner's copy of a client's base. Its job follows this as a local job follows a person.

use super::Refusal;
use super::arrival::Arrival;
use crate::tree::{self, Base, Change, Layer, Removal, Scanner};
use crate::wire::Node;
use pinion_gate::ProjectPath;
use pinion_local::Session;
use pinion_view::{BaseEntry, Workspace, lineage};
use rustix::fs::OFlags;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::PathBuf;

pub struct Project {
    root: PathBuf,
    /// The paths that the job has been given.
    pub base: Base,
    /// All that has come, for the limit on its size.
    layer: Layer,
    max_bytes: u64,
}

/// The paths of one delivery of saves.
pub struct Delivery {
    pub taken: Vec<ProjectPath>,
    pub missed: Vec<ProjectPath>,
}

impl Project {
    pub fn lay_out(root: PathBuf, arrival: &Arrival, max_bytes: u64) -> Result<Self, Refusal> {
        let mut layer = Layer::default();
        layer.accept(arrival.project(), max_bytes)?;
        std::fs::create_dir(&root)?;
        arrival.lay_out_project(&root)?;
        let base = arrival.project().iter().map(|(path, _)| path.clone()).collect();
        Ok(Self { root, base, layer, max_bytes })
    }

    /// Writes the saves here, and has the job take in those that it has not touched.
    pub fn follow(
        &mut self,
        saves: &Arrival,
        session: &Session,
        workspace: &Workspace,
        scanner: &Scanner,
    ) -> Result<Delivery, Refusal> {
        self.layer.accept(saves.project(), self.max_bytes)?;
        let pipeline = session.pipeline().ok_or_else(Refusal::gone)?;
        let work = pipeline.backend().work()?;
        // A client sends no save over a change, so what it was told of there has joined its base.
        if saves.project().iter().any(|(path, _)| scanner.reported(path).is_some()) {
            work.catch_up_after(|| self.adopt(saves.project(), workspace, scanner))??;
        }
        work.catch_up_after(|| saves.lay_out_project(&self.root))??;

        let nodes: BTreeMap<_, _> = saves.project().iter().map(|it| (&it.0, &it.1)).collect();
        let ends_folder = |path: ProjectPath| {
            nodes.get(&path).is_some_and(|it| !matches!(it, Node::Folder { .. }))
        };
        let inside = self.base.iter().filter(|path| lineage(path).skip(1).any(ends_folder));
        let removed: Vec<_> = inside.map(|path| (path.clone(), Node::Gone)).collect();
        let mut delivery = Delivery { taken: Vec::new(), missed: Vec::new() };
        for (path, node) in saves.project().iter().chain(&removed) {
            if workspace.base(path)?.person_changed {
                delivery.missed.push(path.clone());
                continue;
            }
            match node {
                Node::Gone => self.base.remove(path),
                _ => self.base.insert(path.clone()),
            };
            delivery.taken.push(path.clone());
        }
        Ok(delivery)
    }

    /// Gives the project and the job's base what was reported at the paths of `saves`. What the job
    /// has changed again since stays its own.
    fn adopt(
        &self,
        saves: &[Change],
        workspace: &Workspace,
        scanner: &Scanner,
    ) -> Result<(), Refusal> {
        let reported = |(path, save): &Change| {
            let folder = matches!(save, Node::Folder { .. }).then_some(save);
            Some((path.clone(), scanner.reported(path).or(folder)?.clone()))
        };
        let mut entries: Vec<Change> = saves.iter().filter_map(reported).collect();
        // A folder of saves may take the place of a reported file.
        let is_below_leaf = |path: &ProjectPath| {
            lineage(path).skip(1).any(|above| scanner.reported(&above).is_some())
        };
        entries.retain(|(path, _)| !is_below_leaf(path));
        let mut layer = Layer::default();
        layer.accept(&entries, self.max_bytes)?;

        let top = File::open(workspace.content_root())?;
        let sources: BTreeMap<_, _> = tree::files(&entries).map(|it| (it.2, it.0)).collect();
        let mut changed = BTreeSet::new();
        let fill = |size: u64, digest: &str, file: &mut File| -> io::Result<()> {
            let source = sources.get(digest).ok_or(io::ErrorKind::NotFound)?;
            let opened = tree::beneath(&top, source, OFlags::NONBLOCK).map(File::from);
            let copied = opened.and_then(|from| tree::copy_hashed(from, size, file));
            if !copied.is_ok_and(|(_, found)| found == digest) {
                changed.insert(digest.to_owned());
            }
            Ok(())
        };
        tree::write(&self.root, Removal::Unlink, &layer, &entries, fill)?;

        let based = |(path, node): &Change| {
            let entry = match node {
                Node::Folder { .. } => return None,
                Node::Gone => BaseEntry::Absent,
                Node::Link { target } => BaseEntry::Link { target: Some(tree::unescape(target)) },
                Node::File { mode, size, sha256 } => {
                    let content =
                        (!changed.contains(sha256)).then(|| self.root.join(path.as_path()));
                    BaseEntry::File { mode: *mode, size: *size, content }
                }
            };
            Some((path.clone(), entry))
        };
        workspace.set_base(&entries.iter().filter_map(based).collect::<Vec<_>>())?;
        Ok(())
    }
}
