//! Ending a landing, whether it committed or not. All of this can be cut short and run again.

use super::build::SET_GROUP;
use super::journal::{self, Direction, Lock, Phase};
use super::refs;
use super::staging::{Side, Staging};
use crate::error::Error;
use crate::node::{Node, ancestors, is_folder};
use crate::progress::{Stage, Watcher, tell};
use crate::step::Step;
use pinion_error::Context;
use pinion_gate::ProjectPath;
use rustix::fs::{self, AtFlags};
use rustix::io::Errno;
use std::fmt;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

/// What became of an apply or undo that was cut short.
#[derive(Debug)]
pub struct Recovery {
    pub job_dir: PathBuf,
    /// `apply` or `undo`.
    pub command: &'static str,
    /// Whether it had got far enough to be finished, rather than rolled back.
    pub finished: bool,
    /// Old files whose place the person had taken meanwhile, under the names they have now.
    pub kept: Vec<ProjectPath>,
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = if self.finished { "finished" } else { "rolled back" };
        write!(f, "an interrupted {} was {end}", self.command)?;
        self.kept.iter().try_for_each(|path| {
            write!(f, "\n{path} holds an earlier file, whose place was taken meanwhile")
        })
    }
}

impl From<Recovery> for Error {
    fn from(recovery: Recovery) -> Self {
        let help = "keep the one that you want, and run the command again";
        Self::Other(pinion_error::Error::new(recovery.to_string()).with_help(help))
    }
}

/// Makes the project wholly old or wholly new, if a landing was cut short, and waits for one that
/// is under way. Otherwise it costs one system call.
pub fn recover(state_dir: &Path, root: &Path) -> Result<Option<Recovery>, Error> {
    recover_watched(state_dir, root, &mut |_| Ok(()))
}

pub fn recover_watched(
    state_dir: &Path,
    root: &Path,
    watcher: Watcher,
) -> Result<Option<Recovery>, Error> {
    match fs::access(journal::file_for(state_dir, root), fs::Access::EXISTS) {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        _ => Lock::wait(state_dir, root)?.settle(watcher),
    }
}

impl Lock {
    /// Takes the lock, with no landing left half done.
    pub fn take(state_dir: &Path, root: &Path) -> Result<Self, Error> {
        let lock = Self::wait(state_dir, root)?;
        match lock.settle(&mut |_| Ok(()))? {
            Some(recovery) if !recovery.kept.is_empty() => Err(recovery.into()),
            _ => Ok(lock),
        }
    }

    pub(super) fn settle(&self, watcher: Watcher) -> Result<Option<Recovery>, Error> {
        let Some((phase, journal)) = self.pending()? else { return Ok(None) };
        let staging = Staging::open(&self.root, &journal)?;
        let mut kept = Vec::new();
        if phase == Phase::Moving {
            withdraw_new(&staging, watcher)?;
            kept = return_old(&staging, watcher)?;
            staging.sync()?;
            tell(watcher, Stage::RollingBack, 0, 1)?;
            self.enter(Phase::Old)?;
        }
        tidy(self, &staging, phase, watcher)?;
        let command = if journal.direction == Direction::Apply { "apply" } else { "undo" };
        let job_dir = journal.job_dir.into();
        Ok(Some(Recovery { job_dir, command, finished: phase == Phase::New, kept }))
    }
}

/// Takes back what was put in place, unless the person has since made it their own.
fn withdraw_new(staging: &Staging, watcher: Watcher) -> Result<(), Error> {
    let total = staging.journal.steps.len();
    for (number, step) in staging.moves().rev().filter(|(_, step)| step.delta.new.is_some()) {
        let slot = staging.slot(number, step, Side::New)?;
        if staging.slots.stat(&slot)?.is_some() {
            continue;
        }
        tell(watcher, Stage::RollingBack, total - number, total)?;
        let project = &staging.project;
        let ours = match &step.delta.new {
            Some(Node::Carried { other }) => project.stat(other)?.is_none(),
            Some(Node::Folder { .. }) => {
                project.folder(&step.path)?.is_some() && project.children(&step.path)?.is_empty()
            }
            new => project.node(&step.path)? == *new,
        };
        if ours {
            staging.take(step, &slot)?;
        }
    }
    Ok(())
}

