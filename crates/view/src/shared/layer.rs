//! One layer of a shared base. Its tree never changes once it is complete.
//!
//! ```text
//! tree/    its files
//! objects/ in a layer of git state, hard links to the repository's objects
//! table    where it came from, and the project's entries at that time
//! boot-ID  there once it is complete, and names the boot and mount in which it was made
//! synced   there once all of it is safe from a power cut
//! ```
//!
//! A job holds a layer by a hard link to its table, so removing the job's folder lets go of it.

use crate::codec::{Reader, Writer};
use crate::error::{Step, damaged};
use crate::file_systems::this_mount;
use crate::record::{Entries, Stamp};
use crate::table::Table;
use pinion_error::{Context, Error};
use pinion_fs::{MAX_SYNCED_SINGLY, remove_tree, sync_each, walk_paths};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const KEPT_OBJECTS: &str = "objects";
/// The kernel writes a file out within a minute or, to save a laptop's battery, within ten.
const SURELY_ON_DISK: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer(pub PathBuf);

/// A layer's table, read.
pub struct Contents {
    pub table: Table,
    /// The folder's inode. In a copy of the state folder it differs, and links may be lost.
    inode: u64,
    /// What the layer's maker stored with it.
    pub details: Vec<u8>,
}

impl Layer {
    /// Has `fill` write a new layer, which is sound only once it is complete. The caller holds the
    /// lock of the folder above.
    pub fn make<T>(&self, fill: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let make = || {
            fs::create_dir_all(self.tree()).context(Step("create", &self.0))?;
            let made = fill()?;
            File::create(self.boot_mark()).context(Step("create", &self.0))?;
            Ok(made)
        };
        make().inspect_err(|_| drop(remove_tree(&self.0)))
    }

    pub fn write_table(&self, details: &[u8], entries: &Entries) -> Result<(), Error> {
        let mut preface = Writer::default();
        preface.number(self.0.metadata().context(Step("read", &self.0))?.ino());
        preface.bytes(details);
        Table::create(&self.table(), &preface.0, entries).map(drop)
    }

    pub fn read(&self) -> Result<Contents, Error> {
        let table = Table::open(&self.table())?;
        let mut preface = Reader(table.preface());
        let (inode, details) = (preface.number(), preface.bytes().map(Vec::from));
        let (inode, details) = inode.zip(details).ok_or_else(|| damaged(&self.table()))?;
        Ok(Contents { table, inode, details })
    }

    pub fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub fn tree(&self) -> PathBuf {
        self.0.join("tree")
    }

    fn boot_mark(&self) -> PathBuf {
        self.0.join(format!("boot-{}", this_mount(&self.0).replace(':', "-")))
    }

    fn table(&self) -> PathBuf {
        self.0.join("table")
    }

    /// False if it is gone, or a power cut could have left zeros in it.
    pub fn is_sound(&self) -> bool {
        self.boot_mark().exists() || self.0.join("synced").exists()
    }

    pub fn sync(&self) -> Result<(), Error> {
        let mark = self.0.join("synced");
        if mark.exists() || !self.is_sound() {
            return Ok(());
        }
        let sync = || {
            let mut paths = vec![self.0.clone()];
            walk_paths(&self.0, |path, stat| {
                let (stamp, whole) = (Stamp::of(stat), self.0.join(path));
                // These are second names for the person's objects, often thousands.
                let is_old_object = path.starts_with(KEPT_OBJECTS)
                    && !stamp.is_folder()
                    && was_made_long_ago(&whole);
                if !stamp.kind().is_symlink() && stamp.size > 0 && !is_old_object {
                    paths.push(whole);
                }
                Ok(paths.len() <= MAX_SYNCED_SINGLY)
            })?;
            if paths.len() > MAX_SYNCED_SINGLY || sync_each(&paths).is_err() {
                rustix::fs::syncfs(File::open(&self.0)?)?;
            }
            File::create(&mark)?;
            sync_each(&self.0.ancestors().take(4).map(PathBuf::from).collect::<Vec<_>>())
        };
        sync().context(Step("save", &self.0))
    }

    /// Keeps the layer for as long as `job_dir` lasts.
    pub fn hold(&self, job_dir: &Path) -> Result<(), Error> {
        match fs::hard_link(self.table(), self.hold_in(job_dir)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            // Without hard links there is no telling when a layer is free, so it stays.
            Err(_) => {
                File::create(self.0.join("always-held")).map(drop).context(Step("hold", &self.0))
            }
            Ok(()) => Ok(()),
        }
    }

    pub fn hold_in(&self, job_dir: &Path) -> PathBuf {
        job_dir.join(format!("holds-{}", self.name()))
    }

    pub fn is_held(&self) -> bool {
        let is_copy = |contents: Contents| {
            self.0.metadata().is_ok_and(|folder| folder.ino() != contents.inode)
        };
        self.table().metadata().is_ok_and(|table| table.nlink() > 1)
            || self.0.join("always-held").exists()
            || self.read().is_ok_and(is_copy)
    }
}

/// By its birth, as `cp -a` and `tar` give a new file an old time. In doubt, it was not.
fn was_made_long_ago(file: &Path) -> bool {
    let birth = file.symlink_metadata().and_then(|found| found.created());
    birth.is_ok_and(|birth| birth.elapsed().is_ok_and(|age| age > SURELY_ON_DISK))
}
