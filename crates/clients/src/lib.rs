//! Existing agents under a plan: their hook dialects, and running them in a cell.
//!
//! This crate is internal to Pinion, and its interface may change in any release.

mod adapter;
mod alone;
mod claude;
mod client;
mod codex;
mod gemini;
mod hook_entry;
mod install;
mod payload;
mod profile;
mod reply;
mod ruling;
pub mod settings;
pub mod wrap;

pub use alone::judge_alone;
pub use client::Client;
pub use codex::patch;
pub use install::{install, uninstall};
pub use payload::{Intent, MAX_PAYLOAD_BYTES, Payload};
pub use reply::Reply;

use pinion_job::Error;

/// Names the step that an error belongs to.
fn failed<E: std::fmt::Display>(step: impl std::fmt::Display) -> impl FnOnce(E) -> Error {
    move |error| Error::new(format!("could not {step}: {error}"))
}
