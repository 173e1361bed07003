//! Looks for credentials in the settings files that git ignores. Only small files are read, and
//! only few in a folder of build output or data, so that a job starts no later.

use super::Task;
use pinion_fs::open_file;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{Entry, Suspicion, sets_credential, speaks_of_secrets, suspicion};
use pinion_git::ignore;
use rustix::fd::AsFd;
use rustix::fs::OFlags;
use std::io::Read;

/// How many levels of an ignored folder are searched under every name.
const LEVELS: u8 = 2;
/// A folder with more entries than this holds output or data: an ignored one, and any other.
const CROWD: [usize; 2] = [32, 256];
const MAX_POSSIBLE_BYTES: u64 = 64 << 10;
/// Of a larger file with a likely name, only the start is read.
const MAX_LIKELY_BYTES: u64 = 1 << 20;

/// Where a folder lies, for this search.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    /// How many ignored folders lead here.
    depth: u8,
    /// Only files with a likely name are read.
    is_far: bool,
}

impl Task {
    /// Called once the folder is known to have this many entries.
    pub(super) fn narrow_reach(&mut self, entries: usize) {
        let Reach { depth, is_far } = self.reach;
        let depth = if self.excluded { depth.saturating_add(1) } else { 0 };
        let is_crowded = entries > CROWD[usize::from(!self.excluded)] && !self.path.is_root();
        let is_far = depth > LEVELS || is_crowded || is_far && depth > 1;
        let is_named = depth <= LEVELS && speaks_of_secrets(self.path.name());
        self.reach = Reach { depth, is_far: is_far && !is_named };
    }

    /// Whether this untracked file of the folder is to be read.
    pub(super) fn is_ignored_settings(&self, path: &ProjectPath) -> bool {
        let is_suspect = match self.reach.is_far {
            true => speaks_of_secrets(path.name()) && suspicion(path.name()) == Suspicion::Likely,
            false => suspicion(path.name()) != Suspicion::None,
        };
        is_suspect && (self.excluded || ignore::matches(&self.rules, path, Entry::File))
    }
}

/// Whether the file at `place`, which the project has as `path`, holds a credential. `None` if it
/// is too large for settings. What the person cannot read, a job cannot read either.
pub(super) fn holds_credential(
    path: &ProjectPath,
    folder: impl AsFd,
    place: impl rustix::path::Arg,
) -> Option<bool> {
    let (file, stat) = open_file(folder, place, OFlags::NOFOLLOW).ok()?;
    let size = stat.st_size.unsigned_abs();
    if size > MAX_POSSIBLE_BYTES && suspicion(path.name()) != Suspicion::Likely {
        return None;
    }
    let mut content = Vec::with_capacity(size.min(MAX_LIKELY_BYTES) as usize);
    let read = file.take(size.min(MAX_LIKELY_BYTES)).read_to_end(&mut content);
    Some(read.is_err() || sets_credential(path.name(), &content))
}