fn return_old(staging: &Staging, watcher: Watcher) -> Result<Vec<ProjectPath>, Error> {
    let mut kept = Vec::new();
    for (number, step) in staging.moves().filter(|(_, step)| step.delta.old.is_some()) {
        let slot = staging.slot(number, step, Side::Old)?;
        let found = staging.slots.unhashed(&slot)?;
        if found.is_none() {
            continue;
        }
        tell(watcher, Stage::RollingBack, number, staging.journal.steps.len())?;
        let is_empty_folder =
            || Ok::<_, Error>(is_folder(&found) && staging.slots.children(&slot)?.is_empty());
        if !staging.put(step, &slot, &step.path)? && !is_empty_folder()? {
            kept.push(put_aside(staging, number, step, &slot)?);
        }
    }
    Ok(kept)
}

/// Puts an old file as near to its taken place as it can get.
fn put_aside(
    staging: &Staging,
    number: usize,
    step: &Step,
    slot: &ProjectPath,
) -> Result<ProjectPath, Error> {
    let name = step.path.name();
    let suffix = format!("{}-{number}", staging.journal.holding);
    let name = [&name[..name.len().min(200)], suffix.as_bytes()].concat();
    for aside in ancestors(&step.path).filter_map(|folder| folder.join(&name)) {
        if staging.put(step, slot, &aside)? {
            return Ok(aside);
        }
    }
    Ok(Err(Errno::EXIST).context(format_args!("restore {}", step.path))?)
}

/// Removes the holding folders, gives folders their last modes, and ends the journal.
pub(super) fn tidy(
    lock: &Lock,
    staging: &Staging,
    phase: Phase,
    watcher: Watcher,
) -> Result<(), Error> {
    refs::end(staging.journal, phase, watcher)?;
    for holding in staging.holdings() {
        staging.slots.forget();
        let slots = staging.slots.children(&holding)?;
        for (done, path) in slots.iter().chain([&holding]).enumerate() {
            tell(watcher, Stage::Tidying, done, slots.len())?;
            if staging.slots.stat(path)?.is_some()
                && let Some(folder) = staging.slots.parent(path)?
            {
                match fs::unlinkat(&folder, path.name(), AtFlags::empty()) {
                    Err(Errno::ISDIR) => fs::unlinkat(&folder, path.name(), AtFlags::REMOVEDIR),
                    done => done,
                }
                .context(format_args!("remove {path}"))?;
            }
        }
    }
    staging.project.forget();
    for entry in staging.journal.modes.iter().rev() {
        let (path, mode) =
            (&entry.path, if phase == Phase::New { entry.after } else { entry.before });
        if let Some(mode) = mode
            && let Some(folder) = staging.project.folder(path)?
        {
            tell(watcher, Stage::Tidying, 0, 1)?;
            let now = fs::fstat(&folder).context(format_args!("read {path}"))?.st_mode & 0o7777;
            let mode = mode | (now & SET_GROUP);
            if mode != now {
                pinion_fs::set_mode(folder.as_fd(), mode)
                    .context(format_args!("change the mode of {path}"))?;
            }
        }
    }
    staging.sync()?;
    if phase == Phase::New {
        tell(watcher, Stage::Tidying, 0, 1)?;
        match staging.journal.direction {
            Direction::Apply => staging.journal.record().mark_applied()?,
            Direction::Undo => staging.journal.record().mark_undone()?,
        }
    }
    tell(watcher, Stage::Tidying, 1, 1)?;
    Ok(lock.end(staging.journal)?)
}
