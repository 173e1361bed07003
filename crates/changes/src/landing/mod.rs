//! Changing the project, all or nothing. `apply` and `undo` both come through here.
//!
//! 1. The journal lists every step.
//! 2. What is new is built in holding folders inside the project, on the file system where it
//!    will stand. Only this needs space.
//! 3. What is old is renamed into the holding folders, and what is new is renamed out of them.
//!    No rename replaces anything, so whatever the person wrote meanwhile still exists.
//! 4. What was moved away is compared with what was shown. Then one byte of the journal commits.
//! 5. The holding folders go, and last the journal.
//!
//! Before the commit, the same renames in reverse bring back the very same files.

mod forward;
mod journal;
mod rollback;
mod site;
mod staging;

pub(crate) use forward::{Source, land};
pub(crate) use journal::{Direction, Lock, Step};
pub use rollback::{Recovery, recover, recover_watched};

/// What a landing is about to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Keeping the project's old files, for `undo`.
    Saving,
    Journalling,
    Copying,
    Moving,
    Checking,
    Committing,
    RollingBack,
    Tidying,
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub stage: Stage,
    pub done: usize,
    pub total: usize,
}

/// Told before each step that writes. An error from it counts as that step's own.
pub type Watcher<'a> = &'a mut dyn FnMut(Progress) -> std::io::Result<()>;

pub(crate) fn tell(
    watcher: Watcher,
    stage: Stage,
    done: usize,
    total: usize,
) -> Result<(), crate::Error> {
    use crate::error::Doing;
    watcher(Progress { stage, done, total }).doing_at("change", "the project".as_ref())
}
