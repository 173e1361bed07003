//! Brings the view and its base to the states that a checkpoint gives, through the view's mount, or
//! without one in its upper layer. Doing so twice does no harm, which lets the next process finish
//! what a killed one began.

use super::bases::{Bases, Resolved};
use super::content::{FileVersion, Source};
use super::state::{Checkpoint, Node, State, Transition, same_base};
use crate::error::Step;
use crate::mirror::{Mirror, clear, is_whiteout, new_file, whiteout};
use crate::notes::{Event, Kept, Update};
use crate::own::Found;
use crate::record::{Record, lineage, next_tick};
use crate::workspace::{FOLLOWED, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::{TO_READ, TO_WRITE, by_handle, is_folder, is_gone, names, status, unlock};
use pinion_gate::ProjectPath;
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, Mode, RenameFlags};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

/// One name, so that a second try clears what a killed one left.
const DRAFT: &[u8] = b".pinion-restore.new";

/// Gives the transitions that could not be made. Their paths keep their entry and their base.
pub fn restore<'a>(
    view: &Workspace,
    tops: &[BorrowedFd],
    update: &mut Update,
    checkpoint: &'a Checkpoint,
) -> Result<Vec<&'a Transition>, Error> {
    let notes = &*update.notes;
    let bases = |it: &Transition| Bases { view, notes, tree: it.tree };
    let targets = checkpoint.transitions.iter().filter_map(|it| {
        let top = match tops.get(it.tree) {
            Some(top) => by_handle(top).join("."),
            None if it.tree == 0 => view.content_root(),
            None => return None,
        };
        Some((it, top, bases(it).resolve(&it.path, &it.after)))
    });
    let targets: Vec<_> = targets.collect();
    let removals = targets.iter().rev().filter(|it| matches!(it.2, Resolved::Absent));
    let others = targets.iter().filter(|it| !matches!(it.2, Resolved::Absent));
    let (mut made, mut left) = (Vec::new(), Vec::new());
    for (transition, top, target) in removals.chain(others) {
        let (path, bases) = (&transition.path, bases(transition));
        let mirror = Mirror { from: &view.root, to: top.as_path() };
        let outcome = restore_base_content(bases, transition).and_then(|()| match tops {
            [] => place_in_upper(bases, mirror, transition, target),
            _ => place(mirror, path, target, bases.is_git(path)),
        });
        match outcome {
            Err(error) if is_full(&error) => {
                return Err(error).context(Step("restore", path.as_path()));
            }
            Err(_) => left.push(*transition),
            Ok(()) if bases.is_noted(path) => {
                let written = match (&transition.after.node, target) {
                    (Node::Base, Resolved::Absent) => None,
                    (Node::Base, _) => view.written_stamp(path).map(Record::plain),
                    // No entry of the view has this stamp, so the path counts as the job's.
                    _ => transition.after.base.record,
                };
                made.push((*transition, bases.version(path), written));
            }
            Ok(()) => {}
        }
    }
    next_tick();
    for (Transition { path, after, .. }, old, written) in made {
        if !same_base(&old, &after.base) {
            update.add(path, Event::Based(after.base));
        }
        update.add(path, Event::Restored(written));
        if after.overwrote {
            update.add(path, Event::Overwrote);
        }
    }
    Ok(left)
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

fn restore_base_content(bases: Bases, transition: &Transition) -> io::Result<()> {
    let Transition { path, after, .. } = transition;
    let Kept::Own(number) = after.base.kept else { return Ok(()) };
    let base = State { node: Node::Base, ..after.clone() };
    match bases.resolve(path, &base) {
        Resolved::Leaf(leaf) if !matches!(leaf.source, Source::Below(..)) => {
            let folder = bases.view.job_dir.join(FOLLOWED);
            std::fs::create_dir_all(&folder)?;
            place_leaf(File::open(folder)?.as_fd(), number.to_string().as_bytes(), &leaf, false)
        }
        _ => Ok(()),
    }
}

fn place(mirror: Mirror, path: &ProjectPath, target: &Resolved, is_git: bool) -> io::Result<()> {
    let act = |folder: BorrowedFd, name: &[u8]| match target {
        Resolved::Absent => clear(folder, name),
        Resolved::Folder { mode } => place_folder(folder, name, *mode),
        Resolved::Leaf(leaf) => place_leaf(folder, name, leaf, is_git),
    };
    match (mirror.in_parent(path, act), target) {
        // A folder stays while it holds what checkpoints leave out.
        (Err(error), Resolved::Absent)
            if is_gone(&error) || error.kind() == ErrorKind::DirectoryNotEmpty =>
        {
            Ok(())
        }
        // One side has removed a folder in which the other has a file.
        (Err(error), _) if error.kind() == ErrorKind::NotFound => {
            for above in lineage(path).skip(1).collect::<Vec<_>>().iter().rev() {
                if mirror.status(above)?.is_none() {
                    mirror.in_parent(above, |folder, name| place_folder(folder, name, 0o755))?;
                }
            }
            mirror.in_parent(path, act)
        }
        (outcome, _) => outcome,
    }
}

