//! Pins: the plan's bytes as a person approved them, kept outside the project.

use crate::site::Site;
use crate::state_folder;
use crate::version::other_version;
use pinion_error::Error;
use pinion_fs::{Durability, replace, sha256};
use pinion_gate::text::escape_bytes;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Pin {
    version: u32,
    /// For a reader. The file's name is what ties the pin to the project.
    root: String,
    plan: String,
}

pub fn path(state: &Path, root: &Path) -> PathBuf {
    state.join("pins").join(sha256(root.as_os_str().as_bytes()) + ".json")
}

impl Site {
    /// The text that was last pinned.
    pub fn pinned(&self) -> Result<Option<String>, Error> {
        let path = path(&self.state, &self.root);
        let cause = match fs::read(&path) {
            Ok(bytes) => {
                match (other_version(&bytes, VERSION), serde_json::from_slice::<Pin>(&bytes)) {
                    (Some(version), _) => format!("it has version {version}, from another Pinion"),
                    (None, Ok(pin)) => return Ok(Some(pin.plan)),
                    (None, Err(error)) => error.to_string(),
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => error.to_string(),
        };
        Err(Error::new(format!("cannot read the pin {}: {cause}", path.display()))
            .with_help("run `pinion pin` to pin the plan again"))
    }

    /// Refuses a plan's text that is not the pinned one.
    pub fn require_pin(&self, text: &str) -> Result<(), Error> {
        let cause = match self.pinned()? {
            Some(pinned) if pinned == text => return Ok(()),
            Some(_) => "has changed since it was pinned",
            None => "is not pinned",
        };
        Err(Error::new(format!("{} {cause}", self.root.join(pinion_gate::PLAN_FILE).display()))
            .with_help("run `pinion pin` to read and approve it"))
    }

    /// Records that the person approved `text` as this project's plan.
    pub fn pin(&self, text: &str) -> Result<(), Error> {
        let root = escape_bytes(self.root.as_os_str().as_bytes());
        let pin = serde_json::to_vec(&Pin { version: VERSION, root, plan: text.into() })
            .map_err(io::Error::from)?;
        let path = path(&self.state, &self.root);
        state_folder::create(&self.state.join("pins"))
            .and_then(|()| replace(&path, &pin, Durability::PowerCut))
            .map_err(|error| {
                Error::new(format!("cannot write the pin {}: {error}", path.display()))
                    .with_help("make room there, or set PINION_STATE_DIR")
            })
    }
}
