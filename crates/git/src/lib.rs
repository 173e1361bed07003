//! Git's files, read without running git.
//!
//! Internal to Pinion: the interface may change in any release.

pub mod config;
mod cursor;
pub mod ignore;
pub mod index;
mod repo;
mod wildmatch;

pub use repo::{MAX_TEXT_BYTES, Repo, read};
