//! The empty folders that a job leaves. Removing a dozen takes as long as building a sandbox, so
//! they are moved aside, and go while the next job starts.

use crate::{Record, Site};
use rustix::fs::{Mode, OFlags, open};
use std::fs;
use std::path::PathBuf;

fn folder(site: &Site) -> PathBuf {
    site.state.join("trash")
}

/// Moves all folders of a job that changed nothing away.
pub(crate) fn take_folders(record: &Record) {
    let entries = fs::read_dir(record.dir()).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    take(record, folders.map(|entry| entry.path()));
}

/// What cannot be moved stays for the caller to remove.
pub(crate) fn take(record: &Record, paths: impl IntoIterator<Item = PathBuf>) {
    let trash = folder(record.site());
    let _ = fs::create_dir(&trash);
    for path in paths {
        let name = path.file_name().unwrap_or_default().display();
        let _ = fs::rename(&path, trash.join(format!("{}-{name}", record.name())));
    }
}

/// Starts emptying the trash. What this process does not get to is left for the next.
pub(crate) fn empty_meanwhile(site: &Site) {
    let trash = folder(site);
    crate::later::begin_with(move |allowance| {
        let started = std::time::Instant::now();
        let entries = fs::read_dir(trash).into_iter().flatten().flatten();
        for entry in entries.take_while(|_| started.elapsed() < allowance) {
            // An open folder is freed only on closing, when it no longer keeps the trash locked.
            let _held = open(
                entry.path(),
                OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
                Mode::empty(),
            );
            let _ = pinion_view::remove_tree(&entry.path());
        }
    });
}
