//! Making mounts, and attaching them below the new root. Everything goes by descriptor, so that no
//! link that a job left in its home can move a mount.

use crate::sys;
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, fstat, mkdirat, openat, unlinkat};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_flag, fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};
use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Component, Path};

pub const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;
pub const NO_DEVICES: u64 = libc::MOUNT_ATTR_NODEV;
pub const NO_PROGRAMS: u64 = libc::MOUNT_ATTR_NOEXEC;

/// Always empty, so it also serves as a layer and as a cover.
const EMPTY_FOLDER: &str = "var/empty";
const PATH_ONLY: OFlags = OFlags::PATH.union(OFlags::CLOEXEC).union(OFlags::NOFOLLOW);

/// A new file system. An option with an empty value is a flag.
pub fn file_system(kind: &str, options: &[(&str, &str)], flags: u64) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(key, value) in options {
        match value {
            "" => fsconfig_set_flag(&context, key)?,
            value => fsconfig_set_string(&context, key, value)?,
        }
    }
    fsconfig_create(&context)?;
    let flags = MountAttrFlags::from_bits_retain((flags | libc::MOUNT_ATTR_NOSUID) as u32);
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)?)
}

pub fn bind(from: impl AsFd, source: &Path, flags: u64) -> io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(from, source, how)?;
    sys::restrict_mount(tree.as_fd(), flags | libc::MOUNT_ATTR_NOSUID, true)?;
    Ok(tree)
}

pub fn overlay(lower: &[OsString], upper: &OsStr, work: &OsStr) -> io::Result<OwnedFd> {
    let (lower, upper, work) = (open_all(lower)?, open_all(&[upper])?, open_all(&[work])?);
    let layers = [("lowerdir", &lower), ("upperdir", &upper), ("workdir", &work)]
        .map(|(key, fds)| (key, spell(fds)));
    let mut options: Vec<_> = layers.iter().map(|(key, value)| (*key, value.as_str())).collect();
    // Without `volatile`, unmounting syncs the whole disk.
    options.extend([("userxattr", ""), ("volatile", ""), ("index", "off"), ("xino", "off")]);
    file_system("overlay", &options, NO_DEVICES)
}

fn open_all(folders: &[impl AsRef<OsStr>]) -> io::Result<Vec<OwnedFd>> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    folders.iter().map(|path| Ok(openat(CWD, path.as_ref(), flags, Mode::empty())?)).collect()
}

/// By descriptor, as the option's syntax has no room for commas and colons.
fn spell(layers: &[OwnedFd]) -> String {
    let paths: Vec<_> =
        layers.iter().map(|fd| format!("/proc/self/fd/{}", fd.as_raw_fd())).collect();
    paths.join(":")
}

/// The cell's root, while the host's is still in force.
pub struct Root {
    top: OwnedFd,
    /// The folder that `/proc` covers. Layers kept there cost no mount, and no job sees them.
    covered: OwnedFd,
    masks: Cell<u32>,
}

