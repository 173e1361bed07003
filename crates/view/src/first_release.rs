//! Reads the notes of a job that the first release made. Such a job has no base: it stands on the
//! live project until it is resumed.

use crate::codec::Reader;
use crate::error::{Step, damaged};
use crate::notes::{Event, Kept, Notes, Version};
use crate::record::Record;
use pinion_error::{Context, Error};
use std::path::Path;

pub const NOTES: &str = "baseline-notes";
const MAGIC: &[u8; 16] = b"pinion notes v1\n";

pub fn read_notes(job_dir: &Path) -> Result<Notes, Error> {
    let file = job_dir.join(NOTES);
    // That release wrote no notes before it had some. Without them, more paths are conflicts.
    let bytes = match std::fs::read(&file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes.context(Step("read", &file))?,
    };
    if bytes.is_empty() {
        Ok(Notes::default())
    } else {
        parse(&bytes).ok_or_else(|| damaged(&file))
    }
}

fn parse(bytes: &[u8]) -> Option<Notes> {
    let (mut notes, mut events) = (Notes::default(), Reader(bytes.strip_prefix(MAGIC)?));
    events.time()?;
    while !events.0.is_empty() {
        let mut from = Reader(events.bytes()?);
        let (path, tag) = (from.path()?, from.byte()?);
        let record = Record::read_first_version(&mut from);
        match tag {
            b'b' => notes.apply(path, Event::Based(Version { record, kept: Kept::Nowhere })),
            b'c' => notes.apply(path, Event::Written(record)),
            b'o' => notes.apply(path, Event::Overwrote),
            b'h' => notes.apply(path, Event::Hidden),
            b'r' | b't' => {}
            _ => return None,
        }
    }
    Some(notes)
}
