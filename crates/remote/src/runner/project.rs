//! The runner's copy of a client's base. Its job follows this as a local job follows a person.

use super::Refusal;
use super::arrival::Arrival;
use crate::tree::{Base, Layer};
use crate::wire::Node;
use pinion_gate::ProjectPath;
use pinion_local::Session;
use pinion_view::{Workspace, lineage};
use std::collections::BTreeMap;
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
    ) -> Result<Delivery, Refusal> {
        self.layer.accept(saves.project(), self.max_bytes)?;
        let pipeline = session.pipeline().ok_or_else(Refusal::gone)?;
        pipeline.backend().work()?.catch_up_after(|| saves.lay_out_project(&self.root))??;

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
}
