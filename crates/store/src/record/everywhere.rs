//! The jobs of all projects.

use super::{Record, read_facts};
use crate::site::Site;
use pinion_error::Error;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

impl Record {
    /// The folder of each project that has had a job.
    pub fn project_folders(state: &Path) -> Vec<PathBuf> {
        Self::folders_in(&state.join("jobs"))
    }

    /// The folder of each job of one project.
    pub fn folders_in(project_folder: &Path) -> Vec<PathBuf> {
        let entries = project_folder.read_dir().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.map(|entry| entry.path()).collect()
    }

    /// The job in `dir`, whichever project it belongs to. `None` while it is made or removed.
    pub fn open_folder(dir: &Path, home: &Path, state: &Path) -> Result<Option<Self>, Error> {
        let Some(facts) = read_facts(dir)? else { return Ok(None) };
        let root = facts.root.clone().unwrap_or_else(|| facts.project.clone().into());
        let site =
            Site { root: OsString::from_vec(root).into(), home: home.into(), state: state.into() };
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        if Self::folder(&site, &name)? != dir {
            return Err(Error::new(format!("job {name} does not name its project exactly"))
                .with_help(format!("run `pinion jobs` in {}", facts.project)));
        }
        Ok(Some(Self::of(site, &name, facts)))
    }
}