/// Where the job is to have the base's entry, the layer is left with none, since the base follows
/// the person only at such paths.
fn place_in_upper(
    bases: Bases,
    upper: Mirror,
    Transition { path, after, .. }: &Transition,
    target: &Resolved,
) -> io::Result<()> {
    let (is_base, found) = (after.node == Node::Base, bases.view.found(path)?);
    match (target, found) {
        (_, Found::Below) if is_base => return Ok(()),
        (Resolved::Absent, Found::Absent) if !is_base || upper.status(path)?.is_none() => {
            return Ok(());
        }
        _ => {}
    }
    for above in lineage(path).skip(1).collect::<Vec<_>>().iter().rev() {
        match upper.status(above)? {
            Some(stat) if is_folder(&stat) => {}
            Some(stat) if !is_whiteout(&stat) => return Err(ErrorKind::NotADirectory.into()),
            _ => {
                let base = bases.version(above).record.filter(|it| it.stamp.is_folder());
                folder_in_upper(bases, upper, above, base.map_or(0o755, |it| it.stamp.mode))?;
            }
        }
    }
    if let Resolved::Folder { mode } = target {
        return folder_in_upper(bases, upper, path, *mode);
    }
    // The undo of an apply takes only the base back, and counts on the job's copy of what landed.
    let may_have_landed = matches!(after.base.kept, Kept::Own(_)) && bases.view.has_kept_applies();
    upper.in_parent(path, |folder, name| {
        match (target, clear_whiteouts(folder, name)) {
            // A folder stays while it holds what checkpoints leave out.
            (Resolved::Absent, Err(error)) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                Ok(())
            }
            (_, Err(error)) => Err(error),
            (Resolved::Leaf(leaf), _) if !is_base || may_have_landed => {
                place_leaf(folder, name, leaf, false)
            }
            _ if is_base => clear(folder, name),
            _ => clear(folder, name).and_then(|()| whiteout(folder, name)),
        }
    })
}

/// A folder that replaces a whiteout or a file is empty at first, so it hides the base's entries.
fn folder_in_upper(bases: Bases, upper: Mirror, path: &ProjectPath, mode: u32) -> io::Result<()> {
    upper.in_parent(path, |folder, name| {
        clear_whiteouts(folder, DRAFT)?;
        clear(folder, DRAFT)?;
        if status(folder, name)?.is_some_and(|old| !is_folder(&old)) {
            fs::mkdirat(folder, DRAFT, Mode::RWXU)?;
            let draft = unlock(folder, DRAFT, TO_WRITE)?.0;
            for child in bases.children(path).into_iter().collect::<BTreeSet<_>>() {
                let base = bases.version(&child).record;
                if base.is_some_and(|it| !bases.is_left_out(&child, it.stamp.is_folder())) {
                    whiteout(draft.as_fd(), child.name())?;
                }
            }
            fs::renameat_with(folder, DRAFT, folder, name, RenameFlags::EXCHANGE)?;
            clear(folder, DRAFT)?;
        }
        place_folder(folder, name, mode)
    })
}

/// Empties `name` if it is a folder of whiteouts. Fails for one that holds anything else.
fn clear_whiteouts(folder: BorrowedFd, name: &[u8]) -> io::Result<()> {
    if !status(folder, name)?.is_some_and(|it| is_folder(&it)) {
        return Ok(());
    }
    let inside = unlock(folder, name, TO_WRITE)?.0;
    let entries = names(&inside)?;
    for entry in &entries {
        if !status(&inside, entry.bytes.as_slice())?.is_some_and(|it| is_whiteout(&it)) {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
    }
    entries.iter().try_for_each(|entry| clear(inside.as_fd(), &entry.bytes))
}

fn place_folder(folder: BorrowedFd, name: &[u8], mode: u32) -> io::Result<()> {
    if !status(folder, name)?.is_some_and(|old| is_folder(&old)) {
        clear(folder, name)?;
        fs::mkdirat(folder, name, Mode::RWXU)?;
    }
    Ok(fs::fchmod(unlock(folder, name, TO_READ)?.0, Mode::from_raw_mode(mode))?)
}

/// A file gets the current time, so that builds notice. Git's keep theirs, which its index needs.
fn place_leaf(
    folder: BorrowedFd,
    name: &[u8],
    leaf: &FileVersion,
    keeps_time: bool,
) -> io::Result<()> {
    let place = || {
        clear(folder, DRAFT)?;
        if leaf.is_link() {
            fs::symlinkat(leaf.read().ok_or(ErrorKind::NotFound)?, folder, DRAFT)?;
        } else {
            let mut file = new_file(folder, DRAFT)?;
            leaf.copy_to(&mut file)?;
            if keeps_time {
                let since = Duration::from_nanos(leaf.modified.max(0).unsigned_abs());
                file.set_modified(SystemTime::UNIX_EPOCH + since)?;
            }
            fs::fchmod(file, Mode::from_raw_mode(leaf.mode & 0o777))?;
        }
        if status(folder, name)?.is_some_and(|old| is_folder(&old)) {
            clear(folder, name)?;
        }
        Ok(fs::renameat(folder, DRAFT, folder, name)?)
    };
    place().inspect_err(|_: &io::Error| drop(clear(folder, DRAFT)))
}
