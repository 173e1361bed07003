//! What the base has at a path, and whether the person's entry still equals it.

use crate::error::{Step, damaged};
use crate::notes::{Event, Kept, Notes, Version};
use crate::own::{Found, same_content};
use crate::record::{Record, Stamp, flag, lineage};
use crate::shared::git;
use crate::workspace::{FOLLOWED, Workspace};
use pinion_error::{Context, Error};
use pinion_fs::{locked, status};
use pinion_gate::ProjectPath;
use rustix::fs::{CWD, FileType};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Base {
    /// Whether the base has the path.
    pub existed: bool,
    /// Whether the project's entry differs from that now: edited, replaced, added or deleted.
    pub person_changed: bool,
    /// Its permissions in the base, if it is a folder there.
    pub folder_mode: Option<u32>,
}

/// What the base has at a path. Content is `None` where it was not kept, and the person has changed
/// it since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaseEntry {
    Absent,
    Folder { mode: u32 },
    Link { target: Option<Vec<u8>> },
    File { mode: u32, size: u64, content: Option<PathBuf> },
    Special,
}

/// The version that the job's change to a path starts from.
pub(crate) struct Judgement {
    pub version: Version,
    /// Whether the person has changed it, where that is known without comparing.
    changed: Option<bool>,
}

impl Workspace {
    pub fn base(&self, path: &ProjectPath) -> Result<Base, Error> {
        let Judgement { version, changed } = self.judge(&*self.notes()?, path)?;
        let folder = version.record.filter(|record| record.stamp.is_folder());
        let compare = || Ok::<_, Error>(!self.equals(path, &version, self.present(path)?)?);
        Ok(Base {
            folder_mode: folder.map(|record| record.stamp.permissions()),
            existed: version.record.is_some(),
            person_changed: changed.map_or_else(compare, Ok)?,
        })
    }

    pub fn base_entry(&self, path: &ProjectPath) -> Result<BaseEntry, Error> {
        let notes = self.notes()?;
        let Judgement { version, changed } = self.judge(&notes, path)?;
        let record = version.record.filter(|_| !self.hides(&notes, path));
        let Some(Record { stamp, .. }) = record else { return Ok(BaseEntry::Absent) };
        let content = || match self.kept_content(path, &version)? {
            None if changed != Some(true) && self.present(path)? == Some(stamp) => {
                Ok(Some(self.root.join(path.as_path())))
            }
            kept => Ok::<_, Error>(kept),
        };
        let mode = stamp.permissions();
        Ok(match stamp.kind() {
            FileType::Directory => BaseEntry::Folder { mode },
            FileType::RegularFile => {
                BaseEntry::File { mode, size: stamp.size, content: content()? }
            }
            FileType::Symlink => {
                let target = content()?.and_then(|link| link.read_link().ok());
                BaseEntry::Link { target: target.map(|it| it.into_os_string().into_vec()) }
            }
            _ => BaseEntry::Special,
        })
    }

    /// A file tool reads `path`.
    pub fn note_read(&self, path: &ProjectPath) {
        // Notes that cannot be written stop the next call.
        let _ = locked(&self.notes).update(|update| {
            if !update.notes.read.contains(path) || update.notes.unread.contains(path) {
                update.add(path, Event::Read);
            }
            Ok(())
        });
    }

    /// Whether a file tool has read anything. In doubt, it has.
    pub fn was_read(&self) -> bool {
        !self.notes().is_ok_and(|notes| notes.read.is_empty())
    }

    /// A file tool replaces all of `path`. If that holds a save of the person's which the job has
    /// not read, their edit would be lost, so the path stays a conflict.
    pub fn note_overwrite(&self, path: &ProjectPath) {
        // As in `note_read`.
        let _ = locked(&self.notes).update(|update| {
            let notes = &*update.notes;
            // A followed file starts with no time of access, so a command's reading shows.
            let never_opened =
                || matches!(self.found(path), Ok(Found::Entry(it)) if it.st_atime == 0);
            if notes.unread.contains(path) && (notes.read.contains(path) || never_opened()) {
                update.add(path, Event::Overwrote);
            }
            Ok(())
        });
    }

