//! Decides which of the surveyed entries are hidden.

use super::ignored::holds_credential;
use super::{Survey, Surveyor};
use crate::record::flag;
use pinion_fs::{Name, is_folder, read_start, status};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{self, Entry, Secrecy, Suspicion};
use rustix::fd::{AsFd, OwnedFd};
use rustix::fs::{AtFlags, CWD, statat};
use std::io::ErrorKind;
use std::path::Path;

const JUDGED_BYTES: u64 = 256 << 10;

/// Whether a file that is judged by its content has to be hidden. One that cannot be read is.
pub fn holds_secret(folder: impl AsFd, name: impl rustix::path::Arg) -> bool {
    match read_start(folder, name, JUDGED_BYTES) {
        Ok(start) => hidden::holds_credentials(&start),
        Err(error) => !pinion_fs::is_gone(&error) && error.kind() != ErrorKind::InvalidInput,
    }
}

/// For a `path` that may hold a secret and had none when it was surveyed. It lies at `place` now.
pub fn has_gained_secret(path: &ProjectPath, folder: impl AsFd, place: &Path) -> bool {
    match hidden::built_in(path, Entry::File) {
        Secrecy::Open => holds_credential(path, folder, place) == Some(true),
        _ => holds_secret(folder, place),
    }
}

/// Whether the file would be hidden if git ignored it.
pub fn is_settings_with_credential(path: &ProjectPath, file: &Path) -> bool {
    hidden::suspicion(path.name()) != Suspicion::None
        && holds_credential(path, CWD, file) == Some(true)
}

impl Surveyor<'_> {
    pub(super) fn secrecy_flags(
        &self,
        folder: &OwnedFd,
        name: &Name,
        path: &ProjectPath,
        search: impl FnOnce() -> Option<bool>,
        survey: &mut Survey,
    ) -> u16 {
        let entry = if name.kind.is_dir() { Entry::Folder } else { Entry::File };
        match hidden::secrecy(self.files, path, entry) {
            Secrecy::Open => match search() {
                Some(true) if self.files.reveal.iter().any(|it| it.covers(path)) => {
                    return flag::REVEALED;
                }
                Some(true) => {}
                Some(false) => return flag::MAY_HOLD_SECRET,
                None => return 0,
            },
            Secrecy::Revealed => return if entry == Entry::File { flag::REVEALED } else { 0 },
            Secrecy::ByContent if !holds_secret(folder, &name.bytes[..]) => {
                return flag::MAY_HOLD_SECRET;
            }
            Secrecy::ByContent | Secrecy::Hidden => {}
        }
        match statat(folder, &name.bytes[..], AtFlags::empty()) {
            // A link called `.env` may lead to a virtual environment.
            Ok(target) if is_folder(&target) => {
                if hidden::secrecy(self.files, path, Entry::Folder) != Secrecy::Hidden {
                    return 0;
                }
                if name.kind.is_dir() {
                    self.find_aliased(path, survey);
                }
            }
            Ok(target) if target.st_nlink > 1 || name.kind.is_symlink() => {
                survey.aliased.push((target.st_ino, target.st_dev));
            }
            _ => {}
        }
        flag::HIDDEN | if hidden::is_redacted(self.files, path) { flag::REDACTED } else { 0 }
    }

    /// Notes the files in a hidden folder that have other names.
    fn find_aliased(&self, folder: &ProjectPath, survey: &mut Survey) {
        use std::os::unix::fs::MetadataExt;
        let mut waiting = vec![self.root.join(folder.as_path())];
        while let Some(folder) = waiting.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                match entry.metadata() {
                    Ok(data) if data.is_dir() => waiting.push(entry.path()),
                    Ok(data) if data.nlink() > 1 => survey.aliased.push((data.ino(), data.dev())),
                    _ => {}
                }
            }
        }
    }

    /// Hides the hard links to hidden files, and the files that hidden links lead to.
    pub(super) fn hide_aliases(&self, survey: &mut Survey) {
        survey.aliased.sort_unstable();
        for (path, record) in &mut survey.entries {
            let inode = record.stamp.inode;
            // What starts with `.env` and is not hidden already is an example.
            if survey.aliased.binary_search_by_key(&inode, |alias| alias.0).is_ok()
                && !record.has(flag::REVEALED)
                && !path.name().starts_with(b".env")
                && let Ok(Some(stat)) = status(self.handle, path.as_path())
                && survey.aliased.binary_search(&(inode, stat.st_dev)).is_ok()
            {
                record.flags |= flag::HIDDEN;
            }
        }
    }
}