impl Root {
    pub fn new() -> io::Result<Self> {
        let root = file_system("tmpfs", &[("mode", "0755")], NO_DEVICES)?;
        // Our own root stays the old one, so the host's paths still lead where they did.
        move_mount(&root, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
        for folder in ["proc", "run", "var", EMPTY_FOLDER] {
            mkdirat(&root, folder, Mode::from(0o755))?;
        }
        let covered = openat(&root, "proc", PATH_ONLY, Mode::empty())?;
        Ok(Self { top: root, covered, masks: Cell::new(0) })
    }

    /// `lower`, with a layer of whiteouts for `absent` just above its last.
    pub fn masked(&self, lower: &[OsString], absent: &[OsString]) -> io::Result<Vec<OsString>> {
        let Some((bottom, above)) = lower.split_last().filter(|_| !absent.is_empty()) else {
            return Ok(lower.to_vec());
        };
        let number = self.masks.replace(self.masks.get() + 1);
        let mask = format!("/proc/self/fd/{}/{number}", self.covered.as_raw_fd());
        std::fs::create_dir(&mask)?;
        super::whiteout::white_out(mask.as_ref(), bottom, absent)?;
        Ok([above, &[mask.into(), bottom.clone()]].concat())
    }

    pub fn layers(&self, lower: &[OsString]) -> io::Result<OwnedFd> {
        let mut layers = open_all(lower)?;
        // The kernel wants two layers at least.
        layers.push(openat(self, EMPTY_FOLDER, PATH_ONLY, Mode::empty())?);
        let options = [("lowerdir", &*spell(&layers)), ("userxattr", ""), ("xino", "off")];
        file_system("overlay", &options, NO_DEVICES | READ_ONLY)
    }

    /// The root of the cell that this process has joined, and a writable copy of its top mount.
    pub fn current() -> io::Result<(Self, Self)> {
        let how = OpenTreeFlags::OPEN_TREE_CLOEXEC;
        let copy = open_tree(CWD, "/", how | OpenTreeFlags::OPEN_TREE_CLONE)?;
        sys::make_mount_writable(copy.as_fd())?;
        let at = |top: OwnedFd| {
            io::Result::Ok(Self { covered: top.try_clone()?, top, masks: Cell::new(0) })
        };
        Ok((at(open_tree(CWD, "/", how)?)?, at(copy)?))
    }

    pub fn attach(&self, tree: &OwnedFd, at: &Path) -> io::Result<()> {
        mount_on(tree, &self.make_room(tree, at)?)
    }

    /// The folder or file to mount `tree` on.
    pub fn make_room(&self, tree: &OwnedFd, at: &Path) -> io::Result<OwnedFd> {
        let (parent, name) = self.parent_of(at, make)?;
        make(parent.as_fd(), name, is_folder(tree)?)
    }

    pub fn attach_file(&self, content: &[u8], at: &Path) -> io::Result<()> {
        self.with_file(content, |file| self.attach(file, at))
    }

    /// What is not there needs no cover.
    pub fn blank(&self, at: &Path) -> io::Result<()> {
        let open = |parent: BorrowedFd<'_>, name: &OsStr, _| {
            Ok(openat(parent, name, PATH_ONLY, Mode::empty())?)
        };
        let point =
            self.parent_of(at, open).and_then(|(parent, name)| open(parent.as_fd(), name, true));
        match point {
            Ok(point) if is_folder(&point)? => {
                mount_on(&bind(self, Path::new(EMPTY_FOLDER), READ_ONLY)?, &point)
            }
            Ok(point) => self.with_file(b"", |file| mount_on(file, &point)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// A link is a convenience. Where it cannot be made, the host's own is showing.
    pub fn link(&self, target: &OsStr, at: &Path) {
        let keep_links = |parent: BorrowedFd<'_>, name: &OsStr, _| {
            let _ = mkdirat(parent, name, Mode::from(0o755));
            Ok(openat(parent, name, PATH_ONLY | OFlags::DIRECTORY, Mode::empty())?)
        };
        if let Ok((parent, name)) = self.parent_of(at, keep_links) {
            let _ = rustix::fs::symlinkat(target, parent, name);
        }
    }

    fn with_file(
        &self,
        content: &[u8],
        attach: impl Fn(&OwnedFd) -> io::Result<()>,
    ) -> io::Result<()> {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        std::fs::File::from(openat(self, ".file", flags, Mode::from(0o644))?).write_all(content)?;
        attach(&bind(self, Path::new(".file"), READ_ONLY)?)?;
        Ok(unlinkat(self, ".file", AtFlags::empty())?)
    }

    fn parent_of<'a>(
        &self,
        at: &'a Path,
        descend: impl Fn(BorrowedFd<'_>, &OsStr, bool) -> io::Result<OwnedFd>,
    ) -> io::Result<(OwnedFd, &'a OsStr)> {
        let (Some(parent), Some(name)) = (at.parent(), at.file_name()) else {
            return Err(Errno::INVAL.into());
        };
        let mut folder = self.top.try_clone()?;
        for part in parent.components() {
            match part {
                Component::Normal(part) => folder = descend(folder.as_fd(), part, true)?,
                Component::RootDir => {}
                _ => return Err(Errno::INVAL.into()),
            }
        }
        Ok((folder, name))
    }
}

impl AsFd for Root {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.top.as_fd()
    }
}

fn mount_on(tree: &OwnedFd, point: &OwnedFd) -> io::Result<()> {
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(tree, "", point, "", flags)?)
}

fn is_folder(fd: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(fstat(fd)?.st_mode).is_dir())
}

/// Opens a folder or file to mount on. It is made if missing, in place of a link if need be.
fn make(parent: BorrowedFd<'_>, name: &OsStr, folder: bool) -> io::Result<OwnedFd> {
    match openat(parent, name, PATH_ONLY, Mode::empty()) {
        Ok(found) => match FileType::from_raw_mode(fstat(&found)?.st_mode) {
            FileType::Directory if folder => return Ok(found),
            FileType::Directory => unlinkat(parent, name, AtFlags::REMOVEDIR)?,
            kind if folder || kind.is_symlink() => unlinkat(parent, name, AtFlags::empty())?,
            _ => return Ok(found),
        },
        Err(Errno::NOENT) => {}
        Err(error) => return Err(error.into()),
    }
    if folder {
        mkdirat(parent, name, Mode::from(0o755))?;
    } else {
        rustix::fs::mknodat(parent, name, FileType::RegularFile, Mode::from(0o644), 0)?;
    }
    Ok(openat(parent, name, PATH_ONLY, Mode::empty())?)
}
