//! The project as it would be after `apply`: what lands, over a base of the project as it is. Hidden files
//! stay absent, and so does all that the job wrote but that would not land.

use super::view::{git_objects, host};
use super::{Parts, Scratch};
use pinion_changes::{Changes, Selection};
use pinion_error::{Context, Error};
use pinion_gate::Gate;
use pinion_sandbox::Mount;
use pinion_view::{Layout, Source, Tree, Workspace};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Layers that any number of cells may mount. They last as long as the [`Scratch`] they are in.
pub struct Landing {
    project: Stack,
    /// Git folders outside the root. Nothing lands in them.
    outer: Vec<Stack>,
    trees: Vec<Tree>,
}

struct Stack {
    at: PathBuf,
    /// The top one first.
    layers: Vec<PathBuf>,
}

impl Parts<'_> {
    /// Changes that are still held are left out. The job must not write meanwhile.
    pub fn landing(
        &self,
        workspace: &Workspace,
        changes: &Changes,
        selection: &Selection,
        scratch: &mut Scratch,
    ) -> Result<Landing, Error> {
        // The job's own base may be older than the project.
        let (gate, host) = (Gate::new(self.plan.clone(), &self.site().root), host(self.record));
        // A remote job has layers at any level, since no cell here mounts them.
        let layout = if host.mounts { workspace.layout() } else { Layout::Copy };
        let project = Workspace::create(&gate, &scratch.folder()?, host, layout)?;
        let mut landing = Landing::of_nothing(&project.trees())?;
        let layer = match (project.layout(), &landing.project.layers[..]) {
            // Where there is a copy, there may be no way to keep or to mount a layer.
            (Layout::Copy, [copy]) => {
                let copy = copy.clone();
                fs::set_permissions(&copy, fs::Permissions::from_mode(0o700))
                    .context("prepare a copy")?;
                changes.land_on_copy(selection, &copy)?;
                landing.project.layers.clear();
                copy
            }
            _ => {
                let layer = scratch.path();
                changes.write_landing_layer(selection, &layer)?;
                layer
            }
        };
        // The top layer gives the root its mode.
        let root = self.site().root.metadata().context("look at the project")?;
        fs::set_permissions(&layer, root.permissions()).context("prepare a layer")?;
        landing.project.layers.insert(0, layer);
        Ok(landing)
    }
}

impl Landing {
    /// The project as a job that has written nothing sees it.
    pub fn of_nothing(trees: &[Tree]) -> Result<Self, Error> {
        let mut stacks = trees.iter().map(|tree| Stack {
            at: tree.at.clone(),
            layers: match &tree.source {
                Source::Overlay { lower, .. } => lower.clone(),
                Source::Copy { tree } => vec![tree.clone()],
            },
        });
        let project = stacks.next().ok_or_else(|| Error::new("the job has no view"))?;
        Ok(Self { project, outer: stacks.collect(), trees: trees.into() })
    }

    /// Where the host has the project's git folders, if it has any.
    pub fn git_folders(&self) -> Vec<PathBuf> {
        self.outer
            .iter()
            .map(|stack| stack.at.clone())
            .chain([self.project.at.join(".git")])
            .collect()
    }

    /// The project at `at`, and its outer git folders at their own paths.
    pub fn read_only(&self, at: &Path) -> Vec<Mount> {
        let outer = self.outer.iter().map(|stack| Mount::layers(&stack.layers, &stack.at));
        outer
            .chain([Mount::layers(&self.project.layers, at)])
            .chain(git_objects(&self.trees))
            .collect()
    }

    /// The project at its own path, under a layer that is gone with `scratch`.
    pub fn throwaway(&self, scratch: &mut Scratch) -> Result<Vec<Mount>, Error> {
        let stacks = [&self.project].into_iter().chain(&self.outer);
        let layers = stacks.map(|stack| Ok(scratch.throwaway(&stack.layers, &stack.at)?.0));
        layers.chain(git_objects(&self.trees).map(Ok)).collect()
    }
}
