//! Where a project and its jobs are.

use pinion_fs::sha256;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Site {
    /// The project's root, free of links.
    pub root: PathBuf,
    /// As `$HOME` spells it.
    pub home: PathBuf,
    /// The state folder, free of links.
    pub state: PathBuf,
}

impl Site {
    pub fn has_jobs(&self) -> bool {
        fs::read_dir(self.jobs()).is_ok_and(|mut jobs| jobs.next().is_some())
    }

    /// The project's name in the state folder.
    pub fn project_key(&self) -> String {
        sha256(self.root.as_os_str().as_bytes())[..16].into()
    }

    pub fn jobs(&self) -> PathBuf {
        self.state.join("jobs").join(self.project_key())
    }
}
