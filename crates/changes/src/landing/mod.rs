//! Changing the project, all or nothing. `apply` and `undo` both come through here.
//!
//! 1. The journal lists every step.
//! 2. What is new is built in holding folders inside the project, on the file system where it
//!    will stand. Only this needs space.
//! 3. What is old is renamed into the holding folders, and what is new is renamed out of them.
//!    No rename replaces anything, so whatever the person wrote meanwhile still exists.
//! 4. What was moved away is compared with what was shown. Then one byte of the journal commits.
//! 5. Refs move, if any do. The holding folders go, and last the journal.
//!
//! Before the commit, the same renames in reverse bring back the very same files.

mod build;
mod forward;
mod journal;
mod refs;
mod rollback;
mod staging;

pub(crate) use build::Source;
pub(crate) use forward::land;
pub(crate) use journal::{Direction, Lock};
pub use rollback::{Recovery, recover, recover_watched};
