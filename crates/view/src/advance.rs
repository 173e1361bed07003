//! Changes the base of a job that goes on after an apply, or after the undo of one.
//!
//! Only the notes change, so the job may be running. Its follower then finds where the project
//! differs from the new base, and brings that in.

use crate::base::BaseEntry;
use crate::error::Step;
use crate::mirror::clear;
use crate::notes::{Event, Kept, Version};
use crate::record::{Record, Stamp, flag};
use crate::workspace::{FOLLOWED, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::locked;
use pinion_gate::ProjectPath;
use rustix::fs::{CWD, FileType};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::{fs, io};

/// In the job's folder, the records of the applies that left it open.
pub const KEPT_APPLIES: &str = "kept";

impl Workspace {
    /// Whether the project had `path` when the job began.
    pub fn was_at_start(&self, path: &ProjectPath) -> bool {
        self.baseline.get(path).is_some()
    }

    /// Whether the base has moved on at `path` since the job began, and the job's entry equals it.
    pub fn has_later_base(&self, path: &ProjectPath) -> Result<bool, Error> {
        let notes = self.notes()?;
        // A file that was only touched is noted too, and keeps its shared copy.
        let has_moved = notes.based.get(path).is_some_and(|it| it.kept != Kept::Shared);
        Ok(has_moved && !self.is_own(&notes, path))
    }

    /// Whether an undo may need the view, even if it equals its base.
    pub(crate) fn has_kept_applies(&self) -> bool {
        self.job_dir.join(KEPT_APPLIES).exists()
    }

    /// From now on the job's changes to these paths count from these entries, whose content is
    /// copied. False for a job that has no base to change.
    pub fn set_base(&self, entries: &[(ProjectPath, BaseEntry)]) -> Result<bool, Error> {
        if !self.has_sound_base() {
            return Ok(false);
        }
        let folder = self.job_dir.join(FOLLOWED);
        fs::create_dir_all(&folder).context(Step("make", &folder))?;
        locked(&self.notes).update(|update| {
            for (path, entry) in entries {
                let number = update.notes.next_number;
                let copy = self.followed_file(number);
                let is_kept = keep(entry, &copy).context(Step("write", &copy))?;
                let kept = if is_kept { Kept::Own(number) } else { Kept::Nowhere };
                let old = self.version(update.notes, path).record;
                let record = stamp(entry).map(|stamp| {
                    let stays = |old: Record| match old.stamp.is_folder() && stamp.is_folder() {
                        true => old.flags,
                        false => old.flags & (flag::TRACKED | flag::REVEALED),
                    };
                    Record { stamp, flags: old.map_or(0, stays) }
                });
                update.add(path, Event::Based(Version { record, kept }));
                // The view's entry is the job's own work: no save of the person's is waiting in it.
                for event in [Event::Written(record), Event::Confirmed, Event::Read] {
                    update.add(path, event);
                }
            }
            Ok(())
        })?;
        self.sync().map(|()| true)
    }
}

/// It has no inode or times, so it matches no file, and content is compared instead.
fn stamp(entry: &BaseEntry) -> Option<Stamp> {
    let (kind, mode, size) = match entry {
        BaseEntry::Absent => return None,
        BaseEntry::Folder { mode } => (FileType::Directory, *mode, 0),
        BaseEntry::File { mode, size, .. } => (FileType::RegularFile, *mode, *size),
        BaseEntry::Link { target } => {
            (FileType::Symlink, 0o777, target.as_ref().map_or(0, Vec::len) as u64)
        }
        BaseEntry::Special => (FileType::Fifo, 0, 0),
    };
    Some(Stamp { mode: kind.as_raw_mode() | mode, size, ..Stamp::default() })
}

/// False if the entry has no content to keep.
fn keep(entry: &BaseEntry, copy: &Path) -> io::Result<bool> {
    // A process that was killed may have left one.
    clear(CWD, copy.as_os_str().as_bytes())?;
    match entry {
        BaseEntry::File { mode, content: Some(content), .. } => {
            fs::copy(content, copy)?;
            fs::set_permissions(copy, fs::Permissions::from_mode(mode | 0o400))?;
        }
        BaseEntry::Link { target: Some(target) } => symlink(OsStr::from_bytes(target), copy)?,
        _ => return Ok(false),
    }
    Ok(true)
}
