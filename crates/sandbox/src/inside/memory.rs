//! An overlay whose top layer is in memory, for where the state folder cannot hold one.

use super::mounts::{self, NO_DEVICES, Root};
use super::whiteout::white_out;
use rustix::fs::{AtFlags, unlinkat};
use rustix::mount::{UnmountFlags, unmount};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

/// Layers must be attached somewhere while the overlay is made.
const STAGE: &str = ".layer";

/// Returns the overlay, and the file system that holds its `upper` folder.
/// It can be written if it is given `bytes` of space.
pub fn overlay(
    root: &Root,
    lower: &OsStr,
    hidden: &[OsString],
    bytes: Option<u64>,
) -> io::Result<(OwnedFd, OwnedFd)> {
    let size = bytes.unwrap_or(1 << 20).to_string();
    let store = mounts::file_system("tmpfs", &[("size", &size)], NO_DEVICES)?;
    root.attach(&store, &Path::new("/").join(STAGE))?;
    let top = PathBuf::from(format!("/proc/self/fd/{}", store.as_raw_fd()));
    let (upper, work) = (top.join("upper"), top.join("work"));
    fs::create_dir(&upper)?;
    fs::create_dir(&work)?;

    white_out(&upper, lower, hidden)?;

    let tree = match bytes {
        Some(_) => mounts::overlay(&[lower.into()], upper.as_os_str(), work.as_os_str())?,
        None => root.layers(&[upper.into(), lower.into()])?,
    };
    unmount(&top, UnmountFlags::DETACH)?;
    unlinkat(root, STAGE, AtFlags::REMOVEDIR)?;
    Ok((tree, store))
}
