//! Ending a landing, whether it committed or not. All of this can be cut short and run again.

use super::journal::{self, Direction, Lock, Phase, Step};
use super::site::{Side, Site};
use super::staging::SET_GROUP;
use super::{Stage, Watcher, tell};
use crate::error::{Doing, Error};
use crate::node::{ancestors, is_folder};
use crate::record::{self, Record};
use crate::tree;
use pinion_gate::ProjectPath;
use rustix::fs::{self, AtFlags};
use rustix::io::Errno;
use std::fmt;
use std::io::ErrorKind;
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
            Some(recovery) if !recovery.kept.is_empty() => Err(Error::Kept(recovery)),
            _ => Ok(lock),
        }
    }

    pub(super) fn settle(&self, watcher: Watcher) -> Result<Option<Recovery>, Error> {
        let Some((phase, journal)) = self.pending()? else { return Ok(None) };
        let site = Site::open(&self.root, &journal)?;
        let mut kept = Vec::new();
        if phase == Phase::Moving {
            withdraw_new(&site, watcher)?;
            kept = return_old(&site, watcher)?;
            site.sync()?;
            tell(watcher, Stage::RollingBack, 0, 1)?;
            self.enter(Phase::Old)?;
        }
        tidy(self, &site, phase, watcher)?;
        let command = if journal.direction == Direction::Apply { "apply" } else { "undo" };
        let job_dir = journal.job_dir.into();
        Ok(Some(Recovery { job_dir, command, finished: phase == Phase::New, kept }))
    }
}

/// Takes back what was put in place, unless the person has since made it their own.
fn withdraw_new(site: &Site, watcher: Watcher) -> Result<(), Error> {
    let total = site.journal.steps.len();
    for (number, step) in site.moves().rev().filter(|(_, step)| step.delta.new.is_some()) {
        let slot = site.slot(number, step, Side::New)?;
        if site.held.stat(&slot)?.is_some() {
            continue;
        }
        tell(watcher, Stage::RollingBack, total - number, total)?;
        let found = site.project.node(&step.path)?;
        let ours = if is_folder(&step.delta.new) {
            is_folder(&found) && site.project.children(&step.path)?.is_empty()
        } else {
            found == step.delta.new
        };
        if ours {
            site.take(step, &slot)?;
        }
    }
    Ok(())
}

fn return_old(site: &Site, watcher: Watcher) -> Result<Vec<ProjectPath>, Error> {
    let mut kept = Vec::new();
    for (number, step) in site.moves().filter(|(_, step)| step.delta.old.is_some()) {
        let slot = site.slot(number, step, Side::Old)?;
        let found = site.held.glance(&slot)?;
        if found.is_none() {
            continue;
        }
        tell(watcher, Stage::RollingBack, number, site.journal.steps.len())?;
        let worthless =
            || Ok::<_, Error>(is_folder(&found) && site.held.children(&slot)?.is_empty());
        if !site.put(step, &slot, &step.path)? && !worthless()? {
            kept.push(put_aside(site, number, step, &slot)?);
        }
    }
    Ok(kept)
}

/// Puts an old file as near to its taken place as it can get.
fn put_aside(
    site: &Site,
    number: usize,
    step: &Step,
    slot: &ProjectPath,
) -> Result<ProjectPath, Error> {
    let name = step.path.name();
    let suffix = format!("{}-{number}", site.journal.holding);
    let name = [&name[..name.len().min(200)], suffix.as_bytes()].concat();
    for aside in ancestors(&step.path).filter_map(|folder| folder.join(&name)) {
        if site.put(step, slot, &aside)? {
            return Ok(aside);
        }
    }
    Err(Errno::EXIST).doing("restore", &step.path)
}

/// Removes the holding folders, gives folders their last modes, and ends the journal.
pub(super) fn tidy(lock: &Lock, site: &Site, phase: Phase, watcher: Watcher) -> Result<(), Error> {
    for holding in site.holdings() {
        site.held.forget();
        let slots = site.held.children(&holding)?;
        for (done, path) in slots.iter().chain([&holding]).enumerate() {
            tell(watcher, Stage::Tidying, done, slots.len())?;
            if site.held.stat(path)?.is_some()
                && let Some(folder) = site.held.parent(path)?
            {
                match fs::unlinkat(&folder, path.name(), AtFlags::empty()) {
                    Err(Errno::ISDIR) => fs::unlinkat(&folder, path.name(), AtFlags::REMOVEDIR),
                    done => done,
                }
                .doing("remove", path)?;
            }
        }
    }
    site.project.forget();
    for entry in site.journal.modes.iter().rev() {
        let (path, mode) =
            (&entry.path, if phase == Phase::New { entry.after } else { entry.before });
        if let Some(mode) = mode
            && let Some(folder) = site.project.folder(path)?
        {
            tell(watcher, Stage::Tidying, 0, 1)?;
            let now = fs::fstat(&folder).doing("read", path)?.st_mode & 0o7777;
            let mode = mode | (now & SET_GROUP);
            if mode != now {
                tree::set_mode(folder.as_fd(), mode).doing("change the mode of", path)?;
            }
        }
    }
    site.sync()?;
    if phase == Phase::New {
        tell(watcher, Stage::Tidying, 0, 1)?;
        mark_job(&Record::of(site.journal.job_dir.as_ref()), site.journal.direction)?;
    }
    tell(watcher, Stage::Tidying, 1, 1)?;
    lock.end()
}

fn mark_job(record: &Record, direction: Direction) -> Result<(), Error> {
    let (from, to) = match direction {
        Direction::Apply => (record.pending(), record.applied()),
        Direction::Undo => (record.applied(), record.pending()),
    };
    match std::fs::rename(from, &to) {
        // Done already, or the job has been discarded.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        done => done.and_then(|()| record::sync_parent(&to)).doing_at("write", &to),
    }
}
