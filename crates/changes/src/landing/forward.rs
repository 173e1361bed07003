//! A landing from its journal to its commit.

use super::journal::{Direction, FolderMode, Journal, Lock, Phase, Step};
use super::site::{Side, Site};
use super::staging::Builder;
use super::{Stage, Watcher, rollback, tell};
use crate::error::{Doing, Error};
use crate::node::{Deltas, Node, PERMISSIONS, Stamp, ancestors, hex, is_folder, is_leaf};
use crate::tree::{self, Locked, Tree};
use pinion_gate::ProjectPath;
use rustix::fs::{self, Mode};
use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;

/// Where the new side of each step comes from.
pub(crate) trait Source {
    fn open(&self, path: &ProjectPath, node: &Node) -> Result<File, Error>;

    /// The owner, whole mode and time to restore.
    fn stamp(&self, path: &ProjectPath) -> Option<Stamp>;
}

impl Step {
    pub fn list(project: &Tree, deltas: &Deltas) -> Result<Vec<Self>, Error> {
        let stays = |folder: &ProjectPath| deltas.get(folder).is_none_or(|it| it.keeps_folder());
        let step = |(path, delta): (&ProjectPath, &crate::node::Delta)| {
            let was = match delta.old {
                Some(_) => project.stat(path)?.as_ref().map(Stamp::of),
                None => None,
            };
            let anchor = ancestors(path).find(stays).unwrap_or_default();
            Ok(Self { path: path.clone(), anchor, delta: delta.clone(), was })
        };
        deltas.iter().map(step).collect()
    }
}

/// Does all of `steps` or none, and marks the job as applied or not in the same stroke.
pub(crate) fn land(
    lock: &Lock,
    direction: Direction,
    job_dir: &Path,
    steps: Vec<Step>,
    source: &dyn Source,
    watcher: Watcher,
) -> Result<(), Error> {
    let mut random = [0; 8];
    rustix::rand::getrandom(&mut random[..], rustix::rand::GetRandomFlags::empty())
        .doing_at("name a folder in", &lock.root)?;
    let journal = Journal {
        direction,
        job_dir: std::path::absolute(job_dir).doing_at("find", job_dir)?.into(),
        holding: format!(".pinion-{}", hex(&random)),
        modes: folder_modes(&Tree::open(&lock.root, Locked::Leave)?, &steps, source)?,
        steps,
    };
    let site = Site::open(&lock.root, &journal)?;
    let unfinished = |error| Error::Unfinished(Box::new(error));
    match advance(lock, &site, source, watcher) {
        Ok(()) => rollback::tidy(lock, &site, Phase::New, watcher).map_err(unfinished),
        // The journal on disk decides, exactly as it would after a crash.
        Err(error) => match lock.settle(watcher) {
            Ok(Some(recovery)) if recovery.finished => Ok(()),
            Ok(Some(recovery)) if !recovery.kept.is_empty() => Err(Error::Kept(recovery)),
            Ok(_) => Err(error),
            Err(later) => Err(unfinished(later)),
        },
    }
}

fn advance(lock: &Lock, site: &Site, source: &dyn Source, watcher: Watcher) -> Result<(), Error> {
    tell(watcher, Stage::Journalling, 0, 1)?;
    lock.begin(site.journal)?;
    open_folders(site, watcher)?;
    build(site, source, watcher)?;
    site.sync()?;
    tell(watcher, Stage::Journalling, 0, 1)?;
    lock.enter(Phase::Moving)?;
    swap(site, watcher)?;
    restore_folder_times(site, source)?;
    site.sync()?;
    check_what_left(site, watcher)?;
    tell(watcher, Stage::Committing, 0, 1)?;
    lock.enter(Phase::New)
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
fn open_folders(site: &Site, watcher: Watcher) -> Result<(), Error> {
    let modes = &site.journal.modes;
    for (done, FolderMode { path, before, .. }) in modes.iter().enumerate() {
        let Some(before) = before else { continue };
        tell(watcher, Stage::Journalling, done, modes.len())?;
        let folder = site.project.folder(path)?.ok_or_else(|| Error::ProjectMoved(path.clone()))?;
        tree::set_mode(folder.as_fd(), before | 0o700).doing("change the mode of", path)?;
    }
    Ok(())
}

fn build(site: &Site, source: &dyn Source, watcher: Watcher) -> Result<(), Error> {
    let total = site.journal.steps.len();
    for holding in site.holdings() {
        tell(watcher, Stage::Copying, 0, total)?;
        let anchor = holding.parent().unwrap_or_default();
        let folder =
            site.held.folder(&anchor)?.ok_or_else(|| Error::ProjectMoved(anchor.clone()))?;
        fs::mkdirat(&folder, holding.name(), Mode::RWXU).doing("write in", &anchor)?;
    }
    let builder = Builder { site, source, is_root: rustix::process::geteuid().is_root() };
    for (number, step) in site.moves() {
        if let Some(node) = &step.delta.new {
            tell(watcher, Stage::Copying, number, total)?;
            builder.build(step, node, &site.slot(number, step, Side::New)?)?;
        }
    }
    Ok(())
}

fn swap(site: &Site, watcher: Watcher) -> Result<(), Error> {
    let total = site.journal.steps.len();
    let mut shift = |number, step: &Step, side, done| {
        tell(watcher, Stage::Moving, done, total)?;
        let slot = site.slot(number, step, side)?;
        let moved = match side {
            Side::Old => site.take(step, &slot)?,
            Side::New => site.put(step, &slot, &step.path)?,
        };
        if moved { Ok(()) } else { Err(Error::ProjectMoved(step.path.clone())) }
    };
    // A file that is replaced leaves only at the last moment.
    let replaced = |step: &Step| is_leaf(&step.delta.old) && step.delta.new.is_some();
    for (number, step) in site.moves().rev() {
        if step.delta.old.is_some() && !replaced(step) {
            shift(number, step, Side::Old, 0)?;
        }
    }
    for (number, step) in site.moves().filter(|(_, step)| step.delta.new.is_some()) {
        if replaced(step) {
            shift(number, step, Side::Old, number)?;
        }
        shift(number, step, Side::New, number)?;
    }
    Ok(())
}

fn restore_folder_times(site: &Site, source: &dyn Source) -> Result<(), Error> {
    for (_, Step { path, .. }) in site.moves().filter(|(_, step)| is_folder(&step.delta.new)) {
        if let Some(stamp) = source.stamp(path)
            && let Some(folder) = site.project.folder(path)?
        {
            fs::utimensat(&folder, ".", &stamp.times(), fs::AtFlags::empty())
                .doing("date", path)?;
        }
    }
    Ok(())
}

/// Nobody finds a file in its slot, so an edit that is not seen here did not happen before.
fn check_what_left(site: &Site, watcher: Watcher) -> Result<(), Error> {
    for (number, step) in site.moves().filter(|(_, step)| step.delta.old.is_some()) {
        tell(watcher, Stage::Checking, number, site.journal.steps.len())?;
        let slot = site.slot(number, step, Side::Old)?;
        let found = site.held.node(&slot)?;
        let as_shown = match (&found, &step.delta.old) {
            (Some(Node::Folder { mode }), Some(Node::Folder { mode: shown })) => {
                mode | 0o700 == (shown | 0o700) & PERMISSIONS
                    && site.held.children(&slot)?.is_empty()
            }
            (found, shown) => found == shown,
        };
        if !as_shown {
            return Err(Error::ProjectMoved(step.path.clone()));
        }
    }
    Ok(())
}
