//! Which version of a path the job started from, and whether the person has changed it since.

use crate::error::{Context, Error};
use crate::journal::{Digest, Event, Journal, Version};
use crate::record::{Record, Stamp, flag, lineage};
use crate::workspace::lock;
use crate::{Layout, Workspace};
use pinion_fs::{open_file, status};
use pinion_gate::ProjectPath;
use rustix::fs::{AtFlags, CWD, OFlags, StatxFlags};
use sha2::Digest as _;
use std::io::Read;

/// Larger files are compared by their stamp alone.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Base {
    /// Whether the project had the path when the job took its copy.
    pub existed: bool,
    /// Whether the project's entry differs from that now: edited, replaced, added or deleted.
    pub person_changed: bool,
    /// Its permissions then, if it was a folder.
    pub folder_mode: Option<u32>,
}

/// What the base has at a path. Content is `None` where it was not kept, and the person has changed
/// it since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaseEntry {
    Absent,
    Folder { mode: u32 },
    Link { target: Option<Vec<u8>> },
    File { mode: u32, size: u64, content: Option<std::path::PathBuf> },
    Special,
}

pub(crate) struct Judgement {
    pub start: Version,
    pub now: Option<Stamp>,
    pub changed: bool,
}

impl Workspace {
    pub fn base(&self, path: &ProjectPath) -> Result<Base, Error> {
        let journal = self.journal()?;
        let judgement = self.judge(&journal, path)?;
        let folder = judgement.start.record.filter(|record| record.stamp.is_folder());
        Ok(Base {
            folder_mode: folder.map(|record| record.stamp.mode & 0o777),
            existed: judgement.start.record.is_some(),
            person_changed: judgement.changed || journal.overwrote.contains(path),
        })
    }

    pub fn base_entry(&self, path: &ProjectPath) -> Result<BaseEntry, Error> {
        use rustix::fs::FileType;
        use std::os::unix::ffi::OsStringExt;
        let journal = self.journal()?;
        let judgement = self.judge(&journal, path)?;
        let record = judgement.start.record.filter(|_| !self.hides(&journal, path));
        let Some(Record { stamp, .. }) = record else { return Ok(BaseEntry::Absent) };
        let kept = !judgement.changed && !journal.overwrote.contains(path);
        let (mode, content) = (stamp.mode & 0o777, kept.then(|| self.root.join(path.as_path())));
        Ok(match stamp.kind() {
            FileType::Directory => BaseEntry::Folder { mode },
            FileType::RegularFile => BaseEntry::File { mode, size: stamp.size, content },
            FileType::Symlink => {
                let target = content.and_then(|link| link.read_link().ok());
                BaseEntry::Link { target: target.map(|it| it.into_os_string().into_vec()) }
            }
            _ => BaseEntry::Special,
        })
    }

    /// The entries that the base has directly in `folder`.
    pub fn base_names(&self, folder: &ProjectPath) -> Result<Vec<ProjectPath>, Error> {
        let seen = self.seen(&*self.journal()?, folder, &|path| path == folder)?;
        Ok(seen.into_keys().filter(|path| path != folder).collect())
    }

    /// Makes the base, and what was noted about it, survive a power cut.
    pub fn sync(&self) -> Result<(), Error> {
        for name in ["baseline", "baseline-notes", "manifest", "."] {
            let path = self.job_dir.join(name);
            match std::fs::File::open(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
                opened => opened.and_then(|file| file.sync_all()).doing("save", &path)?,
            }
        }
        Ok(())
    }

    /// A file tool reads `path`.
    pub fn note_read(&self, path: &ProjectPath) {
        // A journal that cannot be written stops the next call, in `before_call`.
        let _ = lock(&self.journal).update(|update| {
            let now = match self.layout() {
                Layout::Overlay => self.present(path)?.map(Record::plain),
                Layout::Copy => self.recorded(update.journal, path)?.record,
            };
            if update.journal.read.get(path).is_none_or(|read| read.record != now) {
                update.add(path, Event::Read(self.with_digest(path, now)));
            }
            Ok(())
        });
    }

    /// A file tool replaces all of `path`. If the person saved it since it was last read, their
    /// edit would be lost, so the path stays a conflict.
    pub fn note_overwrite(&self, path: &ProjectPath) {
        // As in `note_read`.
        let _ = lock(&self.journal).update(|update| {
            if let Some(read) = update.journal.read.get(path)
                && !update.journal.overwrote.contains(path)
                && !self.present(path).is_ok_and(|now| self.still_is(path, read, now))
            {
                update.add(path, Event::Overwrote);
            }
            Ok(())
        });
    }

