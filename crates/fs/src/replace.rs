//! Replacing a file so that it holds the old content or the new, never a part.

use crate::digest::random_hex;
use crate::entry::is_gone;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Past this many entries the whole file system is synced, which waits for other programs too.
pub const MAX_SYNCED_SINGLY: usize = 2000;
/// Syncs that run side by side share the file system's journal commits.
const SYNC_THREADS: usize = 8;

/// What a finished write survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The end of the process. After a power cut the file may be missing or hold zeros.
    Kill,
    PowerCut,
}

/// A link at `path` is replaced, not followed. A file keeps its mode, and a new one is private.
pub fn replace(path: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let draft = path.with_file_name(format!(".pinion-{}.new", random_hex(4)?));
    let write = || {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        if let Some(old) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
            file.set_permissions(fs::Permissions::from_mode(old.mode() & 0o777))?;
        }
        file.write_all(content)?;
        if durability == Durability::PowerCut {
            file.sync_all()?;
        }
        fs::rename(&draft, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft)))?;
    match (durability, path.parent()) {
        (Durability::PowerCut, Some(folder)) => sync_folder(folder),
        _ => Ok(()),
    }
}

/// Makes the folder's names survive a power cut. An empty path is the current folder.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(Path::new(".").join(folder))?.sync_all()
}

/// Makes these files and folders survive a power cut. What is gone is passed over.
pub fn sync_each(paths: &[PathBuf]) -> io::Result<()> {
    let sync = |paths: &[PathBuf]| {
        paths.iter().try_for_each(|path| match File::open(path) {
            Err(error) if is_gone(&error) => Ok(()),
            opened => opened?.sync_all(),
        })
    };
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for share in paths.chunks(paths.len().div_ceil(SYNC_THREADS).max(1)) {
            match std::thread::Builder::new().spawn_scoped(scope, move || sync(share)) {
                Ok(thread) => threads.push(thread),
                Err(_) => sync(share)?,
            }
        }
        threads.into_iter().try_for_each(|it| it.join().unwrap_or(Err(ErrorKind::Other.into())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_mode_and_a_link_is_not_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let (file, link) = (scratch.path().join("file"), scratch.path().join("link"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o754)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();

        replace(&file, b"new", Durability::PowerCut).unwrap();
        replace(&link, b"other", Durability::Kill).unwrap();

        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o754);
        assert_eq!(link.symlink_metadata().unwrap().mode(), 0o100600);
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 2);
    }
}
