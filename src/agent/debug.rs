//! `--debug-dir`: the requests and replies of a run.

use crate::project::Project;
use pinion_error::Error;
use pinion_gate::secrets::Masker;
use pinion_net::model::Notice;
use std::fs::{DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub struct DebugDir {
    dir: PathBuf,
    /// Sets this run's files apart from earlier ones.
    started: u128,
    requests: u64,
}

impl DebugDir {
    pub fn new(project: &Project, dir: &Path) -> Result<Self, Error> {
        project.refuse_inside(dir)?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        let dir = made.and_then(|()| dir.canonicalize()).map_err(|error| {
            Error::new(format!("cannot create {}: {error}", dir.display()))
                .with_help("give --debug-dir a folder that you can write to")
        })?;
        Ok(Self { dir, started: pinion_store::log::now().as_millis(), requests: 0 })
    }

    pub fn keep(&mut self, notice: &Notice, masker: &Masker) -> Result<(), String> {
        let (kind, body) = match notice {
            Notice::Sent(body) => ("request", body),
            Notice::Received(body) => ("response", body),
            Notice::Retrying { .. } => return Ok(()),
        };
        self.requests += u64::from(matches!(notice, Notice::Sent(_)));
        let path = self.dir.join(format!("{}-{:04}-{kind}.json", self.started, self.requests));
        // A new file follows no link that someone left under its name.
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(&masker.mask(body.as_bytes())))
            .map_err(|error| format!("cannot write {}: {error}", path.display()))
    }
}
