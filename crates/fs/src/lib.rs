//! The one walk, link resolver, program search, durable write and digest. It knows no plan and no job.
//!
//! Internal to Pinion: the interface may change in any release.

mod digest;
mod entry;
mod links;
mod programs;
mod replace;
mod tree;
mod walk;

pub use digest::{hex, random_hex, sha256};
pub use entry::{
    FOLDER, Name, TO_READ, TO_WRITE, by_handle, is_folder, is_gone, names, open_file, read_start,
    status, unlock,
};
pub use links::{Resolved, passes_through, real_path, resolve};
pub use programs::SearchPath;
pub use replace::{Durability, MAX_SYNCED_SINGLY, replace, sync_each, sync_folder};
pub use tree::{Handle, Tree, Unreadable, reopen, set_mode};
pub use walk::{
    Visitor, disk_use, remove_tree, remove_tree_while, walk, walk_paths, walk_read_only,
};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing in Pinion panics, so a poisoned lock still guards sound data.
pub fn locked<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
