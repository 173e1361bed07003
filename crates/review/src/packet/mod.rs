//! Packets: pull requests with known defects, for testing a code reviewer.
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

pub use calibration::{Calibration, LabelledReview, Sample};
pub use files::{Packet, read_text};
pub use judge::{Judge, judge};
pub use rubric::{PatchCheck, Rubric};
pub use score::{Answer, Answers, By, Score, Verdict};

/// Read from a file first, so that a later version's keys are not reported as mistakes.
#[derive(serde::Deserialize)]
struct Versioned {
    version: u32,
}

/// Of the text as it reads: a byte-order mark and the kind of line ending do not count.
pub fn digest(text: &str) -> String {
    pinion_fs::sha256(tidy(text).as_bytes())
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
