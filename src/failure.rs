//! Why a command could not do its work, and the exit codes.

use crate::print;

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
pub type Outcome = Result<u8, Failure>;

/// A cause, and after it a line that starts with `help:` and gives the fix.
#[derive(Debug)]
pub struct Failure(String);

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub fn message(&self) -> &str {
        &self.0
    }

    pub fn into_message(self) -> String {
        self.0
    }

    pub fn report(&self) {
        print::error(&self.0);
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}
