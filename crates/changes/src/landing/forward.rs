//! A landing from its journal to its commit.

use super::build::{Builder, Source};
use super::journal::{Direction, FolderMode, Journal, Lock, Phase};
use super::staging::{Side, Staging};
use super::{refs, rollback};
use crate::error::Error;
use crate::node::{Node, PERMISSIONS, ancestors, is_folder, is_leaf};
use crate::progress::{Stage, Watcher, tell};
use crate::step::Step;
use crate::tree::Tree;
use pinion_error::Context;
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use rustix::fs::{self, Mode};
use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::path::Path;

/// Does all of `steps` or none, and marks the job as applied or not in the same stroke.
pub(crate) fn land(
    lock: &Lock,
    direction: Direction,
    job_dir: &Path,
    steps: Vec<Step>,
    source: &dyn Source,
    watcher: Watcher,
) -> Result<(), Error> {
    let journal = Journal {
        direction,
        job_dir: std::path::absolute(job_dir)
            .context(format_args!("find {}", job_dir.display()))?
            .into(),
        holding: format!(".pinion-{}", pinion_fs::random_hex(8).context("name a folder")?),
        modes: folder_modes(&Tree::open(&lock.root, Unreadable::Leave)?, &steps, source)?,
        refs: source.refs()?,
        steps,
    };
    let staging = Staging::open(&lock.root, &journal)?;
    let unfinished = |error: Error| Error::Unfinished(error.into());
    match advance(lock, &staging, source, watcher) {
        Ok(()) => rollback::tidy(lock, &staging, Phase::New, watcher).map_err(unfinished),
        // The journal on disk decides, exactly as it would after a crash.
        Err(error) => match lock.settle(watcher) {
            Ok(Some(recovery)) if recovery.finished => Ok(()),
            Ok(Some(recovery)) if !recovery.kept.is_empty() => Err(recovery.into()),
            Ok(_) => Err(error),
            Err(later) => Err(unfinished(later)),
        },
    }
}

fn advance(
    lock: &Lock,
    staging: &Staging,
    source: &dyn Source,
    watcher: Watcher,
) -> Result<(), Error> {
    tell(watcher, Stage::Journalling, 0, 1)?;
    lock.begin(staging.journal)?;
    open_folders(staging, watcher)?;
    build(staging, source, watcher)?;
    staging.sync()?;
    refs::prepare(staging.journal, watcher)?;
    tell(watcher, Stage::Journalling, 0, 1)?;
    lock.enter(Phase::Moving)?;
    swap(staging, watcher)?;
    restore_folder_times(staging, source)?;
    staging.sync()?;
    check_what_left(staging, watcher)?;
    tell(watcher, Stage::Committing, 0, 1)?;
    Ok(lock.enter(Phase::New)?)
}

/// Finds the folders whose mode changes, or whose owner needs more than it allows.
fn folder_modes(
    project: &Tree,
    steps: &[Step],
    source: &dyn Source,
) -> Result<Vec<FolderMode>, Error> {
    let mut needs: BTreeMap<ProjectPath, u32> = BTreeMap::new();
    let mut modes = BTreeMap::new();
    for step in steps {
        let Step { path, anchor, delta, was } = step;
        if !delta.keeps_folder() {
            needs.insert(anchor.clone(), 0o700);
        }
        for above in ancestors(anchor).chain([anchor.clone()]) {
            needs.entry(above).or_insert(0o100);
        }
        let before = was.filter(|_| is_folder(&delta.old)).map(|stamp| stamp.mode);
        let after = match delta.new {
            Some(Node::Folder { mode }) => Some(source.stamp(path).map_or(mode, |it| it.mode)),
            _ => None,
        };
        if delta.keeps_folder() || before.or(after).is_some_and(|mode| mode & 0o700 != 0o700) {
            modes.insert(path.clone(), (before, after));
        }
    }
    let user = rustix::process::geteuid().as_raw();
    for (path, bits) in needs {
        if let Some(stat) = project.stat(&path)?
            && project.folder(&path)?.is_some()
            && stat.st_uid == user
            && stat.st_mode & bits != bits
        {
            let mode = Some(stat.st_mode & 0o7777);
            modes.entry(path).or_insert((mode, mode));
        }
    }
    Ok(modes
        .into_iter()
        .map(|(path, (before, after))| FolderMode { path, before, after })
        .collect())
}

