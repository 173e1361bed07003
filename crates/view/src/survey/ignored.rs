//! Looks for credentials in the settings files that git ignores. Only small files are read, and
//! none of a series such as build output or data, so that a job starts no later.

use super::Task;
use pinion_fs::{Name, open_file};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{
    Entry, Suspicion, originals, sets_credential, speaks_of_secrets, suspicion,
};
use pinion_git::ignore;
use pinion_git::index::TrackedBelow;
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::OFlags;
use std::collections::BTreeMap;
use std::io::Read;

/// How many levels of an ignored folder are searched under every name.
const LEVELS: u8 = 2;
/// More ignored files of one kind than this are output or data: in an ignored folder, and any other.
const CROWD: [usize; 2] = [32, 256];
const MAX_POSSIBLE_BYTES: u64 = 64 << 10;
/// Of a larger file with a likely name, only the start is read.
const MAX_LIKELY_BYTES: u64 = 1 << 20;

/// Where a folder lies, for this search.
#[derive(Clone, Default)]
pub(super) struct Reach {
    /// How many ignored folders lead here.
    depth: u8,
    /// Only files with a likely name are read.
    is_far: bool,
    /// The same holds for files of these kinds.
    series: Vec<Vec<u8>>,
    /// It is ignored, and has too many folders to read in each.
    has_many_folders: bool,
}

/// A file's ending. Endings with a digit are one kind, as they are mostly counters.
fn kind(name: &[u8]) -> &[u8] {
    let ending = name.iter().rposition(|&byte| byte == b'.').map_or(&name[..0], |at| &name[at..]);
    if ending.iter().any(u8::is_ascii_digit) { b".0" } else { ending }
}

impl Task {
    /// Only ignored files count, and only against their own kind, so that a settings file stays in
    /// the search however its folder grows otherwise.
    pub(super) fn narrow_reach(&mut self, names: &[Name], tracked: TrackedBelow) {
        let depth = if self.excluded { self.reach.depth.saturating_add(1) } else { 0 };
        let is_named = depth <= LEVELS && speaks_of_secrets(self.path.name());
        let is_far = depth > LEVELS || self.reach.has_many_folders && depth > 1 && !is_named;
        let crowd = CROWD[usize::from(!self.excluded)];
        self.reach = Reach { depth, is_far, ..Reach::default() };
        if is_far || is_named || names.len() <= crowd || self.path.is_root() {
            return;
        }
        let is_ignored = |name: &[u8]| {
            self.excluded
                || !tracked.has(name) && self.path.join(name).is_some_and(|it| self.ignores(&it))
        };
        let mut counts: BTreeMap<&[u8], usize> = BTreeMap::new();
        for name in names.iter().filter(|it| it.kind.is_file() && is_ignored(&it.bytes)) {
            *counts.entry(kind(&name.bytes)).or_default() += 1;
        }
        let folders = names.iter().filter(|name| name.kind.is_dir()).count();
        self.reach.has_many_folders = self.excluded && folders > crowd;
        self.reach.is_far = counts.len() > crowd;
        counts.retain(|_, count| *count > crowd);
        self.reach.series = counts.into_keys().map(<[u8]>::to_vec).collect();
    }

    /// Whether this untracked file of the folder holds a credential, or is an editor's copy of one
    /// that does. `None` if it is not read.
    pub(super) fn search(
        &self,
        folder: &OwnedFd,
        path: &ProjectPath,
        tracked: TrackedBelow,
    ) -> Option<bool> {
        let read = |file: &ProjectPath, name: &[u8]| {
            self.is_ignored_settings(file).then(|| holds_credential(file, folder, name))?
        };
        // A backup keeps what has since been taken out of its original.
        let is_secret = |original: &ProjectPath| {
            [original.name(), path.name()].into_iter().any(|it| read(original, it) == Some(true))
        };
        let is_copy = originals(path).any(|it| !tracked.has(it.name()) && is_secret(&it));
        if is_copy { Some(true) } else { read(path, path.name()) }
    }

    /// Whether this untracked file of the folder is to be read.
    fn is_ignored_settings(&self, path: &ProjectPath) -> bool {
        let name = path.name();
        let is_series = |series: &Vec<u8>| series.as_slice() == kind(name);
        let is_suspect = match self.reach.is_far || self.reach.series.iter().any(is_series) {
            true => speaks_of_secrets(name) && suspicion(name) == Suspicion::Likely,
            false => suspicion(name) != Suspicion::None,
        };
        is_suspect && (self.excluded || self.ignores(path))
    }

    fn ignores(&self, file: &ProjectPath) -> bool {
        ignore::matches(&self.rules, file, Entry::File)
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
