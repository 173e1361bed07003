//! The journal of a landing, and the lock that admits one landing a project.

use crate::record::Record;
use crate::step::Step;
use crate::stored;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};

const DAMAGED: &str = "an apply or undo may be half done: end it with the release that began it, \
    or put back your files from the project's `.pinion-*` folders and remove the journal";

/// A folder whose mode changes, if only to let its owner work in it meanwhile.
#[derive(Serialize, Deserialize)]
pub(super) struct FolderMode {
    #[serde(with = "stored::path")]
    pub path: ProjectPath,
    pub before: Option<u32>,
    pub after: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Direction {
    Apply,
    Undo,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Journal {
    pub direction: Direction,
    pub job_dir: OsString,
    /// The name of each holding folder. It is random, so that no job can aim at it.
    pub holding: String,
    pub steps: Vec<Step>,
    pub modes: Vec<FolderMode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<pinion_git::Move>,
}

impl Journal {
    pub fn record(&self) -> Record {
        Record::of(self.job_dir.as_ref())
    }
}

/// The journal's first byte, which is overwritten in place so that a full disk cannot stop it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Phase {
    /// All is where it was, and the holding folders have nothing of value.
    Old = b'O',
    /// Everything new was built, and some of it may be in place.
    Moving = b'M',
    New = b'N',
}

pub(super) fn file_for(state_dir: &Path, root: &Path) -> PathBuf {
    let name = &pinion_fs::sha256(root.as_os_str().as_bytes())[..32];
    state_dir.join("landings").join(name).with_extension("journal")
}

/// The right to change one project. The kernel takes it back when its holder dies.
pub(crate) struct Lock {
    journal: PathBuf,
    pub(super) root: PathBuf,
    _held: File,
}

impl Lock {
    /// Waits for any other landing in the project.
    pub(super) fn wait(state_dir: &Path, root: &Path) -> Result<Self, Error> {
        let journal = file_for(state_dir, root);
        let file = journal.with_extension("lock");
        let take = || -> std::io::Result<File> {
            DirBuilder::new().recursive(true).mode(0o700).create(state_dir.join("landings"))?;
            let held = File::options().append(true).create(true).open(&file)?;
            held.lock()?;
            Ok(held)
        };
        Ok(Self {
            _held: take().context(format_args!("lock {}", file.display()))?,
            journal,
            root: root.into(),
        })
    }

    pub(super) fn begin(&self, journal: &Journal) -> Result<(), Error> {
        self.journal.parent().map_or(Ok(()), stored::sync_parent)?;
        stored::write(&self.journal, &[Phase::Old as u8, b'\n'], journal)?;
        journal.record().link_journal(&self.journal)
    }

    pub(super) fn enter(&self, phase: Phase) -> Result<(), Error> {
        let write = || {
            let file = File::options().write(true).open(&self.journal)?;
            file.write_all_at(&[phase as u8], 0)?;
            file.sync_data()
        };
        write().context(format_args!("write {}", self.journal.display()))
    }

    pub(super) fn pending(&self) -> Result<Option<(Phase, Journal)>, Error> {
        let Some(bytes) = stored::read(&self.journal)? else { return Ok(None) };
        let (phase, rest) = match bytes.as_slice() {
            [b'O', rest @ ..] => (Phase::Old, rest),
            [b'M', rest @ ..] => (Phase::Moving, rest),
            [b'N', rest @ ..] => (Phase::New, rest),
            _ => return Err(stored::damaged(&self.journal, "it has no phase").with_help(DAMAGED)),
        };
        Ok(Some((phase, stored::parse(&self.journal, rest).map_err(|it| it.with_help(DAMAGED))?)))
    }

    pub(super) fn end(&self, journal: &Journal) -> Result<(), Error> {
        journal.record().unlink_journal()?;
        fs::remove_file(&self.journal).context(format_args!("remove {}", self.journal.display()))
    }
}
