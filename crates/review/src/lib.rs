//! Static review of agent code for missing trust boundaries.
//!
//! This crate is internal to Pinion, and its API may change in any release.
//!
//! Each file is parsed, lowered to one representation for all languages, and searched for
//! requests, commands, model calls and loops; the rules then follow values between those.
//! Nothing from the reviewed tree is run, and no other program is started.

mod compare;
mod facts;
mod flow;
mod ir;
mod language;
mod lower;
mod output;
pub mod packet;
mod report;
mod rules;
mod scan;
mod suppress;
mod tree;
mod words;

pub use compare::{compare, review};

pub use report::{Finding, Omission, Outcome, PinnedCap, Place, Report, Severity, Suppressed};
pub use rules::{RULES, Rule};
pub use tree::{MAX_FILE_BYTES, Tree, is_within};
