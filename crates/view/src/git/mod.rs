//! Git's files in the view's layers.

pub mod disguise;
pub mod head;

pub use pinion_git::{MAX_TEXT_BYTES, Repo, config, ignore, index, read};
