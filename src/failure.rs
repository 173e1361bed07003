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
pub struct Failure {
    message: String,
    /// A verifier checked and said no.
    refusal: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), refusal: false }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn into_message(self) -> String {
        self.message
    }

    pub fn report(&self) {
        print::error(&self.message);
    }

    pub fn is_refusal(&self) -> bool {
        self.refusal
    }
}

impl<E: std::error::Error + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        let typed = (&error as &dyn std::error::Error).downcast_ref();
        Self {
            message: error.to_string(),
            refusal: typed.is_some_and(pinion_error::Error::is_refusal),
        }
    }
}
