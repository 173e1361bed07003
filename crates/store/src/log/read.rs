//! Reading a log, and checking its chain.

use super::{FILE, Head, VERSION};
use pinion_error::{Context, Error};
use pinion_fs::sha256;
use rustix::fs::{FlockOperation, flock};
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// The first place where a log is not as it was written.
#[derive(Debug, PartialEq, Eq, serde::Serialize)]
pub struct Flaw {
    pub line: u64,
    pub what: String,
}

fn open(dir: &Path) -> Result<File, Error> {
    File::open(dir.join(FILE)).context(format_args!("open {}", dir.join(FILE).display()))
}

/// The events of the job in `dir`. A line that is no event is an error, and reading goes on.
pub fn entries(dir: &Path) -> Result<impl Iterator<Item = Result<Value, Error>> + use<>, Error> {
    Ok(BufReader::new(open(dir)?).split(b'\n').zip(1..).map(|(line, number)| {
        serde_json::from_slice(&line.context("read the log")?)
            .ok()
            .filter(Value::is_object)
            .ok_or_else(|| {
                Error::new(format!("line {number} of the log is no event"))
                    .with_help("run `pinion log --verify`")
            })
    }))
}

/// The number of lines of a sound log, or its first flaw.
pub fn verify(dir: &Path) -> Result<Result<u64, Flaw>, Error> {
    let flaw = |line, what: &str| Ok(Err(Flaw { line, what: what.into() }));
    if !dir.join(FILE).exists() {
        return flaw(1, "the log is missing");
    }
    let file = open(dir)?;
    flock(&file, FlockOperation::LockShared).context("lock the log")?;
    let Ok(head) = Head::of(dir) else {
        return flaw(1, "log.head, which names the last line, is missing or damaged");
    };

    let (mut reader, mut line) = (BufReader::new(file), Vec::new());
    let (mut number, mut hash) = (0, String::new());
    while reader.read_until(b'\n', &mut line).context("read the log")? > 0 {
        number += 1;
        if line.pop() != Some(b'\n') {
            return flaw(number, "the line is cut off");
        }
        let Ok(entry) = serde_json::from_slice::<Value>(&line) else {
            return flaw(number, "the line is no event");
        };
        if entry["seq"] != number {
            return flaw(number, "a line was removed, added or moved here");
        }
        if entry["prev"] != *hash {
            return flaw(
                number.saturating_sub(1).max(1),
                "the line was edited, or the next one was",
            );
        }
        if entry["v"] != VERSION {
            return flaw(number, "the line has a version that this Pinion does not know");
        }
        hash = sha256(&line);
        if number == head.lines && hash != head.hash {
            return flaw(number, "the line was edited");
        }
        line.clear();
    }
    match number.cmp(&head.lines) {
        std::cmp::Ordering::Less => flaw(number + 1, "the log is cut off here"),
        std::cmp::Ordering::Equal => Ok(Ok(number)),
        std::cmp::Ordering::Greater => {
            flaw(head.lines + 1, "the line was added after the last that Pinion finished writing")
        }
    }
}
