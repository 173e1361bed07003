//! What a job changed, and landing it in the project. Internal to Pinion: no stable interface.
//!
//! This runs on the host. Its only programs are a confined git, and the one that signs commits.
//! All that a job wrote is hostile, and the person
//! may edit the project at any moment, so every path is reached from an open folder, one name at
//! a time, and no link is ever followed.

mod apply;
mod carry;
mod change;
mod changes;
mod classify;
mod collect;
mod commits;
mod compare;
mod content;
mod copies;
mod durability;
mod error;
mod fork;
mod found;
mod hunks;
mod inputs;
mod kept_base;
mod landing;
mod layer;
mod links;
mod merges;
mod moves;
mod node;
mod partial;
mod patch;
mod progress;
mod record;
mod replaced;
pub mod rows;
mod selection;
mod sensitive;
mod settling;
mod sides;
mod step;
mod stored;
mod synced;
mod text;
mod three_way;
mod tree;
mod undo;
mod version;

pub use change::{Change, Class, Kind, Mergeable};
pub use changes::{Changes, would_change, would_change_in_copy};
pub use commits::{Commits, Delivery, LeftBehind, Route};
pub use content::Content;
pub use durability::{lost_unsynced_data, mark_unsynced, sync_job, sync_records, unmark};
pub use error::Error;
pub use fork::copy_to_fork;
pub use hunks::{Hunk, Line, Splice, hunks};
pub use inputs::first_touched;
pub use landing::{Recovery, recover, recover_watched};
pub use partial::WholeFiles;
pub use patch::LeftOut;
pub use pinion_git::Git;
pub use pinion_view::{HiddenPath, hidden_paths, is_ignored_secret};
pub use progress::{Progress, Stage, Watcher};
pub use record::landed_commits;
pub use record::{applied_at, can_undo, check_record, is_applied};
pub use replaced::{Replaced, Tracked, note_replaced};
pub use selection::Selection;
pub use sensitive::is_sensitive;
pub use text::{Detail, Shown};
pub use three_way::{Merged, merge_text};
pub use undo::Undo;
