//! The system's programs and libraries, as every cell sees them.

use pinion_sandbox::{Level, Mount};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, statat};
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const FOLDERS: [&str; 15] = [
    "/usr",
    "/etc",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/opt",
    "/snap",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/var/cache/fontconfig",
    "/sys/devices/system/cpu",
];

/// World-readable, but they can hold a registry's password.
const CREDENTIALS: [&str; 4] =
    ["/etc/pip.conf", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"];

/// Bash where there is one, as agents write for it. Never looked up on `PATH`.
pub fn shell() -> &'static str {
    let places = ["/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"];
    places.into_iter().find(|path| Path::new(path).exists()).unwrap_or("/bin/sh")
}

/// For a cell of any level.
pub fn system_mounts() -> Vec<Mount> {
    system_mounts_at(Level::Landlock)
}

pub(super) fn system_mounts_at(level: Level) -> Vec<Mount> {
    // File modes keep password hashes and host keys from a user, but not from root.
    let (settings, is_root) = (Path::new("/etc"), rustix::process::geteuid().is_root());
    let public = (is_root && level == Level::Namespaces).then(|| Mount::public(settings)).flatten();
    let is_public = public.is_some();
    let mut mounts = Vec::from_iter(public);
    for path in FOLDERS.map(Path::new).into_iter().filter(|&path| !(is_public && path == settings))
    {
        match path.read_link() {
            Ok(target) => mounts.push(Mount::link(target, path)),
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => {
                mounts.push(Mount::read_only(path, path))
            }
            Err(_) => {}
        }
    }
    let secret = |path: &&str| {
        std::fs::read(path).is_ok_and(|text| pinion_gate::hidden::holds_credentials(&text))
    };
    mounts.extend(
        CREDENTIALS
            .into_iter()
            .filter(secret)
            .filter_map(|path| std::fs::canonicalize(path).ok())
            .map(Mount::blank),
    );
    if is_root && !is_public {
        cover_private(CWD, settings, settings, &mut mounts);
    }
    mounts
}

fn cover_private(parent: BorrowedFd<'_>, name: &Path, path: &Path, mounts: &mut Vec<Mount>) {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC | OFlags::NOFOLLOW;
    let Ok(mut folder) = openat(parent, name, flags, Mode::empty()).and_then(Dir::new) else {
        return;
    };
    while let Some(Ok(entry)) = folder.read() {
        let name = Path::new(OsStr::from_bytes(entry.file_name().to_bytes()));
        if entry.file_type() == FileType::Symlink
            || name == Path::new(".")
            || name == Path::new("..")
        {
            continue;
        }
        let Ok(fd) = folder.fd() else { return };
        let Ok(status) = statat(fd, name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        let is_folder = FileType::from_raw_mode(status.st_mode).is_dir();
        if status.st_mode & 0o004 == 0 && (is_folder || status.st_size > 0) {
            mounts.push(Mount::blank(path.join(name)));
        } else if is_folder {
            cover_private(fd.as_fd(), name, &path.join(name), mounts);
        }
    }
}
