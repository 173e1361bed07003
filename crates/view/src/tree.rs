//! The folders that a cell is to show.

use pinion_gate::ProjectPath;
use pinion_git::Shown;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Overlay,
    Copy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The topmost lower layer comes first.
    Overlay {
        lower: Vec<PathBuf>,
        upper: PathBuf,
    },
    Copy {
        tree: PathBuf,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// Its absolute path in the cell.
    pub at: PathBuf,
    pub source: Source,
    /// Has its git folders as the job got them, at the same paths.
    pub git_base: PathBuf,
    /// The folders of git objects that it needs, to be shown read-only.
    pub objects: Vec<Shown>,
}

impl Tree {
    /// The folder that takes what the job writes.
    pub fn written(&self) -> &Path {
        let (Source::Overlay { upper: folder, .. } | Source::Copy { tree: folder }) = &self.source;
        folder
    }
}

/// Which of the trees at `places` shows a file of the host, and the file's path in it.
pub fn locate<'a>(
    places: impl IntoIterator<Item = &'a Path>,
    file: &Path,
) -> Option<(usize, ProjectPath)> {
    places.into_iter().enumerate().find_map(|(number, at)| {
        let rest = file
            .strip_prefix(at)
            .ok()
            .or_else(|| file.strip_prefix(at.canonicalize().ok()?).ok())?;
        Some((number, ProjectPath::new(rest.as_os_str().as_bytes())?))
    })
}
