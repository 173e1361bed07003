//! Git's index, versions 2 to 4: which paths it tracks, and a copy that skips some of them.

use crate::config;
use crate::cursor::Cursor;
use crate::repo::Repo;
use pinion_fs::read_start;
use rustix::fs::CWD;
use sha2::Digest;
use std::ops::Range;
use std::path::Path;

const MAX_BYTES: u64 = 2 << 30;
const STAT_BYTES: usize = 40;
const EXTENDED: u16 = 0x4000;
const SKIP_WORKTREE: u16 = 0x4000;

/// The tracked paths, sorted. It is empty if the index is missing or cannot be understood.
#[derive(Default)]
pub struct Tracked {
    names: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Tracked {
    pub fn of(repo: &Repo) -> Self {
        let mut tracked = Self::default();
        let hash_bytes = hash_bytes(repo);
        if let Some(shared) = tracked.add(&repo.git_dir.join("index"), hash_bytes) {
            tracked.add(&repo.git_dir.join(shared), hash_bytes);
            let Self { names, spans } = &mut tracked;
            spans.sort_by_key(|span| names.get(span.clone()));
        }
        tracked
    }

    /// Gives the name of the other half, if the index is split.
    fn add(&mut self, file: &Path, hash_bytes: usize) -> Option<String> {
        let bytes = read_start(CWD, file, MAX_BYTES).ok()?;
        let extensions = parse(&bytes, hash_bytes, |item| {
            self.spans.push(self.names.len()..self.names.len() + item.path.len());
            self.names.extend(item.path);
        })?;
        let hash =
            extensions.iter().find(|raw| raw.starts_with(b"link"))?.get(8..8 + hash_bytes)?;
        Some(hash.iter().fold("sharedindex.".into(), |name, byte| format!("{name}{byte:02x}")))
    }

    pub fn has(&self, path: &[u8]) -> bool {
        self.first_from(path) == Some(path)
    }

    /// Whether `folder` holds a tracked file, or is a submodule.
    pub fn has_below(&self, folder: &[u8]) -> bool {
        let prefix = [folder, b"/"].concat();
        self.first_from(&prefix).is_some_and(|path| path.starts_with(&prefix)) || self.has(folder)
    }

    fn first_from(&self, path: &[u8]) -> Option<&[u8]> {
        let name = |span: &Range<usize>| self.names.get(span.clone());
        name(self.spans.get(self.spans.partition_point(|span| name(span) < Some(path)))?)
    }
}

fn hash_bytes(repo: &Repo) -> usize {
    let format = config::value(&repo.config(), b"extensions", b"objectformat");
    if format.is_some_and(|format| format == b"sha256") { 32 } else { 20 }
}

struct Item<'a> {
    /// The status and the object's name.
    head: &'a [u8],
    flags: u16,
    more_flags: u16,
    /// The path as stored, with its terminator and without padding.
    stored: &'a [u8],
    path: &'a [u8],
}

/// Visits each entry, and gives the extensions, each with its header.
fn parse(bytes: &[u8], hash_bytes: usize, mut visit: impl FnMut(Item)) -> Option<Vec<&[u8]>> {
    let mut from =
        Cursor(bytes.get(..bytes.len().checked_sub(hash_bytes)?)?.strip_prefix(b"DIRC")?);
    let version = Some(u32::from_be_bytes(from.array()?)).filter(|v| (2..=4).contains(v))?;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(from.array()?) {
        let before = from.0.len();
        let head = from.take(STAT_BYTES + hash_bytes)?;
        let flags = u16::from_be_bytes(from.array()?);
        let more_flags = if flags & EXTENDED == 0 { 0 } else { u16::from_be_bytes(from.array()?) };
        let stored = from.0;
        let dropped = if version == 4 { varint(&mut from)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let name = std::ffi::CStr::from_bytes_until_nul(from.0).ok()?.to_bytes();
        path.extend(name);
        from.take(name.len() + 1)?;
        let stored = stored.get(..stored.len() - from.0.len())?;
        if version != 4 {
            from.take(padding(before - from.0.len()))?;
        }
        visit(Item { head, flags, more_flags, stored, path: &path });
    }
    let mut extensions = Vec::new();
    while !from.0.is_empty() {
        let size = u32::from_be_bytes(from.0.get(4..8)?.try_into().ok()?);
        extensions.push(from.take((size as usize).checked_add(8)?)?);
    }
    Some(extensions)
}

fn padding(length: usize) -> usize {
    length.next_multiple_of(8) - length
}

fn varint(from: &mut Cursor) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = from.byte()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(0x80)?;
    }
}

/// The index with skip-worktree on the `absent` paths, so that git does not take them for deleted.
/// `None` if none of them is tracked, or the index is split or cannot be understood.
pub fn skipping(repo: &Repo, absent: impl Fn(&[u8]) -> bool) -> Option<Vec<u8>> {
    let bytes = read_start(CWD, repo.git_dir.join("index"), MAX_BYTES).ok()?;
    let hash_bytes = hash_bytes(repo);
    let mut out = bytes.get(..12)?.to_vec();
    let version = out.get_mut(7)?;
    *version = 3.max(*version);
    let (padded, mut needed) = (*version != 4, false);
    let extensions = parse(&bytes, hash_bytes, |mut item| {
        if item.more_flags & SKIP_WORKTREE == 0 && absent(item.path) {
            item.flags |= EXTENDED;
            item.more_flags |= SKIP_WORKTREE;
            needed = true;
        }
        let start = out.len();
        out.extend(item.head);
        out.extend(item.flags.to_be_bytes());
        if item.flags & EXTENDED != 0 {
            out.extend(item.more_flags.to_be_bytes());
        }
        out.extend(item.stored);
        if padded {
            out.resize(out.len() + padding(out.len() - start), 0);
        }
    })?;
    if !needed || extensions.iter().any(|raw| raw.starts_with(b"link")) {
        return None;
    }
    // These two hold offsets, which have moved. Git does without them.
    let kept = |raw: &&[u8]| !raw.starts_with(b"EOIE") && !raw.starts_with(b"IEOT");
    out.extend(extensions.into_iter().filter(kept).flatten());
    match hash_bytes {
        32 => out.extend(sha2::Sha256::digest(&out)),
        _ => out.extend(sha1::Sha1::digest(&out)),
    }
    Some(out)
}
