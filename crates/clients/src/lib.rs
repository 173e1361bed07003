//! Existing agents under a plan: their hook dialects, and running them in a cell.
//!
//! This crate is internal to Pinion, and its interface may change in any release.

mod adapter;
mod backend;
mod claude;
mod client;
mod codex;
mod copilot;
mod gemini;
mod hook;
mod hook_entry;
mod in_cell;
mod install;
mod opencode;
mod payload;
mod pi;
mod profile;
mod providers;
mod reply;
mod repository;
mod rules;
pub mod settings;
mod targets;
mod unwrapped;
pub mod wrap;

pub use client::Client;
pub use codex::patch;
pub use copilot::shell as copilot_shell;
pub use install::{install, uninstall};
pub use opencode::shell;
pub use payload::{Intent, MAX_PAYLOAD_BYTES, Payload};
pub use reply::Reply;
pub use unwrapped::judge_unwrapped;
