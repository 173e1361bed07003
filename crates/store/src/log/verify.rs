//! Checking a log's chain, and telling an end that was lost from an edit.

use super::{AFTER_LOST_END, FILE, Head, VERSION};
use pinion_error::{Context, Error};
use pinion_fs::sha256;
use rustix::fs::{FlockOperation, flock};
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The first place where a log is not as it was written. An edit is named before a lost end.
#[derive(Debug, PartialEq, Eq, serde::Serialize)]
pub struct Flaw {
    pub line: u64,
    pub what: String,
    /// All that is there is as it was written, and the rest is missing as after a power cut.
    pub lost_end: bool,
}

impl Flaw {
    pub fn edit(line: u64, what: impl Into<String>) -> Self {
        Self { line, what: what.into(), lost_end: false }
    }
}

/// The number of lines of a sound log, or its flaw.
pub fn verify(dir: &Path) -> Result<Result<u64, Flaw>, Error> {
    if !dir.join(FILE).exists() {
        return Ok(Err(Flaw::edit(1, "the log is missing")));
    }
    let file = File::open(dir.join(FILE)).context("open the log")?;
    flock(&file, FlockOperation::LockShared).context("lock the log")?;
    let Ok(head) = Head::of(dir) else {
        return Ok(Err(Flaw::edit(
            1,
            "log.head, which names the last line, is missing or damaged",
        )));
    };
    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    let mut chain = Chain { head, ..Chain::default() };
    while reader.read_until(b'\n', &mut line).context("read the log")? > 0 {
        if let Err(flaw) = chain.add(&line) {
            return Ok(Err(flaw));
        }
        line.clear();
    }
    Ok(chain.end())
}

#[derive(Default)]
struct Chain {
    head: Head,
    /// How many lines were read.
    number: u64,
    /// The `seq` and hash of the last event.
    seq: u64,
    hash: String,
    last: LastLine,
    lost: Option<Flaw>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum LastLine {
    #[default]
    Event,
    /// It has no line feed, or holds zeros, which Pinion never writes.
    Lost,
    /// An edit, unless the next line says that the log was cut off in it.
    NoEvent,
}

impl Chain {
    fn add(&mut self, raw: &[u8]) -> Result<(), Flaw> {
        self.number += 1;
        let (number, before) = (self.number, std::mem::take(&mut self.last));
        let line = raw.strip_suffix(b"\n").filter(|line| !line.contains(&0));
        let entry = line.and_then(|line| serde_json::from_slice::<Value>(line).ok());
        let resumes = entry.as_ref().is_some_and(|entry| entry[AFTER_LOST_END] == true);
        if before == LastLine::NoEvent && !resumes {
            return Err(Flaw::edit(number - 1, "the line is no event"));
        }
        let Some(line) = line else {
            self.last = LastLine::Lost;
            self.lose(number, "the line is cut off, or zeroed");
            return Ok(());
        };
        let Some(entry) = entry else {
            self.last = LastLine::NoEvent;
            return Ok(());
        };
        if resumes || before == LastLine::Lost {
            self.lose(number, "the log went on here after its end was lost");
            self.seq = entry["seq"].as_u64().unwrap_or(0).saturating_sub(1);
            self.hash = entry["prev"].as_str().unwrap_or_default().into();
        }
        self.seq += 1;
        if entry["seq"] != self.seq {
            return Err(Flaw::edit(number, "a line was removed, added or moved here"));
        }
        if entry["prev"] != *self.hash {
            return Err(Flaw::edit(
                (number - 1).max(1),
                "the line was edited, or the next one was",
            ));
        }
        if entry["v"] != VERSION {
            return Err(Flaw::edit(
                number,
                "the line has a version that this Pinion does not know",
            ));
        }
        self.hash = sha256(line);
        if self.seq == self.head.lines && self.hash != self.head.hash {
            return Err(Flaw::edit(number, "the line was edited"));
        }
        Ok(())
    }

    fn end(mut self) -> Result<u64, Flaw> {
        if self.last == LastLine::NoEvent {
            return Err(Flaw::edit(self.number, "the line is no event"));
        }
        if self.seq < self.head.lines {
            self.lose(self.number + 1, "the log is cut off here");
        } else if self.seq > self.head.lines {
            let first = (self.number + 1).saturating_sub(self.seq - self.head.lines);
            self.lose(first, "log.head lacks the lines from here on: it lost its last update, or they were added");
        }
        self.lost.map_or(Ok(self.number), Err)
    }

    fn lose(&mut self, line: u64, what: &str) {
        self.lost.get_or_insert(Flaw { line, what: what.into(), lost_end: true });
    }
}
