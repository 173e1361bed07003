//! Gives the view and the base the person's version of the paths that the job has not touched.

use super::watch::FollowPhase;
use crate::error::Step;
use crate::mirror::{Mirror, clear, copy_leaf, whiteout};
use crate::notes::{Event, Kept, Update, Version};
use crate::own::Found;
use crate::record::{Record, Stamp, flag, next_tick};
use crate::survey::has_gained_secret;
use crate::tree::Layout;
use crate::workspace::{FOLLOWED, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::{FOLDER, is_folder, random_hex, status};
use pinion_gate::{Gate, ProjectPath};
use rustix::fd::{AsFd, BorrowedFd};
use rustix::fs::{self, AtFlags, CWD, Mode, Timespec, Timestamps};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// New untracked files stop being copied in after this much, as they are likely to be data.
const MAX_COPIED_BYTES: u64 = 256 << 20;

pub struct Saves<'a, 'b> {
    pub view: &'a Workspace,
    /// The view's mount or copy.
    pub top: Option<&'a Path>,
    pub phase: FollowPhase,
    pub update: &'a mut Update<'b>,
    /// Takes the content that the base no longer needs.
    pub stale: &'a mut Vec<PathBuf>,
    pub copied: &'a mut u64,
}

impl Saves<'_, '_> {
    /// What cannot be brought in stays in `waiting`. The base stays behind there, so a change of the
    /// job's to it is a conflict. Gives the paths that were brought. `remote` is the job's gate, if
    /// its changes go to a runner.
    pub fn bring(
        mut self,
        waiting: &mut BTreeMap<ProjectPath, Option<Record>>,
        remote: Option<&Gate>,
    ) -> Result<Vec<ProjectPath>, Error> {
        let removals = waiting.iter().rev().filter(|(_, now)| now.is_none());
        let others = waiting.iter().filter(|(_, now)| now.is_some());
        let order: Vec<_> =
            removals.chain(others).map(|(path, now)| (path.clone(), *now)).collect();
        // Such a save would replace a landed file, which an undo makes a change that a runner gets.
        let present = order.iter().filter_map(|(path, now)| now.map(|now| (path, now)));
        let landed = present.filter(|(path, now)| {
            !now.stamp.is_folder()
                && self.view.may_have_landed(self.update.notes, path)
                && !self.view.is_own(self.update.notes, path)
        });
        let withheld = match remote {
            Some(gate) => self.view.never_sent(gate, &landed.collect::<Vec<_>>())?,
            None => BTreeSet::new(),
        };
        let mut written = Vec::new();
        let mut outcome = Ok(());
        for (path, now) in order {
            let old = self.view.version(self.update.notes, &path);
            if self.view.equals(&path, &old, now.map(|now| now.stamp)).unwrap_or(false) {
                let is_restamped = old.record.map(|old| old.stamp) != now.map(|now| now.stamp);
                if is_restamped && !now.is_some_and(|now| now.stamp.is_folder()) {
                    self.update.add(&path, Event::Based(Version { record: now, ..old }));
                }
                waiting.remove(&path);
                continue;
            }
            if withheld.contains(&path) {
                continue;
            }
            match self.write(&path, now) {
                Ok(Some(version)) => written.push((path, version)),
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                    ) =>
                {
                    outcome = Err(error).context(Step("follow the change to", path.as_path()));
                    break;
                }
                // The person has moved on, or the job has something of its own in the way.
                Ok(None) | Err(_) => {}
            }
        }
        let stamps: Vec<_> =
            written.iter().map(|(path, _)| self.view.written_stamp(path)).collect();
        if !written.is_empty() {
            next_tick();
        }
        let mut brought = Vec::new();
        for ((path, version), stamp) in written.into_iter().zip(stamps) {
            waiting.remove(&path);
            self.record(&path, version, stamp);
            brought.push(path);
        }
        // A job has to be able to clean up a full disk.
        outcome.or_else(|error| if self.top.is_some() { Ok(()) } else { Err(error) })?;
        Ok(brought)
    }

    /// Gives the new version if the view has it now.
    fn write(&mut self, path: &ProjectPath, now: Option<Record>) -> io::Result<Option<Version>> {
        let (view, original) = (self.view, self.view.root.join(path.as_path()));
        let both_made_it = now.is_some_and(|now| now.stamp.is_folder())
            && view.version(self.update.notes, path).record.is_none()
            && view.written_stamp(path).is_some_and(|own| own.is_folder());
        if both_made_it {
            return Ok(Some(Version { record: now, kept: Kept::Nowhere }));
        }
        let is_current = || {
            let stamp = status(CWD, &original)?.as_ref().map(Stamp::of);
            let same = |(now, stamp): (Record, Stamp)| now.stamp.same_entry(&stamp);
            io::Result::Ok(now.zip(stamp).map_or(now.is_none() && stamp.is_none(), same))
        };
        let is_covered = self.top.is_none() && !view.can_show_unmounted(path, now);
        if is_covered || view.is_own(self.update.notes, path) || now.is_some() && !is_current()? {
            return Ok(None);
        }
        let Some(now) = now.filter(|now| !now.stamp.is_folder()) else {
            self.in_view(path, |folder, name| {
                place_folder(folder, name, now)?;
                if self.top.is_none() { whiteout(folder, name) } else { Ok(()) }
            })?;
            return Ok(Some(Version { record: now, kept: Kept::Nowhere }));
        };
        let is_optional =
            !now.has(flag::TRACKED) && view.version(self.update.notes, path).record.is_none();
        if is_optional && self.copied.saturating_add(now.stamp.size) > MAX_COPIED_BYTES {
            return Ok(None);
        }
        // Nothing is copied for a file that has no folder in the view.
        self.in_view(path, |_, _| Ok(()))?;
        let number = self.update.notes.next_number;
        let kept = view.followed_file(number);
        let placed = keep(&original, &kept, &view.job_dir.join(FOLLOWED)).and_then(|()| {
            if !is_current()?
                || now.has(flag::MAY_HOLD_SECRET) && has_gained_secret(path, CWD, &kept)
            {
                return Err(ErrorKind::Interrupted.into());
            }
            let is_free = || !view.is_own(self.update.notes, path);
            self.in_view(path, |folder, name| place_file(folder, name, &kept, is_free))
        });
        placed.inspect_err(|_| drop(std::fs::remove_file(&kept)))?;
        self.update.notes.next_number += 1;
        *self.copied += if is_optional { now.stamp.size } else { 0 };
        Ok(Some(Version { record: Some(now), kept: Kept::Own(number) }))
    }

    /// With no mount, it acts only where the upper layer has an entry to replace.
    fn in_view(
        &self,
        path: &ProjectPath,
        act: impl FnOnce(BorrowedFd, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let upper = self.view.content_root();
        let top = match self.top {
            Some(top) => top,
            None if self.view.has_leaf_in_upper(path) => upper.as_path(),
            None => return Ok(()),
        };
        Mirror { from: &self.view.root, to: top }.in_parent(path, act)
    }

    /// `stamp` is the written entry's, from an earlier tick of the clock. If the content is right
    /// now, any later change of the job's will show in the stamp.
    fn record(&mut self, path: &ProjectPath, version: Version, stamp: Option<Stamp>) {
        let (view, notes) = (self.view, &*self.update.notes);
        let is_intact = match (self.top, version.kept, version.record) {
            (None, ..) => true,
            (_, Kept::Own(number), Some(record)) => {
                stamp.is_some_and(|stamp| stamp.looks_like(&record.stamp))
                    && view.written_equals(path, &view.followed_file(number))
            }
            (_, _, Some(_)) => true,
            (_, _, None) => !matches!(view.found(path), Ok(Found::Entry(_))),
        };
        let unused = if is_intact { view.version(notes, path).kept } else { version.kept };
        if let Kept::Own(number) = unused {
            self.stale.push(view.followed_file(number));
        }
        if !is_intact {
            return;
        }
        self.update.add(path, Event::Based(version));
        let is_folder = version.record.is_some_and(|record| record.stamp.is_folder());
        let is_as_based =
            !is_folder || version.record.map(|it| it.stamp.mode) == stamp.map(|it| it.mode);
        if is_as_based || view.layout() == Layout::Overlay {
            self.update.add(path, Event::Written(stamp.map(Record::plain)));
            if self.phase == FollowPhase::Meanwhile && !is_folder {
                self.update.add(path, Event::Unconfirmed);
            }
        }
    }
}

fn keep(original: &Path, kept: &Path, folder: &Path) -> io::Result<()> {
    let stat = status(CWD, original)?.ok_or(ErrorKind::NotFound)?;
    std::fs::create_dir_all(folder)?;
    // A follower that was killed may have left one.
    clear(CWD, kept.as_os_str().as_bytes())?;
    let copy = copy_leaf((CWD, original), &stat, CWD, kept.as_os_str().as_bytes())?;
    copy.map(drop).ok_or(ErrorKind::NotFound.into())
}

/// Makes the entry the folder `now`, or removes it.
fn place_folder(folder: BorrowedFd, name: &[u8], now: Option<Record>) -> io::Result<()> {
    let Some(now) = now else { return clear(folder, name) };
    if !status(folder, name)?.is_some_and(|old| is_folder(&old)) {
        clear(folder, name)?;
        fs::mkdirat(folder, name, Mode::RWXU)?;
    }
    let opened = fs::openat(folder, name, FOLDER, Mode::empty())?;
    Ok(fs::fchmod(opened, Mode::from_raw_mode(now.stamp.mode))?)
}

/// Replaces the entry at once, as an editor does. The file is newer than all that was built before
/// it, and has never been read.
fn place_file(
    folder: BorrowedFd,
    name: &[u8],
    kept: &Path,
    is_free: impl FnOnce() -> bool,
) -> io::Result<()> {
    let draft = format!(".pinion-{}.new", random_hex(4)?);
    let place = || {
        let stat = status(CWD, kept)?.ok_or(ErrorKind::NotFound)?;
        copy_leaf((CWD, kept), &stat, folder.as_fd(), draft.as_bytes())?;
        let now = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
        let times = Timestamps { last_access: Timespec::default(), last_modification: now };
        fs::utimensat(folder, &draft, &times, AtFlags::SYMLINK_NOFOLLOW)?;
        if !is_free() {
            return Err(ErrorKind::Interrupted.into());
        }
        if status(folder, name)?.is_some_and(|old| is_folder(&old)) {
            clear(folder, name)?;
        }
        Ok(fs::renameat(folder, &draft, folder, name)?)
    };
    place().inspect_err(|_: &io::Error| drop(clear(folder, draft.as_bytes())))
}