    pub(crate) fn judge(&self, journal: &Journal, path: &ProjectPath) -> Result<Judgement, Error> {
        let (start, now) = (self.recorded(journal, path)?, self.present(path)?);
        let has = |flag| start.record.is_some_and(|record| record.has(flag));
        if self.still_is(path, &start, now) {
            return Ok(Judgement { start, now, changed: false });
        }
        // An overlay shows the person's edits until the job touches the path. A copy does not.
        let shows_through = self.layout() == Layout::Overlay && !has(flag::STAND_IN | flag::HIDDEN);
        let untouched = journal.first_touch(path).unwrap_or(journal.looked);
        let cutoff = if shows_through { untouched.max(self.start.time) } else { self.start.time };
        let mut unsurveyed = false;
        // Moving a folder into place leaves the times of the files in it as they were.
        let mut settled = true;
        let mut nearest = now;
        for above in lineage(path).skip(1).chain([ProjectPath::root()]) {
            let (then, now) = (self.recorded(journal, &above)?.record, self.present(&above)?);
            let Some(now) = now else { continue };
            settled &= is_same_folder(then, &now) || now.changed < cutoff;
            unsurveyed |= then.is_some_and(|record| record.has(flag::CLOSED));
            nearest = nearest.or(Some(now));
        }
        let unstamped = has(flag::NAME_ONLY) || (unsurveyed && start.record.is_none());
        if (shows_through || unstamped) && settled && nearest.is_some_and(|s| s.changed < cutoff) {
            return Ok(Judgement { start: now.map(Record::plain).into(), now, changed: false });
        }
        if unsurveyed && start.record.is_none() {
            let old = now.filter(|_| self.born(path).is_some_and(|born| born < cutoff));
            let changed = now.is_some() && !old.is_some_and(|old| old.is_folder());
            return Ok(Judgement { start: old.map(Record::plain).into(), now, changed });
        }
        Ok(Judgement { start, now, changed: true })
    }

    /// The latest version that the job is known to start from.
    pub(crate) fn recorded(&self, journal: &Journal, path: &ProjectPath) -> Result<Version, Error> {
        match journal.based.get(path) {
            Some(version) => Ok(*version),
            None => Ok(self.baseline.get(path)?.into()),
        }
    }

    /// The project's entry as it is now.
    pub(crate) fn present(&self, path: &ProjectPath) -> Result<Option<Stamp>, Error> {
        let original = self.root.join(path.as_path());
        match status(CWD, &original) {
            Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => Ok(None),
            found => Ok(found.doing("read", &original)?.as_ref().map(Stamp::of)),
        }
    }

    fn born(&self, path: &ProjectPath) -> Option<i64> {
        let original = self.root.join(path.as_path());
        let found =
            rustix::fs::statx(CWD, original, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME).ok()?;
        let born = found.stx_btime.tv_sec.checked_mul(1_000_000_000)?;
        (found.stx_mask & StatxFlags::BTIME.bits() != 0)
            .then(|| born.saturating_add(found.stx_btime.tv_nsec.into()))
    }

    fn still_is(&self, path: &ProjectPath, version: &Version, now: Option<Stamp>) -> bool {
        let (Some(then), Some(now)) = (version.record.map(|record| record.stamp), now) else {
            return version.record.is_none() && now.is_none();
        };
        then.same_entry(&now)
            || ((then.size, then.mode) == (now.size, now.mode)
                && version.digest.is_some()
                && version.digest == self.digest(path, &now))
    }

    /// Adds the content's digest, so that a later save of the same content is no conflict.
    pub(crate) fn with_digest(&self, path: &ProjectPath, record: Option<Record>) -> Version {
        Version { record, digest: record.and_then(|record| self.digest(path, &record.stamp)) }
    }

    /// `None` unless the project has exactly this small file, from start to end of reading it.
    fn digest(&self, path: &ProjectPath, stamp: &Stamp) -> Option<Digest> {
        if !stamp.kind().is_file() || stamp.size > MAX_HASHED_BYTES {
            return None;
        }
        let (file, _) = open_file(CWD, self.root.join(path.as_path()), OFlags::NOFOLLOW).ok()?;
        let mut content = Vec::with_capacity(stamp.size as usize);
        (&file).take(stamp.size).read_to_end(&mut content).ok()?;
        let same = Stamp::of(&rustix::fs::fstat(&file).ok()?) == *stamp;
        same.then(|| sha2::Sha256::digest(content).into())
    }
}

fn is_same_folder(then: Option<Record>, now: &Stamp) -> bool {
    then.is_some_and(|then| then.stamp.inode == now.inode)
}
