//! Notices changes in the live folders that are not searched, such as `node_modules`. An install or
//! a build changes a folder near their top, so only a few are looked at.

use crate::record::{Record, Stamp, flag};
use crate::workspace::Workspace;
use pinion_fs::status;
use pinion_gate::ProjectPath;
use rustix::fs::CWD;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Enough for `.venv/lib/python3/site-packages`.
const MAX_DEPTH: usize = 3;
const MAX_SUBFOLDERS: usize = 8;
const MAX_FOLDERS: usize = 24;

type Sample = Vec<(PathBuf, Option<Stamp>)>;

#[derive(Default)]
pub struct LiveFolders {
    samples: Option<BTreeMap<ProjectPath, Sample>>,
}

fn is_sampled(record: &Record) -> bool {
    record.has(flag::CLOSED) && !record.has(flag::HIDDEN | flag::GIT)
}

impl LiveFolders {
    pub fn changed(&mut self, view: &Workspace) -> bool {
        let samples = self.samples.get_or_insert_with(|| {
            let rows = view.baseline.rows().filter(|(_, record)| is_sampled(record));
            rows.filter_map(|(path, _)| Some((ProjectPath::new(path)?, Vec::new()))).collect()
        });
        let mut changed = false;
        for (folder, taken) in samples {
            if taken.is_empty() || taken.iter().any(|(path, then)| stamp(path) != *then) {
                *taken = sample(view.root.join(folder.as_path()));
                changed = true;
            }
        }
        changed
    }

    pub fn note(&mut self, path: &ProjectPath, now: Option<Record>) {
        if let Some(samples) =
            self.samples.as_mut().filter(|_| now.as_ref().is_some_and(is_sampled))
        {
            samples.entry(path.clone()).or_default();
        }
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    status(CWD, path).ok().flatten().as_ref().map(Stamp::of)
}

fn sample(top: PathBuf) -> Sample {
    let (mut sample, mut level) = (Sample::new(), vec![top]);
    for depth in 0..=MAX_DEPTH {
        level.truncate(MAX_FOLDERS - sample.len());
        sample.extend(level.iter().map(|path| (path.clone(), stamp(path))));
        level = level.iter().filter(|_| depth < MAX_DEPTH).flat_map(|it| subfolders(it)).collect();
    }
    sample
}

/// None if there are many, as in a folder of packages.
fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().take(256);
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let folders: Vec<_> = folders.map(|entry| entry.path()).take(MAX_SUBFOLDERS + 1).collect();
    if folders.len() > MAX_SUBFOLDERS { Vec::new() } else { folders }
}
