//! A copy of a job's tree for one command to change, where no layer can be put on it.

use crate::copy::copy_tree;
use crate::layer::{Layer, difference};
use crate::mirror::Mirror;
use crate::record::{Entries, next_tick};
use pinion_error::Error;
use std::path::{Path, PathBuf};

pub struct ThrowawayCopy {
    root: PathBuf,
    made: Entries,
}

impl ThrowawayCopy {
    /// `to` must not exist, and nothing may write to `from` meanwhile.
    pub fn make(from: &Path, to: &Path) -> Result<Self, Error> {
        let made = copy_tree(Mirror { from, to }, &[], &[])?;
        next_tick();
        Ok(Self { root: to.into(), made })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// What was changed since, as a layer.
    pub(crate) fn layer(&self) -> Result<Layer, Error> {
        let made = self.made.iter().filter(|(path, _)| !path.is_root());
        difference(made.cloned().collect(), &self.root)
    }
}
