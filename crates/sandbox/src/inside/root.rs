//! Building a cell's root folder, and moving into it.

use super::mounts::{self, NO_DEVICES, NO_PROGRAMS, READ_ONLY, Root};
use crate::protocol::Handle;
use crate::spec::Kind;
use crate::{Mount, Spec, process_tree, sys};
use pinion_error::{Context, Error};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{
    FsPickFlags, MountPropagationFlags, UnmountFlags, fspick, mount_change, unmount,
};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

/// What every cell has.
pub struct Base {
    root: Root,
    proc: OwnedFd,
}

impl Base {
    pub fn new() -> Result<Self, Error> {
        // Nothing that the host mounts later may appear in here.
        mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
            .context("make the mounts private")?;
        let root = Root::new().context("mount the sandbox's root")?;
        let proc = proc(&root).context("mount /proc")?;
        devices(&root).context("set up /dev")?;
        Ok(Self { root, proc })
    }
}

pub fn enter(base: Base, spec: &Spec, handles: &mut Vec<(Handle, OwnedFd)>) -> Result<(), Error> {
    let Base { root, proc } = base;
    let size = spec.shared_memory_bytes.map_or("50%".into(), |bytes| bytes.to_string());
    mounts::file_system("tmpfs", &[("size", &size)], NO_DEVICES)
        .and_then(|memory| root.attach(&memory, Path::new("/dev/shm")))
        .context("mount /dev/shm")?;

    let (links, others): (Vec<_>, Vec<_>) =
        spec.mounts.iter().partition(|mount| matches!(mount.kind, Kind::Link(_)));
    for mount in others.into_iter().chain(links) {
        add(&root, mount, handles).context(format_args!("mount {}", mount.at().display()))?;
    }
    for (handle, name) in
        [(Handle::UserNamespace, "self/ns/user"), (Handle::MountNamespace, "self/ns/mnt")]
    {
        let namespace = rustix::fs::openat(&proc, name, OFlags::CLOEXEC, Mode::empty());
        handles.push((handle, namespace.context("open the sandbox's namespaces")?));
    }
    handles.push((Handle::Proc, process_tree::open_folder(&proc, ".").context("open /proc")?));

    sys::restrict_mount(root.as_fd(), READ_ONLY, false).context("make the root read-only")?;
    rustix::process::fchdir(&root).context("enter the new root")?;
    rustix::process::pivot_root(".", ".").context("change the root")?;
    unmount(".", UnmountFlags::DETACH).context("drop the host's mounts")?;
    rustix::process::chdir("/").context("enter the new root")
}

fn proc(root: &Root) -> std::io::Result<OwnedFd> {
    // The kernel lets uid 0 write to /proc/sys without any capability.
    let flags =
        NO_PROGRAMS | NO_DEVICES | if rustix::process::geteuid().is_root() { READ_ONLY } else { 0 };
    let proc = mounts::file_system("proc", &[], flags)?;
    root.attach(&proc, Path::new("/proc"))?;
    Ok(proc)
}

fn devices(root: &Root) -> std::io::Result<()> {
    for device in ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"]
    {
        // Read-only still lets the device be written, but not its owner or mode be changed.
        match mounts::bind(CWD, Path::new(device), READ_ONLY | NO_PROGRAMS) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            node => root.attach(&node?, Path::new(device))?,
        }
    }
    let terminals = [("ptmxmode", "0666"), ("mode", "0620"), ("max", "256")];
    root.attach(&mounts::file_system("devpts", &terminals, NO_PROGRAMS)?, Path::new("/dev/pts"))?;
    for (name, target) in [
        ("dev/ptmx", "pts/ptmx"),
        ("dev/fd", "/proc/self/fd"),
        ("dev/stdin", "/proc/self/fd/0"),
        ("dev/stdout", "/proc/self/fd/1"),
        ("dev/stderr", "/proc/self/fd/2"),
    ] {
        rustix::fs::symlinkat(target, root, name)?;
    }
    Ok(())
}

pub fn add(
    root: &Root,
    mount: &Mount,
    handles: &mut Vec<(Handle, OwnedFd)>,
) -> std::io::Result<()> {
    let at = mount.at();
    let tree = match &mount.kind {
        Kind::ReadOnly(source) => mounts::bind(CWD, source.as_ref(), READ_ONLY | NO_DEVICES)?,
        Kind::Writable(source) => mounts::bind(CWD, source.as_ref(), NO_DEVICES)?,
        Kind::Layers { lower } => {
            match (root.layers(&root.masked(lower, &mount.absent)?), &lower[..]) {
                // A folder with a mount inside cannot be a layer. With nothing to hide, bind it.
                (Err(_), [source]) => mounts::bind(CWD, source.as_ref(), READ_ONLY | NO_DEVICES)?,
                (merged, _) => merged?,
            }
        }
        Kind::Overlay { lower, upper, work } => {
            mounts::overlay(&root.masked(lower, &mount.absent)?, upper, work)?
        }
        Kind::InMemory { lower, hidden, bytes } => {
            // A folder that is hidden whole has no room for whiteouts.
            let absent = (mount.absent.iter())
                .filter(|path| !hidden.iter().any(|folder| Path::new(path).starts_with(folder)));
            let hidden: Vec<_> = hidden.iter().chain(absent).cloned().collect();
            let (tree, store) = super::memory::overlay(root, lower, &hidden, *bytes)?;
            handles.extend(bytes.map(|_| (Handle::Store(mount.at.clone()), store)));
            tree
        }
        Kind::Memory => mounts::file_system("tmpfs", &[], NO_DEVICES)?,
        Kind::Lent { writable } => {
            let tree = mount.lent.as_ref().ok_or(Errno::BADF)?.try_clone()?;
            if !writable {
                sys::restrict_mount(tree.as_fd(), READ_ONLY, true)?;
            }
            tree
        }
        Kind::File(content) => return root.attach_file(content, at),
        Kind::Blank => return root.blank(at),
        Kind::Link(target) => {
            root.link(target, at);
            return Ok(());
        }
    };
    root.attach(&tree, at)?;
    if matches!(mount.kind, Kind::Overlay { .. } | Kind::InMemory { bytes: Some(_), .. }) {
        let flags = FsPickFlags::FSPICK_EMPTY_PATH | FsPickFlags::FSPICK_CLOEXEC;
        handles.push((Handle::Overlay, fspick(&tree, "", flags)?));
    }
    if mount.is_writable() {
        handles.push((Handle::Tree(mount.at.clone()), tree));
    }
    Ok(())
}
