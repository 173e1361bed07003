//! The wording of this crate's errors.

use pinion_error::Error;
use pinion_gate::text::escape_bytes;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A step for `context`, which is spelled out only if it fails.
pub struct Step<'a>(pub &'static str, pub &'a Path);

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, escape_bytes(self.1.as_os_str().as_bytes()))
    }
}

pub fn damaged(file: &Path) -> Error {
    let file = escape_bytes(file.as_os_str().as_bytes());
    Error::new(format!("{file} is missing or damaged, or comes from a later release"))
        .with_help("upgrade Pinion, or discard the job")
}

/// Reads one of the view's stored files.
pub fn read_stored(file: &Path) -> Result<Vec<u8>, Error> {
    use pinion_error::Context;
    match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Err(damaged(file)),
        bytes => bytes.context(Step("read", file)),
    }
}
