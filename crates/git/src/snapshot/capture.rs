//! Reads a git folder as it was at one moment, while the person's git may be writing to it.

use super::listing::{Found, Listing, Role};
use super::part::Content;
use crate::folder::read_all;
use crate::index::MAX_BYTES;
use pinion_fs::{is_gone, open_file};
use rustix::fs::{CWD, FileType, OFlags};
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(20);
/// A lock that stays longer than this belongs to an open editor, or to a git that was killed.
const TO_FINISH_A_COMMIT: Duration = Duration::from_millis(500);

pub type Contents = BTreeMap<PathBuf, (Found, Content)>;

/// Reads until two listings in a row agree. `between` runs between those two.
pub fn capture<T>(
    top: &Path,
    in_use: &[&Path],
    between: impl Fn() -> T,
) -> io::Result<(Listing, Contents, T)> {
    let (start, mut contents) = (Instant::now(), Contents::new());
    let mut attempt = || {
        let listing = Listing::of(top, in_use)?;
        // Only what has changed is read again, so each attempt is quicker than git.
        contents.retain(|path, (found, _)| listing.entries.get(path) == Some(found));
        for (path, found) in &listing.entries {
            if !contents.contains_key(path)
                && let Some(content) = read(&top.join(path), found)?
            {
                contents.insert(path.clone(), (*found, content));
            }
        }
        let answer = between();
        let again = Listing::of(top, in_use)?;
        let is_within_commit = listing.is_within_commit() || again.is_within_commit();
        let is_steady = listing.with(Role::State).eq(again.with(Role::State))
            && !(is_within_commit && start.elapsed() < TO_FINISH_A_COMMIT);
        Ok::<_, io::Error>(is_steady.then_some((listing, answer)))
    };
    while start.elapsed() < PATIENCE {
        match attempt() {
            Ok(Some((listing, answer))) => return Ok((listing, contents, answer)),
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    Err(io::Error::new(ErrorKind::TimedOut, "git keeps changing it"))
}

/// A link stays a link, as it may lead to any file of the person's.
fn read(path: &Path, found: &Found) -> io::Result<Option<Content>> {
    let content = match FileType::from_raw_mode(found.mode) {
        FileType::Directory => Ok(Content::Folder),
        FileType::Symlink => path.read_link().map(Content::Link),
        _ => open_file(CWD, path, OFlags::NOFOLLOW)
            .and_then(|(file, _)| read_all(&file, MAX_BYTES))
            .map(Content::File),
    };
    match content {
        Err(error) if is_gone(&error) => Ok(None),
        // The person's git cannot read it either.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        content => content.map(Some),
    }
}
