//! Looks objects up in the person's folders.

use super::pack::{Pack, inflate};
use crate::cursor::Cursor;
use crate::id::ObjectId;
use rustix::fs::{CWD, OFlags};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

pub struct Store {
    folders: Vec<PathBuf>,
    packs: Vec<Pack>,
}

impl Store {
    pub fn open(folders: Vec<PathBuf>) -> Self {
        let files = folders.iter().flat_map(|it| it.join("pack").read_dir()).flatten().flatten();
        // A kept pack has the name of the live one.
        let by_name: BTreeMap<_, _> = files.map(|file| (file.file_name(), file.path())).collect();
        let indexes =
            by_name.values().filter(|path| path.extension().is_some_and(|it| it == "idx"));
        Self { packs: indexes.filter_map(|path| Pack::open(path)).collect(), folders }
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.loose(id).is_some() || self.packs.iter().any(|pack| pack.offset(id).is_some())
    }

    /// The object's content. `None` if it is missing, damaged or too large.
    pub fn read(&self, id: ObjectId) -> Option<Vec<u8>> {
        self.packs.iter().find_map(|pack| pack.read(id)).or_else(|| {
            let bytes = inflate(&self.loose(id)?)?;
            let mut from = Cursor(&bytes);
            from.until(0).map(|_kind_and_size| from.0.to_vec())
        })
    }

    fn loose(&self, id: ObjectId) -> Option<File> {
        let name = id.to_string();
        let mut paths = self.folders.iter().map(|it| it.join(&name[..2]).join(&name[2..]));
        paths.find_map(|path| Some(pinion_fs::open_file(CWD, path, OFlags::RDONLY).ok()?.0))
    }
}
