//! An index in memory, with both halves joined if it is split.

use super::format::{self, Entry};
use crate::cursor::{Cursor, damaged};
use crate::folder::{Folder, read_all};
use crate::id::Hash;
use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

pub const MAX_BYTES: u64 = 1 << 30;
const CACHED_TREES: &[u8] = b"TREE";
/// The others hold offsets or the status of folders, and git does without them.
const KEPT_EXTENSIONS: [&[u8]; 3] = [CACHED_TREES, b"REUC", b"sdir"];

#[derive(Clone)]
pub struct Index {
    /// By path and stage.
    pub entries: BTreeMap<(Vec<u8>, u16), Entry>,
    extensions: Vec<Vec<u8>>,
    hash: Hash,
}

impl Index {
    /// The folder's index, and when it was written. It is empty if there is none.
    pub fn read(folder: &Folder, hash: Hash) -> io::Result<(Self, Option<SystemTime>)> {
        let Some(file) = folder.file("index")? else {
            return Ok((Self { entries: BTreeMap::new(), extensions: Vec::new(), hash }, None));
        };
        let shared = |name: &str| folder.read(name, MAX_BYTES).ok().flatten();
        let index = Self::parse(&read_all(&file, MAX_BYTES)?, hash, shared);
        Ok((index.ok_or_else(|| damaged("git's index"))?, Some(file.metadata()?.modified()?)))
    }

    /// `shared` reads the other half of a split index, by its name.
    pub fn parse(
        bytes: &[u8],
        hash: Hash,
        shared: impl FnOnce(&str) -> Option<Vec<u8>>,
    ) -> Option<Self> {
        let mut entries = Vec::new();
        let all = format::parse(bytes, hash, |path, entry| entries.push((path.to_vec(), entry)))?;
        if let Some(link) = all.iter().find(|raw| raw.starts_with(b"link")) {
            entries = join(entries, Cursor(link.get(8..)?), hash, shared)?;
        }
        // An extension whose name starts in lower case must be understood.
        let optional = |raw: &[u8]| raw.first().is_some_and(u8::is_ascii_uppercase);
        let kept = |raw: &[u8]| KEPT_EXTENSIONS.iter().any(|name| raw.starts_with(name));
        all.iter().all(|raw| optional(raw) || kept(raw) || raw.starts_with(b"link")).then(|| Self {
            entries: entries.into_iter().map(|(path, it)| ((path, it.stage()), it)).collect(),
            extensions: all.iter().filter(|raw| kept(raw)).map(|raw| raw.to_vec()).collect(),
            hash,
        })
    }

    /// The entry at `path`, unless it is in an unresolved merge.
    pub fn get(&self, path: &[u8]) -> Option<&Entry> {
        self.entries.get(&(path.to_vec(), 0))
    }

    /// The first path that does not sort before `path`.
    pub fn first_from(&self, path: &[u8]) -> Option<&[u8]> {
        self.entries.range((path.to_vec(), 0)..).next().map(|((path, _), _)| &path[..])
    }

    pub fn set(&mut self, path: &[u8], entry: Option<Entry>) {
        self.extensions.retain(|raw| !raw.starts_with(CACHED_TREES));
        match entry {
            Some(entry) => self.entries.insert((path.to_vec(), 0), entry),
            None => self.entries.remove(&(path.to_vec(), 0)),
        };
    }

    /// Marks the `absent` paths skip-worktree, and says whether any lacked the mark.
    pub fn skip(&mut self, absent: impl Fn(&[u8]) -> bool) -> bool {
        let lacking =
            self.entries.iter_mut().filter(|((path, _), it)| !it.is_skipped() && absent(path));
        lacking.map(|(_, entry)| entry.skip()).count() > 0
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let entries = self.entries.iter().map(|((path, _), entry)| (&path[..], entry));
        format::write(entries, &self.extensions, self.hash)
    }
}

/// The first of the `own` entries have no path, and replace shared ones. The rest are new.
fn join(
    own: Vec<(Vec<u8>, Entry)>,
    mut link: Cursor,
    hash: Hash,
    shared: impl FnOnce(&str) -> Option<Vec<u8>>,
) -> Option<Vec<(Vec<u8>, Entry)>> {
    let id = link.take(hash.length())?;
    if id.iter().all(|&byte| byte == 0) {
        return Some(own);
    }
    let (mut all, mut own) = (Vec::new(), own.into_iter());
    let bytes = shared(&format!("sharedindex.{}", pinion_fs::hex(id)))?;
    format::parse(&bytes, hash, |path, entry| all.push(Some((path.to_vec(), entry))))?;
    if !link.0.is_empty() {
        let deleted = format::bitmap(&mut link, all.len())?;
        for position in format::bitmap(&mut link, all.len())? {
            all.get_mut(position)?.as_mut()?.1 = own.next()?.1;
        }
        for position in deleted {
            all.get_mut(position)?.take();
        }
    }
    Some(all.into_iter().flatten().chain(own).collect())
}
