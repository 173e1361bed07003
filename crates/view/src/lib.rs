//! Everything on disk behind a job's view: its layers, what is hidden, and what the job started
//! from. It mounts nothing, starts no program, and treats what the job wrote as hostile.
//!
//! Internal to Pinion: the interface may change in any release.

mod base;
mod codec;
mod copy;
mod create;
mod error;
mod git;
mod journal;
mod layer;
mod outside;
mod place;
mod record;
mod refresh;
mod spare;
mod survey;
mod table;
mod touched;
mod workspace;

pub use base::{Base, BaseEntry};
pub use create::can_hold_layers;
pub use error::Error;
pub use outside::{is_secret_file, mask_outside, secrets_outside, secrets_to_come};
pub use pinion_fs::{disk_use, remove_tree};
pub use spare::SpareCopy;
pub use touched::{Touched, What};
pub use workspace::{Layout, Source, Tree, Workspace};
