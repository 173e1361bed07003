//! Reading a log.

use super::FILE;
use pinion_error::{Context, Error};
use serde_json::Value;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

pub(super) fn open(dir: &Path) -> Result<File, Error> {
    File::open(dir.join(FILE)).context(format_args!("open {}", dir.join(FILE).display()))
}

/// The events of the job in `dir`. A line that is no event is an error, and reading goes on.
pub fn entries(dir: &Path) -> Result<impl Iterator<Item = Result<Value, Error>> + use<>, Error> {
    let lines = BufReader::new(open(dir)?).split(b'\n').zip(1..);
    Ok(lines.map(|(line, number)| event(&line.context("read the log")?, number)))
}

/// The event in the line `number` of a log.
pub fn event(line: &[u8], number: u64) -> Result<Value, Error> {
    parse(line).ok_or_else(|| {
        Error::new(format!("line {number} of the log is no event"))
            .with_help("run `pinion log --verify`")
    })
}

pub(super) fn parse(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().filter(Value::is_object)
}
