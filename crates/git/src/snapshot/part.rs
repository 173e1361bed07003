//! One entry of a job's git folder.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// From the git folder.
    pub path: PathBuf,
    /// The permissions.
    pub mode: u32,
    /// In nanoseconds, or zero where it does not matter. Git relies on that of the index.
    pub modified: i64,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Folder,
    Link(PathBuf),
    File(Vec<u8>),
}

impl Part {
    pub(super) fn new(path: PathBuf, content: Content) -> Self {
        let mode = if content == Content::Folder { 0o755 } else { 0o644 };
        Self { path, mode, modified: 0, content }
    }

    pub(super) fn write(&self, top: &Path) -> io::Result<()> {
        let path = top.join(&self.path);
        match &self.content {
            Content::Folder => fs::DirBuilder::new().mode(self.mode | 0o700).create(path),
            Content::Link(target) => symlink(target, path),
            Content::File(bytes) => {
                let mut options = File::options();
                let mut file = options.write(true).create_new(true).mode(self.mode).open(path)?;
                file.write_all(bytes)?;
                match u64::try_from(self.modified) {
                    Ok(time @ 1..) => file.set_modified(UNIX_EPOCH + Duration::from_nanos(time)),
                    _ => Ok(()),
                }
            }
        }
    }
}
