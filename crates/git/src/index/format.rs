//! The index file, versions 2 to 4.

use crate::cursor::Cursor;
use crate::id::{Hash, ObjectId};

const STAT_BYTES: usize = 40;
const MODE_AT: usize = 24;
const NAME_LENGTH: u16 = 0x0fff;
const STAGE: u16 = 0x3000;
const EXTENDED: u16 = 0x4000;
const SKIP_WORKTREE: u16 = 0x4000;
const MAX_PATH_BYTES: usize = 16 << 10;
/// Version 4 compresses paths, so the file's size does not bound them.
const MAX_ALL_PATHS_BYTES: usize = 1 << 30;

/// What a tree or the index holds at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Version {
    pub mode: u32,
    pub id: ObjectId,
}

impl Version {
    pub const FILE: u32 = 0o100_644;
    pub const PROGRAM: u32 = 0o100_755;
    pub const LINK: u32 = 0o120_000;
    pub const SUBMODULE: u32 = 0o160_000;

    pub fn is_submodule(&self) -> bool {
        self.mode == Self::SUBMODULE
    }
}

/// An entry without its path.
#[derive(Clone, Copy)]
pub struct Entry {
    stat: [u8; STAT_BYTES],
    id: ObjectId,
    flags: u16,
    more_flags: u16,
}

impl Entry {
    /// It has no times, so git reads the file to compare it.
    pub fn new(version: Version) -> Self {
        let mut stat = [0; STAT_BYTES];
        stat[MODE_AT..MODE_AT + 4].copy_from_slice(&version.mode.to_be_bytes());
        Self { stat, id: version.id, flags: 0, more_flags: 0 }
    }

    pub fn version(&self) -> Version {
        let mode = Cursor(&self.stat[MODE_AT..]).number(4).unwrap_or_default() as u32;
        Version { mode, id: self.id }
    }

    /// Zero, except for the sides of an unresolved merge.
    pub fn stage(&self) -> u16 {
        self.flags & STAGE
    }

    pub fn is_skipped(&self) -> bool {
        self.more_flags & SKIP_WORKTREE != 0
    }

    /// Tells git not to take the file's absence for a deletion.
    pub fn skip(&mut self) {
        self.more_flags |= SKIP_WORKTREE;
    }
}

/// Visits each entry, and gives the extensions, each with its header.
pub fn parse(bytes: &[u8], hash: Hash, mut visit: impl FnMut(&[u8], Entry)) -> Option<Vec<&[u8]>> {
    let body = bytes.get(..bytes.len().checked_sub(hash.length())?)?;
    let mut from = Cursor(body.strip_prefix(b"DIRC")?);
    let version = from.number(4).filter(|version| (2..=4).contains(version))?;
    let (mut path, mut budget) = (Vec::new(), MAX_ALL_PATHS_BYTES);
    for _ in 0..from.number(4)? {
        let before = from.0.len();
        let stat = from.take(STAT_BYTES)?.try_into().ok()?;
        let id = ObjectId::from_bytes(from.take(hash.length())?)?;
        let flags = from.number(2)? as u16;
        let more_flags = if flags & EXTENDED == 0 { 0 } else { from.number(2)? as u16 };
        let dropped = if version == 4 { from.varint()? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(from.until(0)?);
        budget = budget.checked_sub(path.len()).filter(|_| path.len() <= MAX_PATH_BYTES)?;
        if version != 4 {
            from.take(padding(before - from.0.len()))?;
        }
        visit(&path, Entry { stat, id, flags, more_flags });
    }
    let mut extensions = Vec::new();
    while !from.0.is_empty() {
        let size = Cursor(from.0.get(4..)?).number(4)? as usize;
        extensions.push(from.take(size.checked_add(8)?)?);
    }
    Some(extensions)
}

/// Version 3, of entries that are sorted.
pub fn write<'a>(
    entries: impl ExactSizeIterator<Item = (&'a [u8], &'a Entry)>,
    extensions: &[Vec<u8>],
    hash: Hash,
) -> Vec<u8> {
    let mut out = [*b"DIRC", 3u32.to_be_bytes(), (entries.len() as u32).to_be_bytes()].concat();
    for (path, entry) in entries {
        let start = out.len();
        let extended = if entry.more_flags == 0 { 0 } else { EXTENDED };
        let length = path.len().min(NAME_LENGTH.into()) as u16;
        out.extend(entry.stat);
        out.extend(entry.id.as_bytes());
        out.extend((entry.flags & !(EXTENDED | NAME_LENGTH) | extended | length).to_be_bytes());
        if extended != 0 {
            out.extend(entry.more_flags.to_be_bytes());
        }
        out.extend(path);
        out.push(0);
        out.resize(out.len() + padding(out.len() - start), 0);
    }
    out.extend(extensions.iter().flatten());
    out.extend(hash.digest(&out));
    out
}

fn padding(length: usize) -> usize {
    length.next_multiple_of(8) - length
}

/// The positions of the set bits in an EWAH bitmap, all of which are below `limit`.
pub fn bitmap(from: &mut Cursor, limit: usize) -> Option<Vec<usize>> {
    let (_bits, words) = (from.number(4)?, from.number(4)? as usize);
    let mut words = Cursor(from.take(words.checked_mul(8)?)?);
    let _last_run = from.number(4)?;
    let (mut set, mut at) = (Vec::new(), 0usize);
    while let Some(marker) = words.number(8) {
        let run = ((marker >> 1) as u32 as usize).checked_mul(64)?;
        let end = at.checked_add(run).filter(|&end| end <= limit + 64)?;
        if marker & 1 == 1 {
            set.extend(at..end);
        }
        at = end;
        for _ in 0..marker >> 33 {
            let word = words.number(8).filter(|_| at <= limit + 64)?;
            set.extend((0..64).filter(|bit| word >> bit & 1 == 1).map(|bit| at + bit));
            at += 64;
        }
    }
    set.iter().all(|&position| position < limit).then_some(set)
}
