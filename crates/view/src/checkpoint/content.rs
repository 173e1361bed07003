//! The content of files and links, stored once under its digest.

use crate::workspace::CONTENT;
use pinion_fs::{Tree, Unreadable, is_gone, sha256};
use rustix::fs::FileType;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// A larger file is not kept.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

pub struct Content(pub PathBuf);

impl Content {
    pub fn of(job_dir: &Path) -> Self {
        Self(job_dir.join(CONTENT))
    }

    /// Nothing is synced, so whoever reads it checks the digest.
    pub fn put(&self, bytes: &[u8]) -> io::Result<String> {
        let digest = sha256(bytes);
        let path = self.0.join(&digest);
        let create = || File::options().write(true).create_new(true).mode(0o600).open(&path);
        let mut file = match create() {
            Err(error) if is_gone(&error) => fs::create_dir_all(&self.0).and_then(|()| create()),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if fs::read(&path)? == bytes {
                    return Ok(digest);
                }
                fs::remove_file(&path).and_then(|()| create())
            }
            created => created,
        }?;
        file.write_all(bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
        Ok(digest)
    }

    pub fn source(&self, digest: &str) -> Source {
        Source::Stored(self.0.join(digest))
    }
}

#[derive(Clone, Debug)]
pub enum Source {
    Stored(PathBuf),
    /// A folder, and a path below it on which no link is followed.
    Below(PathBuf, PathBuf),
    NotKept,
}

/// One version of a file or link.
#[derive(Clone, Debug)]
pub struct FileVersion {
    /// With the kind.
    pub mode: u32,
    pub size: u64,
    pub(super) modified: i64,
    pub(super) source: Source,
}

impl Source {
    pub fn file(path: &Path) -> Self {
        let split = path.parent().zip(path.file_name());
        split.map_or(Self::NotKept, |(folder, name)| Self::Below(folder.into(), name.into()))
    }
}

impl FileVersion {
    pub fn is_link(&self) -> bool {
        FileType::from_raw_mode(self.mode).is_symlink()
    }

    /// Its content or target. `None` if that is too large, was not kept, or is damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        (self.size <= MAX_FILE_BYTES && self.copy_to(&mut bytes).is_ok()).then_some(bytes)
    }

    pub(super) fn copy_to(&self, out: &mut impl Write) -> io::Result<()> {
        match &self.source {
            Source::Stored(path) => {
                let bytes = fs::read(path)?;
                let is_whole = path.ends_with(sha256(&bytes));
                out.write_all(is_whole.then_some(&bytes).ok_or(ErrorKind::InvalidData)?)
            }
            Source::Below(root, path) => {
                let tree = Tree::open(root, Unreadable::Leave)?;
                if self.is_link() {
                    return out.write_all(&tree.link_target(path)?.ok_or(ErrorKind::NotFound)?);
                }
                let file = tree.file(path)?.ok_or(ErrorKind::NotFound)?;
                io::copy(&mut file.take(self.size), out).map(drop)
            }
            Source::NotKept => Err(ErrorKind::NotFound.into()),
        }
    }
}
