//! The layers that hold a project's files.

use super::delta::Delta;
use super::family::Family;
use super::layer::Layer;
use super::progress::Progress;
use crate::codec::Reader;
use crate::error::Step;
use crate::mirror::{copy_attributes, copy_leaf, make_opaque, whiteout};
use crate::record::{Entries, Stamp, flag, lineage};
use crate::survey::has_gained_secret;
use pinion_error::{Context, Error};
use pinion_fs::{FOLDER, status};
use pinion_gate::ProjectPath;
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{AtFlags, Mode, linkat, mkdirat, openat, unlinkat};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const KIND: &str = "files";
/// Each layer slows down the lookups that pass it.
const MAX_DEPTH: usize = 5;
const FILES_A_THREAD: usize = 200;
const MAX_THREADS: usize = 8;
/// Threads that write in one folder wait for each other, so each takes a run of files.
const RUN: usize = 64;

/// What a base is made from.
pub struct Source<'a> {
    pub root: &'a Path,
    pub handle: BorrowedFd<'a>,
    /// Whether the layers will be mounted, and need whiteouts and opaque folders.
    pub overlay: bool,
    /// Whether files are linked rather than copied, where the disk allows.
    pub linked: bool,
}

/// The layers, topmost first, that hold the frozen `entries`, and whether the topmost is new.
/// Entries that changed while they were copied are corrected.
pub fn provide(
    family: &Family,
    source: &Source,
    entries: &mut Entries,
) -> Result<(Vec<Layer>, bool), Error> {
    let latest = family.latest(KIND);
    let latest = if latest.iter().all(Layer::is_sound) { &latest[..] } else { &[] };
    let bottom = latest.rchunks(1).next().filter(|_| latest.len() > 1);
    let whole = Delta::whole(entries);
    let on = |below: &[Layer]| {
        let delta = Delta::between(below, &below.first()?.read().ok()?.table, entries)?;
        let fits = below.len() < MAX_DEPTH && delta.len() <= whole.len() / 2;
        (delta.len() == 0 || fits).then(|| (below.to_vec(), delta))
    };
    let (mut layers, delta) = on(latest).or_else(|| on(bottom?)).unwrap_or((Vec::new(), whole));
    delta.see_through.iter().for_each(|&at| entries[at].1.flags |= flag::SEE_THROUGH);
    if delta.len() == 0 && !layers.is_empty() {
        return Ok((layers, false));
    }
    let layer = family.new_layer(KIND)?;
    layer.make(|| {
        let bytes = fill(&layer.tree(), source, &delta, layers.is_empty(), entries)
            .context(Step("make a base from", source.root))?;
        layer.write_table(&bytes.to_le_bytes(), entries)
    })?;
    layers.insert(0, layer);
    family.set_latest(KIND, &layers)?;
    Ok((layers, true))
}

/// The size of a layer's files.
pub fn bytes(layer: &Layer) -> u64 {
    layer.read().ok().and_then(|contents| Reader(&contents.details).number()).unwrap_or(0)
}

