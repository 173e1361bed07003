//! The empty folders that a job leaves. Removing a dozen takes as long as building a sandbox, so
//! they are moved aside, and go while the next job starts.

use crate::record::Record;
use crate::site::Site;
use rustix::fs::{Mode, OFlags, open};
use std::fs;
use std::path::PathBuf;
use std::time::Instant;

fn folder(site: &Site) -> PathBuf {
    site.state.join("trash")
}

/// Moves all folders of a job that changed nothing away.
pub fn take_folders(record: &Record) {
    let entries = fs::read_dir(record.dir()).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    take(record, folders.map(|entry| entry.path()));
}

/// What cannot be moved stays for the caller to remove.
pub fn take(record: &Record, paths: impl IntoIterator<Item = PathBuf>) {
    let trash = folder(record.site());
    let _ = fs::create_dir(&trash);
    for path in paths {
        let name = path.file_name().unwrap_or_default().display();
        let _ = fs::rename(&path, trash.join(format!("{}-{name}", record.name())));
    }
}

/// What is not gone by the `deadline` is left for the next time.
pub fn empty(site: &Site, deadline: Option<Instant>) {
    let in_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
    let entries = fs::read_dir(folder(site)).into_iter().flatten().flatten();
    for entry in entries.take_while(|_| in_time()) {
        // An open folder is freed only on closing, when it no longer keeps the trash locked.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let _held = open(entry.path(), flags, Mode::empty());
        let _ = pinion_fs::remove_tree_while(&entry.path(), &in_time);
    }
}
