//! Git's files, read and written without running git, which a repository could configure.
//!
//! Internal to Pinion: the interface may change in any release.

mod attributes;
pub mod config;
mod cursor;
mod folder;
mod home;
mod id;
pub mod ignore;
pub mod index;
mod objects;
mod refs;
mod repo;
mod snapshot;
mod step;
mod storage;
mod text;
mod wildmatch;

pub use folder::Folders;
pub use home::{HOME_FILES, HOME_HEADER, home_files};
pub use id::ObjectId;
pub use objects::{Shown, keep_objects};
pub use refs::Position;
pub use repo::Repo;
pub use snapshot::{Content, Part, Snapshot, Wanted, stamp};
pub use step::{Step, Taken};
pub use storage::{Conversion, Storage};
pub use text::{MAX_TEXT_BYTES, read};