fn fill(
    tree: &Path,
    source: &Source,
    delta: &Delta,
    is_bottom: bool,
    entries: &mut Entries,
) -> io::Result<u64> {
    let to = File::open(tree)?;
    let (folders, files): (Vec<_>, Vec<_>) =
        delta.copied.iter().partition(|&&at| entries[at].1.stamp.is_folder());
    let mut folders: BTreeSet<usize> = folders.into_iter().collect();
    if !is_bottom {
        let changed = delta.copied.iter().map(|&at| &entries[at].0).chain(&delta.removed);
        let above = changed.flat_map(|path| lineage(path).skip(1));
        folders
            .extend(above.filter_map(|path| entries.binary_search_by(|it| it.0.cmp(&path)).ok()));
    }
    for &at in &folders {
        mkdirat(&to, entries[at].0.as_path(), Mode::RWXU)?;
    }
    let unlinked = link_files(source, to.as_fd(), &files, entries)?;
    let outcomes = copy_files(source, to.as_fd(), &unlinked, entries)?;
    let left_out = outcomes.iter().filter(|(_, size)| size.is_none()).map(|it| &entries[it.0].0);
    for path in delta.removed.iter().chain(left_out).filter(|_| source.overlay) {
        whiteout(to.as_fd(), path.as_path())?;
    }
    // Deepest first, since a folder's own mode may forbid work below it.
    for &at in folders.iter().rev() {
        let (path, record) = &entries[at];
        let folder = openat(&to, path.as_path(), FOLDER, Mode::empty())?;
        // A folder that the layers below have too is opaque in one of them.
        let is_new = is_bottom || delta.added.binary_search(&at).is_ok();
        if source.overlay && is_new && !record.has(flag::SEE_THROUGH) {
            make_opaque(&folder)?;
        }
        if let Some(stat) = status(source.handle, path.as_path())?.filter(pinion_fs::is_folder) {
            copy_attributes(&folder, &stat)?;
        }
    }
    let bytes = files.iter().map(|&at| entries[at].1.stamp.size).sum();
    for (at, size) in outcomes.into_iter().rev() {
        match size {
            Some(size) => {
                let record = &mut entries[at].1;
                (record.stamp.size, record.flags) = (size, record.flags | flag::UNSURE);
            }
            None => drop(entries.remove(at)),
        }
    }
    Ok(bytes)
}

/// Gives the files that are left to be copied.
fn link_files(
    source: &Source,
    to: BorrowedFd,
    files: &[usize],
    entries: &mut Entries,
) -> io::Result<Vec<usize>> {
    let mut left = Vec::new();
    for &at in files {
        let (path, record) = &mut entries[at];
        let path = path.as_path();
        if !source.linked || linkat(source.handle, path, to, path, AtFlags::empty()).is_err() {
            left.push(at);
        } else if let Some(stat) = status(to, path)? {
            // A new link is a change of status.
            record.stamp = Stamp::of(&stat);
        }
    }
    Ok(left)
}

/// Gives the files that changed meanwhile, in order, each with its copy's size if it has a copy.
fn copy_files(
    source: &Source,
    to: BorrowedFd,
    files: &[usize],
    entries: &Entries,
) -> io::Result<Vec<(usize, Option<u64>)>> {
    let next = AtomicUsize::new(0);
    let work = |mut progress: Option<Progress>| {
        let mut changed = Vec::new();
        loop {
            let start = next.fetch_add(RUN, Relaxed);
            let Some(rest) = files.get(start..) else { return Ok(changed) };
            progress.iter_mut().for_each(|progress| progress.show(start));
            for &at in rest.iter().take(RUN) {
                let (path, record) = &entries[at];
                let copy = copy_file(source, to, path, record.has(flag::MAY_HOLD_SECRET))?;
                let now = status(source.handle, path.as_path())?.as_ref().map(Stamp::of);
                if copy.is_none() || now != Some(record.stamp) {
                    changed.push((at, copy));
                }
            }
        }
    };
    let wanted = (files.len() / FILES_A_THREAD).min(MAX_THREADS);
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = if wanted > 1 { wanted.min(cores()) } else { 1 };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, || work(None)).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut changed: io::Result<_> = work(Some(Progress::new(files.len())));
        for thread in others {
            let more: io::Result<_> =
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            changed = changed.and_then(|some| Ok([some, more?].concat()));
        }
        changed.map(|mut changed| {
            changed.sort_unstable();
            changed
        })
    })
}

/// Gives the copy's size, if there is a copy.
fn copy_file(
    source: &Source,
    to: BorrowedFd,
    path: &ProjectPath,
    may_hold_secret: bool,
) -> io::Result<Option<u64>> {
    let Some(stat) = status(source.handle, path.as_path())? else { return Ok(None) };
    let copy = copy_leaf((source.handle, path.as_path()), &stat, to, path.as_bytes())?;
    // A credential may have been saved in it since the survey.
    if copy.is_some() && may_hold_secret && has_gained_secret(path, to, path.as_path()) {
        unlinkat(to, path.as_path(), AtFlags::empty())?;
        return Ok(None);
    }
    Ok(copy.map(|copy| Stamp::of(&copy).size))
}
