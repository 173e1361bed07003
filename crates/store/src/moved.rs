//! Jobs are filed under their project's path, so those of a renamed project stay under the old one.

use crate::record::Record;
use crate::site::Site;
use pinion_gate::PLAN_FILE;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

/// The jobs of a folder that is gone, and that seems to have become this project.
pub struct LeftBehind {
    pub old_root: PathBuf,
    /// Where the state folder keeps them.
    pub folder: PathBuf,
    pub jobs: Vec<Record>,
}

/// A renamed folder keeps its inode. One that moved to another disk is known by its plan and
/// its name: the plan alone is not enough, as `init` writes the same one for many projects.
pub fn left_behind(site: &Site) -> Vec<LeftBehind> {
    let inode = site.root.metadata().ok().map(|root| root.ino());
    let plan = pinion_fs::read_start(rustix::fs::CWD, site.root.join(PLAN_FILE), 1 << 20).ok();
    let is_ours = |job: &Record| {
        (inode.is_some() && job.root_inode() == inode)
            || (job.site().root.file_name() == site.root.file_name()
                && plan.as_deref() == Some(job.plan_text().as_bytes()))
    };
    let folders = fs::read_dir(site.state.join("jobs")).into_iter().flatten().flatten();
    let others = folders.map(|entry| entry.path()).filter(|folder| *folder != site.jobs());
    let found = others.filter_map(|folder| {
        let mut jobs = fs::read_dir(&folder).ok()?.flatten();
        let old_root = jobs.find_map(|job| Record::project_of(&job.path()))?;
        let is_gone = !old_root.try_exists().unwrap_or(true);
        let old = is_gone.then(|| Site { root: old_root.clone(), ..site.clone() })?;
        let jobs = Record::all(&old).ok()?.0;
        jobs.iter().any(is_ours).then_some(LeftBehind { old_root, folder, jobs })
    });
    found.collect()
}
