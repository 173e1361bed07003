//! How far an apply or undo has come.

use pinion_error::{Context, Error};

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

pub(crate) fn tell(watcher: Watcher, stage: Stage, done: usize, total: usize) -> Result<(), Error> {
    watcher(Progress { stage, done, total }).context("change the project")
}