/// This also finds out, while it is still time, whether a folder's mode is ours to change.
fn open_folders(staging: &Staging, watcher: Watcher) -> Result<(), Error> {
    let modes = &staging.journal.modes;
    for (done, FolderMode { path, before, .. }) in modes.iter().enumerate() {
        let Some(before) = before else { continue };
        tell(watcher, Stage::Journalling, done, modes.len())?;
        let folder =
            staging.project.folder(path)?.ok_or_else(|| Error::ProjectMoved(path.clone()))?;
        pinion_fs::set_mode(folder.as_fd(), before | 0o700)
            .context(format_args!("change the mode of {path}"))?;
    }
    Ok(())
}

fn build(staging: &Staging, source: &dyn Source, watcher: Watcher) -> Result<(), Error> {
    let total = staging.journal.steps.len();
    for holding in staging.holdings() {
        tell(watcher, Stage::Copying, 0, total)?;
        let anchor = holding.parent().unwrap_or_default();
        let folder =
            staging.slots.folder(&anchor)?.ok_or_else(|| Error::ProjectMoved(anchor.clone()))?;
        fs::mkdirat(&folder, holding.name(), Mode::RWXU)
            .context(format_args!("write in {anchor}"))?;
    }
    let builder = Builder { staging, source, is_root: rustix::process::geteuid().is_root() };
    for (number, step) in staging.moves() {
        if let Some(node) = &step.delta.new {
            tell(watcher, Stage::Copying, number, total)?;
            builder.build(step, node, &staging.slot(number, step, Side::New)?)?;
        }
    }
    Ok(())
}

fn swap(staging: &Staging, watcher: Watcher) -> Result<(), Error> {
    let total = staging.journal.steps.len();
    let mut shift = |number, step: &Step, side, done| {
        tell(watcher, Stage::Moving, done, total)?;
        let slot = staging.slot(number, step, side)?;
        let moved = match side {
            Side::Old => staging.take(step, &slot)?,
            Side::New => staging.put(step, &slot, &step.path)?,
        };
        if moved { Ok(()) } else { Err(Error::ProjectMoved(step.path.clone())) }
    };
    // A file that is replaced leaves only at the last moment.
    let replaced = |step: &Step| is_leaf(&step.delta.old) && step.delta.new.is_some();
    for (number, step) in staging.moves().rev() {
        if step.delta.old.is_some() && !replaced(step) {
            shift(number, step, Side::Old, 0)?;
        }
    }
    for (number, step) in staging.moves().filter(|(_, step)| step.delta.new.is_some()) {
        if replaced(step) {
            shift(number, step, Side::Old, number)?;
        }
        shift(number, step, Side::New, number)?;
    }
    Ok(())
}

fn restore_folder_times(staging: &Staging, source: &dyn Source) -> Result<(), Error> {
    for (_, Step { path, .. }) in staging.moves().filter(|(_, step)| is_folder(&step.delta.new)) {
        if let Some(stamp) = source.stamp(path)
            && let Some(folder) = staging.project.folder(path)?
        {
            fs::utimensat(&folder, ".", &stamp.times(), fs::AtFlags::empty())
                .context(format_args!("date {path}"))?;
        }
    }
    Ok(())
}

/// Nobody finds a file in its slot, so an edit that is not seen here did not happen before.
fn check_what_left(staging: &Staging, watcher: Watcher) -> Result<(), Error> {
    for (number, step) in staging.moves().filter(|(_, step)| step.delta.old.is_some()) {
        tell(watcher, Stage::Checking, number, staging.journal.steps.len())?;
        let slot = staging.slot(number, step, Side::Old)?;
        let found = staging.slots.node(&slot)?;
        let as_shown = match (&found, &step.delta.old) {
            (Some(Node::Folder { mode }), Some(Node::Folder { mode: shown })) => {
                mode | 0o700 == (shown | 0o700) & PERMISSIONS
                    && staging.slots.children(&slot)?.is_empty()
            }
            (found, Some(Node::Carried { .. })) => found.is_none(),
            (found, shown) => found == shown,
        };
        if !as_shown {
            return Err(Error::ProjectMoved(step.path.clone()));
        }
    }
    Ok(())
}
