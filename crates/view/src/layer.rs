//! Reads what a job wrote into one form, whichever layout holds it.

use crate::error::Step;
use crate::mirror::{is_opaque, is_whiteout};
use crate::record::{Record, Stamp, lineage};
use pinion_error::{Context, Error};
use pinion_fs::{Visitor, walk};
use pinion_gate::ProjectPath;
use rustix::fd::BorrowedFd;
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

const MAX_PATH_BYTES: usize = 4095;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Anything but a folder.
    Leaf,
    Whiteout,
    /// A folder through which the one below shows.
    Merged,
    /// A folder that replaces whatever is below.
    Opaque,
}

pub type Layer = BTreeMap<ProjectPath, Mark>;
/// Says whether to look into a folder.
pub type Filter<'a> = &'a dyn Fn(&ProjectPath) -> bool;

struct Scan<'a> {
    enter: Filter<'a>,
    folder: ProjectPath,
    found: BTreeMap<ProjectPath, (Mark, Stamp)>,
    too_long: Option<String>,
}

impl Visitor for Scan<'_> {
    fn entry(&mut self, _: BorrowedFd, name: &[u8], stat: &Stat) -> io::Result<bool> {
        let path = self.folder.join(name).ok_or(Errno::INVAL)?;
        if path.as_bytes().len() > MAX_PATH_BYTES {
            self.too_long = Some(format!("{path:.80}"));
            return Err(Errno::NAMETOOLONG.into());
        }
        let mark = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => Mark::Merged,
            _ if is_whiteout(stat) => Mark::Whiteout,
            _ => Mark::Leaf,
        };
        let enter = mark == Mark::Merged && (self.enter)(&path);
        self.found.insert(path, (mark, Stamp::of(stat)));
        Ok(enter)
    }

    fn entered(&mut self, folder: BorrowedFd, name: &[u8]) -> io::Result<()> {
        self.folder = self.folder.join(name).ok_or(Errno::INVAL)?;
        if is_opaque(folder)? {
            self.found.entry(self.folder.clone()).and_modify(|found| found.0 = Mark::Opaque);
        }
        Ok(())
    }

    fn left(&mut self, _: BorrowedFd, _: &[u8]) -> io::Result<()> {
        self.folder = self.folder.parent().unwrap_or_default();
        Ok(())
    }
}

fn scan(root: &Path, enter: Filter) -> Result<BTreeMap<ProjectPath, (Mark, Stamp)>, Error> {
    let mut tries = 0;
    loop {
        let mut scan =
            Scan { enter, folder: ProjectPath::root(), found: BTreeMap::new(), too_long: None };
        match (walk(root, &mut scan), scan.too_long) {
            (_, Some(path)) => {
                let cause = format!("the job made a path of more than 4095 bytes, starting {path}");
                let help = "remove it with `pinion try --job`, or discard the job";
                return Err(Error::new(cause).with_help(help));
            }
            // A running job moved a folder.
            (Err(error), _) if error.kind() == io::ErrorKind::Interrupted && tries < 3 => {
                tries += 1
            }
            (outcome, _) => return outcome.context(Step("read", root)).map(|()| scan.found),
        }
    }
}

pub fn read_upper(upper: &Path, enter: Filter) -> Result<Layer, Error> {
    Ok(scan(upper, enter)?.into_iter().map(|(path, (mark, _))| (path, mark)).collect())
}

/// The upper layer that would turn the entries `made` into the tree at `root`.
pub fn difference(mut made: BTreeMap<ProjectPath, Record>, root: &Path) -> Result<Layer, Error> {
    let now = scan(root, &|_| true)?;
    let mut layer = Layer::new();
    for (path, (mark, stamp)) in &now {
        let before = made.remove(path).map(|record| record.stamp);
        if !before.is_some_and(|before| before.same_entry(stamp)) {
            let mark = match (mark, before) {
                (Mark::Leaf | Mark::Whiteout, _) => Mark::Leaf,
                (_, Some(before)) if !before.is_folder() => Mark::Opaque,
                _ => Mark::Merged,
            };
            layer.insert(path.clone(), mark);
        }
    }
    for path in made.into_keys() {
        let parent = path.parent().unwrap_or_default();
        if parent.is_root() || now.get(&parent).is_some_and(|(_, stamp)| stamp.is_folder()) {
            layer.insert(path, Mark::Whiteout);
        }
    }
    let above: Vec<_> = layer.keys().flat_map(|path| lineage(path).skip(1)).collect();
    for folder in above {
        layer.entry(folder).or_insert(Mark::Merged);
    }
    Ok(layer)
}
