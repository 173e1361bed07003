//! The exit codes.

use pinion_error::Error;

/// Yes.
pub const YES: u8 = 0;
/// No: blocked, held, a conflict, findings, not done.
pub const NO: u8 = 1;
/// Could not tell: usage, a bad plan, a missing sandbox.
pub const COULD_NOT_TELL: u8 = 2;
/// Of commands that pass on a child's exit code: it timed out, could not be run, or was blocked.
pub const TIMED_OUT: u8 = 124;
pub const COULD_NOT_RUN: u8 = 125;
pub const BLOCKED: u8 = 126;

/// A command's exit code, or why it has none.
pub type Outcome = Result<u8, Error>;
