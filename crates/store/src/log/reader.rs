//! Reading a log while it grows, and going back to any line of it.

use super::read::open;
use pinion_error::{Context, Error};
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

/// Where a line is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    start: u64,
    length: u64,
}

pub struct Reader {
    file: File,
    /// The end of the last whole line that was read.
    offset: u64,
}

impl Reader {
    pub fn open(job_dir: &Path) -> Result<Self, Error> {
        Ok(Self { file: open(job_dir)?, offset: 0 })
    }

    /// Hands on the whole lines that are new, and stops once they come to `most_bytes`. Says
    /// whether there were any.
    pub fn read_on(
        &mut self,
        most_bytes: u64,
        mut each: impl FnMut(Position, &[u8]),
    ) -> Result<bool, Error> {
        let (first, mut line) = (self.offset, Vec::new());
        self.file.seek(SeekFrom::Start(first)).context("read the log")?;
        let mut lines = BufReader::with_capacity(64 << 10, &self.file);
        while self.offset - first < most_bytes {
            line.clear();
            let length = lines.read_until(b'\n', &mut line).context("read the log")? as u64;
            let Some(whole) = line.strip_suffix(b"\n") else { break };
            each(Position { start: self.offset, length }, whole);
            self.offset += length;
        }
        Ok(self.offset > first)
    }

    /// Null if the line is no longer an event.
    pub fn event_at(&self, Position { start, length }: Position) -> Value {
        let mut line = vec![0; length as usize];
        let read = self.file.read_exact_at(&mut line, start).ok();
        read.and_then(|()| super::read::parse(&line)).unwrap_or_default()
    }

    pub fn bytes_read(&self) -> u64 {
        self.offset
    }

    /// Whether anything follows the lines that were read.
    pub fn has_rest(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > self.offset)
    }

    /// Whether the job was discarded.
    pub fn is_removed(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.nlink() == 0)
    }
}
