//! Take-home packets that grade a reviewer.
//!
//! A person or a [`Judge`] answers yes/no criteria about a review, and code computes the rest.

mod built_in;
mod calibration;
mod files;
mod judge;
mod quote;
mod repair;
mod rubric;
mod score;
mod worksheet;

pub use calibration::{Calibration, Sample, Sorted};
pub use files::{Packet, read_text};
pub use judge::{Judge, judge};
pub use rubric::{PatchCheck, Rubric};
pub use score::{Answer, Answers, By, Score, Verdict};

/// A cause, and a line that starts with `help:`.
#[derive(Debug, thiserror::Error)]
#[error("{cause}\nhelp: {help}")]
pub struct Error {
    cause: String,
    help: String,
}

impl Error {
    fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Self { cause: cause.into(), help: help.into() }
    }
}

/// Of the text as it reads: a byte-order mark and the kind of line ending do not count.
pub fn digest(text: &str) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(tidy(text)).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
