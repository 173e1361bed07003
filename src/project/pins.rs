//! Pins: the plan's bytes as a person approved them, kept outside the project.

use super::{Project, state};
use crate::failure::Failure;
use pinion_gate::text::escape_bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fs;
use std::io::{self, Write};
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
    let digest = Sha256::digest(root.as_os_str().as_bytes());
    let name: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    state.join("pins").join(name + ".json")
}

impl Project {
    /// The text that was last pinned.
    pub fn pinned(&self) -> Result<Option<String>, Failure> {
        let path = path(&self.state, &self.root);
        let cause = match fs::read(&path).map(|bytes| serde_json::from_slice::<Pin>(&bytes)) {
            Ok(Ok(pin)) if pin.version == VERSION => return Ok(Some(pin.plan)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(Ok(pin)) => format!("it has version {}, from another Pinion", pin.version),
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        Err(Failure::new(format!(
            "cannot read the pin {}: {cause}\nhelp: run `pinion pin` to pin the plan again",
            path.display()
        )))
    }

    /// Records that the person approved `text` as this project's plan.
    pub fn pin(&self, text: &str) -> Result<(), Failure> {
        let root = escape_bytes(self.root.as_os_str().as_bytes());
        let pin = serde_json::to_vec(&Pin { version: VERSION, root, plan: text.into() })?;
        let path = path(&self.state, &self.root);
        state::create(&self.state.join("pins")).and_then(|()| replace(&path, &pin)).map_err(|error| {
            Failure::new(format!(
                "cannot write the pin {}: {error}\nhelp: make room there, or set PINION_STATE_DIR",
                path.display()
            ))
        })
    }
}

/// Leaves the old content or the new, never a part.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(format!("{}.new", std::process::id()));
    let written = fs::File::create(&draft)
        .and_then(|mut file| file.write_all(content).and_then(|()| file.sync_data()))
        .and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| drop(fs::remove_file(&draft)))
}