    pub(crate) fn judge(&self, notes: &Notes, path: &ProjectPath) -> Result<Judgement, Error> {
        // The job may have worked from an older version, so a merge has to start from one too.
        if notes.overwrote.contains(path)
            || notes.unconfirmed.contains(path) && !self.is_as_written(notes, path)
        {
            return Ok(Judgement { version: self.first_version(path), changed: Some(true) });
        }
        let version = self.version(notes, path);
        let above = || lineage(path).skip(1).find_map(|folder| self.version(notes, &folder).record);
        let (name_only, closed) = match version.record {
            Some(record) => (record.has(flag::NAME_ONLY), None),
            None => (false, above().filter(|folder| folder.has(flag::CLOSED))),
        };
        if closed.is_some_and(|folder| folder.has(flag::GIT))
            && let Some(file) = self.in_git_layer(path)
        {
            let record = stamp_of(&file)?.map(|stamp| Record { stamp, flags: flag::GIT });
            let version = Version { record, kept: Kept::Shared };
            return Ok(Judgement { version, changed: Some(false) });
        }
        if !name_only && closed.is_none() {
            return Ok(Judgement { version, changed: None });
        }
        // No stamp was taken in an ignored folder, so only the entry's own time can tell.
        Ok(match self.present(path)? {
            Some(now) if now.is_folder() || now.changed < self.start.time => {
                let version = Version { record: Some(Record::plain(now)), kept: Kept::Nowhere };
                Judgement { version, changed: Some(false) }
            }
            now => Judgement { version, changed: Some(name_only || now.is_some()) },
        })
    }

    /// The latest version that the view was given.
    pub(crate) fn version(&self, notes: &Notes, path: &ProjectPath) -> Version {
        notes.based.get(path).copied().unwrap_or_else(|| self.first_version(path))
    }

    fn first_version(&self, path: &ProjectPath) -> Version {
        let record = self.baseline.get(path);
        let is_frozen = record.is_some_and(|record| record.is_frozen());
        Version { record, kept: if is_frozen { Kept::Shared } else { Kept::Nowhere } }
    }

    /// The project's entry as it is now.
    pub(crate) fn present(&self, path: &ProjectPath) -> Result<Option<Stamp>, Error> {
        stamp_of(&self.root.join(path.as_path()))
    }

    /// Whether the project's entry, which has the stamp `now`, equals `version`.
    pub(crate) fn equals(
        &self,
        path: &ProjectPath,
        version: &Version,
        now: Option<Stamp>,
    ) -> Result<bool, Error> {
        let (Some(then), Some(now)) = (version.record, now) else {
            return Ok(version.record.is_none() && now.is_none());
        };
        if then.vouches_for(&now) || now.is_folder() || !then.stamp.looks_like(&now) {
            return Ok(then.vouches_for(&now));
        }
        let original = self.root.join(path.as_path());
        Ok(match self.kept_content(path, version)? {
            Some(kept) => {
                same_content(CWD, original.as_os_str().as_bytes(), &kept).unwrap_or(false)
            }
            None => then.stamp == now,
        })
    }

    /// The copy of a file or link of the base, if one was made and can be trusted.
    pub(crate) fn kept_content(
        &self,
        path: &ProjectPath,
        version: &Version,
    ) -> Result<Option<PathBuf>, Error> {
        let Some(record) = version.record.filter(|_| self.has_sound_base()) else {
            return Ok(None);
        };
        let places = match version.kept {
            Kept::Nowhere => return Ok(None),
            Kept::Own(number) => vec![self.followed_file(number)],
            Kept::Shared if record.has(flag::GIT) => Vec::from_iter(self.in_git_layer(path)),
            Kept::Shared => {
                let layers = self.start.file_layers(&self.job_dir);
                layers.iter().map(|layer| layer.tree().join(path.as_path())).collect()
            }
        };
        for file in &places {
            match stamp_of(file)? {
                Some(copy) if copy.size == record.stamp.size => return Ok(Some(file.clone())),
                Some(_) => return Err(damaged(file)),
                None => {}
            }
        }
        Err(damaged(places.last().unwrap_or(&self.job_dir)))
    }

    pub(crate) fn followed_file(&self, number: u64) -> PathBuf {
        self.job_dir.join(FOLLOWED).join(number.to_string())
    }

    fn in_git_layer(&self, path: &ProjectPath) -> Option<PathBuf> {
        Some(git::tree(&self.start.git_layer(&self.job_dir)?, 0).join(path.as_path()))
    }
}

fn stamp_of(file: &Path) -> Result<Option<Stamp>, Error> {
    match status(CWD, file) {
        Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => Ok(None),
        found => Ok(found.context(Step("read", file))?.as_ref().map(Stamp::of)),
    }
}
