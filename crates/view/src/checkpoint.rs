//! Records how each call changed the job's files and git state, and goes back to any such state.
//!
//! A checkpoint lists only the paths that changed. Inotify on the job's own layer says where to
//! look, so its cost does not grow with what the job changed before.

mod bases;
mod compare;
mod content;
mod history;
mod restore;
mod revise;
mod rewind;
mod scan;
mod state;
mod sync;
mod taking;
mod thin;

pub use compare::Versions;
pub use content::FileVersion;
pub use revise::Restored;
pub use sync::Rename;
pub use taking::{Checkpoints, PriorUse};
