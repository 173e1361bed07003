//! Writing objects: blobs, commits, and trees with some entries changed.

use super::commit::Commit;
use super::store::Store;
use super::tree::{self, Change, FOLDER};
use crate::id::{Hash, ObjectId};
use crate::index::Version;
use crate::repo::Repo;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use pinion_error::{Context, Error};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

/// Git's own limit.
const MAX_DEPTH: usize = 2048;

/// What is to stand at a path from the repository's top.
pub type Edit = (Vec<u8>, Option<Version>);

/// A folder of objects that can be added to, over others that are only read.
pub struct Objects {
    store: Store,
    own: Option<PathBuf>,
    hash: Hash,
}

fn unreadable(id: ObjectId) -> Error {
    Error::new(format!("git's object {id} is missing, damaged or too large"))
        .with_help("`git fsck` tells whether the repository lacks objects")
}

impl Objects {
    pub(crate) fn open(own: PathBuf, others: &[PathBuf], hash: Hash) -> Self {
        let store = Store::open([std::slice::from_ref(&own), others].concat());
        Self { store, own: Some(own), hash }
    }

    /// Nothing can be added to these.
    pub fn read_only(folders: Vec<PathBuf>, repo: &Repo) -> Self {
        Self { store: Store::open(folders), own: None, hash: repo.hash() }
    }

    pub fn read(&self, id: ObjectId) -> Result<Vec<u8>, Error> {
        self.store.read(id).ok_or_else(|| unreadable(id))
    }

    pub fn commit(&self, id: ObjectId) -> Result<Commit, Error> {
        Commit::parse(&self.read(id)?).ok_or_else(|| unreadable(id))
    }

    /// The empty tree, if there is no commit.
    pub fn tree_of(&self, commit: Option<ObjectId>) -> Result<ObjectId, Error> {
        commit.map_or_else(|| self.write("tree", b""), |id| Ok(self.commit(id)?.tree))
    }

    /// Between two trees, sorted by path.
    pub fn changes(&self, old: ObjectId, new: ObjectId) -> Result<Vec<Change>, Error> {
        tree::between(&self.store, Some(old), new).ok_or_else(|| unreadable(new))
    }

    /// Every file, link and submodule of the tree, as if it were added.
    pub fn list(&self, tree: ObjectId) -> Result<Vec<Change>, Error> {
        tree::between(&self.store, None, tree).ok_or_else(|| unreadable(tree))
    }

    /// The file, link or submodule at `path`.
    pub fn find(&self, tree: ObjectId, path: &[u8]) -> Result<Option<Version>, Error> {
        let mut found = Some(Version { mode: FOLDER, id: tree });
        for name in path.split(|&byte| byte == b'/') {
            let Some(folder) = found.filter(|it| it.mode == FOLDER) else { return Ok(None) };
            found = self.entries(Some(folder.id))?.remove(name);
        }
        Ok(found.filter(|it| it.mode != FOLDER))
    }

    fn entries(&self, tree: Option<ObjectId>) -> Result<BTreeMap<Vec<u8>, Version>, Error> {
        let Some(tree) = tree else { return Ok(BTreeMap::new()) };
        let both = tree::side_by_side(&self.store, [Some(tree), None]);
        let both = both.ok_or_else(|| unreadable(tree))?.into_iter();
        Ok(both.filter_map(|(name, [version, _])| Some((name, version?))).collect())
    }

    /// A file replaces a folder that is in its way, and a folder a file.
    pub fn edit(&self, tree: ObjectId, edits: &[Edit]) -> Result<ObjectId, Error> {
        if edits.is_empty() {
            return Ok(tree);
        }
        let edits = edits.iter().map(|(path, version)| (&path[..], *version)).collect();
        self.edit_below(Some(tree), edits, 0)?.map_or_else(|| self.tree_of(None), Ok)
    }

    /// `None` if nothing is left.
    fn edit_below(
        &self,
        tree: Option<ObjectId>,
        edits: Vec<(&[u8], Option<Version>)>,
        depth: usize,
    ) -> Result<Option<ObjectId>, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::refusal("a commit has folders that are nested too deeply"));
        }
        let (mut entries, mut below) = (self.entries(tree)?, BTreeMap::<_, Vec<_>>::new());
        for (path, version) in edits {
            match (path.iter().position(|&byte| byte == b'/'), version) {
                (Some(at), _) => {
                    below.entry(&path[..at]).or_default().push((&path[at + 1..], version))
                }
                (None, Some(version)) => drop(entries.insert(path.into(), version)),
                (None, None) if entries.get(path).is_some_and(|it| it.mode == FOLDER) => {}
                (None, None) => drop(entries.remove(path)),
            }
        }
        for (name, edits) in below {
            let folder = entries.get(name).filter(|it| it.mode == FOLDER).map(|it| it.id);
            match self.edit_below(folder, edits, depth + 1)? {
                Some(id) => drop(entries.insert(name.into(), Version { mode: FOLDER, id })),
                None if folder.is_some() => drop(entries.remove(name)),
                None => {}
            }
        }
        let mut sorted = Vec::from_iter(entries);
        // Git sorts a folder as if its name ended in a slash.
        sorted.sort_by_cached_key(|(name, it)| {
            [&name[..], if it.mode == FOLDER { b"/" } else { b"" }].concat()
        });
        let line = |(name, Version { mode, id }): &(Vec<u8>, Version)| {
            [format!("{mode:o} ").as_bytes(), name, b"\0", id.as_bytes()].concat()
        };
        let bytes: Vec<u8> = sorted.iter().flat_map(line).collect();
        (!bytes.is_empty()).then(|| self.write("tree", &bytes)).transpose()
    }

    /// `kind` is `blob`, `tree` or `commit`.
    pub fn write(&self, kind: &str, content: &[u8]) -> Result<ObjectId, Error> {
        let bytes = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        let id = ObjectId::from_bytes(&self.hash.digest(&bytes));
        let id = id.ok_or_else(|| Error::new("an object has no name"))?;
        if !self.store.has(id) {
            let name = id.to_string();
            let own = self.own.as_ref().ok_or_else(|| Error::new("git's objects are read-only"))?;
            let folder = own.join(&name[..2]);
            let write = || {
                fs::create_dir_all(&folder)?;
                let file = File::create(folder.join(&name[2..]))?;
                let mut out = ZlibEncoder::new(file, Compression::fast());
                out.write_all(&bytes).and_then(|()| out.try_finish())
            };
            write().context("write a git object")?;
        }
        Ok(id)
    }
}
