//! The files that hold a job's checkpoints, and the rewind or sync that is under way.
//!
//! Each is a header and then records with a length and a checksum. A last record that a kill cut
//! off does not count.

use super::state::Checkpoint;
use crate::codec::{Reader, Writer};
use crate::error::{Step, damaged};
use crate::workspace::{CHECKPOINTS, UNFINISHED};
use pinion_error::{Context, Error};
use pinion_fs::{Durability, is_gone, remove_tree, replace};
use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

const MAGIC: &[u8] = b"pinion checkpoints v1\n";
const ANY_VERSION: &[u8] = b"pinion checkpoints v";

pub struct History {
    path: PathBuf,
    file: Option<File>,
    /// Where its last whole record ends.
    end: u64,
}

impl History {
    pub fn empty(job_dir: &Path) -> Self {
        Self { path: job_dir.join(CHECKPOINTS), file: None, end: 0 }
    }

    /// Shows `see` each checkpoint, the oldest first.
    pub fn read(job_dir: &Path, see: impl FnMut(Checkpoint)) -> Result<Self, Error> {
        let history = Self::empty(job_dir);
        Ok(Self { end: read(&history.path, see)?, ..history })
    }

    pub fn is_empty(&self) -> bool {
        self.end == 0
    }

    pub fn append(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let bytes = [if self.is_empty() { MAGIC } else { b"" }, &record(checkpoint)].concat();
        let open = || {
            let mut options = File::options();
            let file =
                options.write(true).create(true).truncate(false).mode(0o600).open(&self.path)?;
            file.set_len(self.end).map(|()| file)
        };
        let write = |file: File| file.write_all_at(&bytes, self.end).map(|()| file);
        let file = self.file.take().map_or_else(open, Ok).and_then(write);
        self.file = Some(file.context(Step("write", &self.path))?);
        self.end += bytes.len() as u64;
        Ok(())
    }

    /// Forgets all but `checkpoint`.
    pub fn restart(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        self.end = write(&self.path, checkpoint)?;
        self.file = None;
        Ok(())
    }
}

/// What the next process to run the job has to do, if this one is killed.
pub enum Unfinished {
    /// Take back what this call has changed.
    Undo(u64),
    /// Bring the view to this checkpoint.
    Finish(Checkpoint),
}

impl Unfinished {
    pub fn read(job_dir: &Path) -> Result<Option<Self>, Error> {
        let mut found = None;
        read(&job_dir.join(UNFINISHED), |checkpoint| found = Some(checkpoint))?;
        Ok(found.map(|it| if it.floor > 0 { Self::Undo(it.floor) } else { Self::Finish(it) }))
    }

    pub fn will_undo(job_dir: &Path, call: u64) -> Result<(), Error> {
        Self::will_finish(job_dir, &Checkpoint { floor: call, ..Checkpoint::default() })
    }

    pub fn will_finish(job_dir: &Path, checkpoint: &Checkpoint) -> Result<(), Error> {
        write(&job_dir.join(UNFINISHED), checkpoint).map(drop)
    }

    pub fn clear(job_dir: &Path) -> Result<(), Error> {
        let path = job_dir.join(UNFINISHED);
        remove_tree(&path).context(Step("remove", &path))
    }
}

fn record(checkpoint: &Checkpoint) -> Vec<u8> {
    let (mut body, mut out) = (Writer::default(), Writer::default());
    checkpoint.write(&mut body);
    out.bytes(&body.0);
    out.number(crc32fast::hash(&body.0).into());
    out.0
}

fn write(path: &Path, only: &Checkpoint) -> Result<u64, Error> {
    let bytes = [MAGIC, &record(only)].concat();
    replace(path, &bytes, Durability::Kill).context(Step("write", path))?;
    Ok(bytes.len() as u64)
}

/// Gives the length of the part that is whole.
fn read(path: &Path, mut see: impl FnMut(Checkpoint)) -> Result<u64, Error> {
    let bytes = match std::fs::read(path) {
        Err(error) if is_gone(&error) => return Ok(0),
        bytes => bytes.context(Step("read", path))?,
    };
    let mut from = match bytes.strip_prefix(MAGIC) {
        Some(records) => Reader(records),
        None if bytes.starts_with(ANY_VERSION) => return Err(damaged(path)),
        None => return Ok(0),
    };
    let next = |from: &mut Reader| {
        let (body, sum) = (from.bytes()?, from.number()?);
        Checkpoint::read(&mut Reader(body)).filter(|_| sum == u64::from(crc32fast::hash(body)))
    };
    let mut end = 0;
    while let Some(checkpoint) = next(&mut from) {
        see(checkpoint);
        end = bytes.len() - from.0.len();
    }
    Ok(end as u64)
}
