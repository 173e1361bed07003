//! Git's files, read and written without running a git that a repository could configure.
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
mod lfs;
mod objects;
mod quarantine;
mod refs;
mod repo;
mod sign;
mod snapshot;
mod step;
mod storage;
mod text;
mod update;
mod wildmatch;

pub use folder::Folders;
pub use home::{HOME_FILES, HOME_HEADER, home_files};
pub use id::ObjectId;
pub use index::Version;
pub use lfs::LfsPointer;
pub use objects::{Change, Commit, Edit, Objects, Shown, keep_objects};
pub use quarantine::{Git, Merged, Quarantine, borrowed_objects};
pub use refs::Position;
pub use repo::Repo;
pub use sign::{Signer, committer, dated};
pub use snapshot::{Content, Part, Snapshot, Wanted, stamp};
pub use step::{Step, Taken};
pub use storage::{Conversion, Storage};
pub use text::{MAX_TEXT_BYTES, read};
pub use update::{Move, check_new_branch};
