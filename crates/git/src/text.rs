//! The person's text files.

use rustix::fs::CWD;
use std::path::Path;

/// Git itself passes over ignore files that are larger.
pub const MAX_TEXT_BYTES: u64 = 100 << 20;

pub fn read(path: &Path) -> Option<Vec<u8>> {
    pinion_fs::read_start(CWD, path, MAX_TEXT_BYTES).ok()
}
