//! What a job changed, and landing it in the project. Internal to Pinion: no stable interface.
//!
//! This runs on the host and starts no program. All that a job wrote is hostile, and the person
//! may edit the project at any moment, so every path is reached from an open folder, one name at
//! a time, and no link is ever followed.

mod apply;
mod change;
mod changes;
mod classify;
mod collect;
mod compare;
mod content;
mod error;
mod inputs;
mod landing;
mod layer;
mod links;
mod node;
mod patch;
mod progress;
mod record;
mod selection;
mod sensitive;
mod step;
mod stored;
mod text;
mod tree;
mod undo;

pub use change::{Change, Class, Kind};
pub use changes::{Changes, would_change, would_change_in_copy};
pub use content::Content;
pub use error::Error;
pub use inputs::first_touched;
pub use landing::{Recovery, recover, recover_watched};
pub use patch::LeftOut;
pub use progress::{Progress, Stage, Watcher};
pub use record::{applied_at, check_record, is_applied};
pub use selection::Selection;
pub use sensitive::is_sensitive;
pub use text::{Detail, Hunk, Line, Shown};
pub use undo::Undo;
