//! The layers of one project, for the plans that hide the same files. They share a folder, its
//! lock, and two links that name the layers from which the next job starts.

use super::layer::Layer;
use crate::error::Step;
use pinion_error::{Context, Error};
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

pub struct Family {
    pub dir: PathBuf,
    /// Locked for as long as this lasts.
    handle: File,
}

impl Family {
    /// Waits while another process makes a layer here.
    pub fn lock(dir: PathBuf) -> Result<Self, Error> {
        loop {
            let open = || {
                let handle = File::open(&dir).or_else(|_| {
                    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
                    File::open(&dir)
                })?;
                handle.lock()?;
                // It may have been removed meanwhile.
                std::io::Result::Ok((handle.metadata()?.nlink() > 0).then_some(handle))
            };
            if let Some(handle) = open().context(Step("open", &dir))? {
                // The time of the last use decides what stays cached.
                let _ = handle.set_modified(std::time::SystemTime::now());
                return Ok(Self { dir, handle });
            }
        }
    }

    pub fn try_lock(dir: PathBuf) -> Option<Self> {
        let handle = File::open(&dir).ok()?;
        handle.try_lock().ok().map(|()| Self { dir, handle })
    }

    pub fn layer(&self, name: &str) -> Layer {
        Layer(self.dir.join(name))
    }

    /// The layers that the link `kind` names, the topmost first.
    pub fn latest(&self, kind: &str) -> Vec<Layer> {
        let names = self.dir.join(kind).read_link().unwrap_or_default();
        let names = names.to_string_lossy();
        names.split(':').filter(|name| !name.is_empty()).map(|name| self.layer(name)).collect()
    }

    pub fn set_latest(&self, kind: &str, layers: &[Layer]) -> Result<(), Error> {
        let (link, names) = (self.dir.join(kind), layers.iter().map(Layer::name));
        let _ = fs::remove_file(&link);
        std::os::unix::fs::symlink(names.collect::<Vec<_>>().join(":"), &link)
            .context(Step("create", &link))
    }

    pub fn new_layer(&self, kind: &str) -> Result<Layer, Error> {
        Ok(self.layer(&format!("{kind}-{}", pinion_fs::random_hex(6).context("name a layer")?)))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // A child that was forked meanwhile has the handle too.
        let _ = self.handle.unlock();
    }
}
