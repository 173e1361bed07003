//! What is left of a job that changed nothing. Removing its dozen empty folders takes as long as
//! building its sandbox, so they are moved aside, and go while the next job starts.

use crate::{Record, Site};
use rustix::fs::{Mode, OFlags, open};
use std::fs;
use std::path::PathBuf;

fn folder(site: &Site) -> PathBuf {
    site.state.join("trash")
}

/// Moves the job's folders away. What cannot be moved stays for the caller to remove.
pub(crate) fn take_folders(record: &Record) {
    let trash = folder(record.site());
    let _ = fs::create_dir(&trash);
    for (number, entry) in fs::read_dir(record.dir()).into_iter().flatten().flatten().enumerate() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let _ = fs::rename(entry.path(), trash.join(format!("{}-{number}", record.name())));
        }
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
