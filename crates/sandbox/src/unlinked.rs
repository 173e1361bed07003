//! Finding the files that a cell's processes can still write to, though they have lost their name.

use crate::process_tree;
use rustix::fs::CWD;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// What the kernel puts after the path of such a file.
const MARK: &[u8] = b" (deleted)";

/// A file that was replaced or removed while a process had it open for writing.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnlinkedFile {
    /// Its name and number, escaped for printing.
    pub process: String,
    /// Where the file was, among the cell's mounts.
    pub path: PathBuf,
    /// The descriptor's number or the mapping's address, as one path can stand for several files.
    slot: Vec<u8>,
}

pub(crate) fn below(init: i32) -> BTreeSet<UnlinkedFile> {
    let mut found = BTreeSet::new();
    let Ok(proc) = process_tree::open_folder(CWD, "/proc") else { return found };
    for pid in process_tree::descendants(proc.as_fd(), init, &HashSet::new()) {
        let Some(process) = process_tree::describe(proc.as_fd(), pid) else { continue };
        let mut note = |slot: &[u8], target: &[u8]| {
            found.extend(target.strip_suffix(MARK).map(|path| UnlinkedFile {
                process: process.clone(),
                path: OsStr::from_bytes(path).into(),
                slot: slot.to_vec(),
            }));
        };
        let folder = Path::new("/proc").join(pid.to_string());
        for link in fs::read_dir(folder.join("fd")).into_iter().flatten().flatten() {
            // The link's own mode says how the file was opened.
            if link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0)
                && let Ok(target) = fs::read_link(link.path())
            {
                note(link.file_name().as_bytes(), target.as_os_str().as_bytes());
            }
        }
        let maps = fs::read(folder.join("maps")).unwrap_or_default();
        for line in maps.split(|&byte| byte == b'\n') {
            let fields: Vec<&[u8]> = line.splitn(6, |&byte| byte == b' ').collect();
            if let [address, [_, b'w', _, b's'], _, _, _, target] = fields[..] {
                note(address, target.trim_ascii_start());
            }
        }
    }
    found
}
