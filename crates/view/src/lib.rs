//! Everything on disk behind a job's view: its base, its layers, what is hidden, and how the
//! person's work reaches it. It mounts nothing, starts no program, and treats what the job wrote as
//! hostile.
//!
//! Internal to Pinion: the interface may change in any release.

mod advance;
mod base;
mod base_paths;
mod checkpoint;
mod codec;
mod copy;
mod create;
mod error;
mod file_systems;
mod first_release;
mod follow;
mod fork;
mod heads;
mod layer;
mod listing;
mod mirror;
mod notes;
mod outside;
mod own;
mod record;
mod redacted;
mod resume;
mod shared;
mod start;
mod survey;
mod table;
mod throwaway;
mod touched;
mod tree;
mod workspace;

pub use advance::KEPT_APPLIES;
pub use base::{Base, BaseEntry};
pub use checkpoint::{Checkpoints, FileVersion, PriorUse, Rename, Restored, Versions};
pub use create::{Host, Saving};
pub use file_systems::{can_hold_layers, this_mount};
pub use follow::{Events, FollowPhase, Followed, Follower, Mounts, Replay};
pub use heads::JobRepo;
pub use listing::{HiddenPath, hidden_paths, is_ignored_secret};
pub use outside::{is_secret_file, mask_outside, secrets_outside, secrets_to_come};
pub use pinion_error::Error;
pub use pinion_fs::{disk_use, remove_tree};
pub use record::lineage;
pub use shared::remove_unused_bases;
pub use throwaway::ThrowawayCopy;
pub use touched::{Touch, Touched};
pub use tree::{Layout, Source, Tree};
pub use workspace::Workspace;
