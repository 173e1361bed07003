//! Static review of agent code for missing trust boundaries.
//!
//! This crate is internal to Pinion, and its API may change in any release.
//!
//! Each file is parsed and lowered to one representation for all languages. The files are linked
//! into a program, each function is summarised, and the rules then follow values between the
//! requests, commands, model calls and loops.
//! Nothing from the reviewed tree is run, and no other program is started.

mod compare;
mod facts;
mod flow;
mod ir;
mod language;
mod link;
mod lower;
mod output;
pub mod packet;
mod report;
mod rules;
mod scan;
mod secret;
mod suppress;
mod tree;
mod words;
mod work;

pub use compare::{compare, review};

pub use report::{
    Finding, FlowStep, Omission, Outcome, PinnedCap, Place, Report, Severity, Suppressed,
};
pub use rules::{RULES, Rule};
pub use tree::{MAX_FILE_BYTES, Tree, is_within};
