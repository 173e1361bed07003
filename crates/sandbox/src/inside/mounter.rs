//! Adding mounts to a cell that runs. Its init has given up the power to, so this process does it,
//! and exits. It is in no PID namespace of the cell's, so no command can see it.

use super::mounts::{self, Root};
use crate::spec::Kind;
use crate::{Channel, Mount, sys};
use pinion_error::{Context, Error};
use rustix::io::Errno;
use rustix::mount::{MountPropagationFlags, mount_change};
use rustix::thread::{LinkNameSpaceType as Namespace, move_into_link_name_space as join};
use std::os::fd::{AsFd, OwnedFd};

pub fn main(host: Channel) {
    let Ok((mounts, fds)) = host.receive::<Vec<Mount>>() else { return };
    let Ok([user, cell]) = <[OwnedFd; 2]>::try_from(fds) else { return };
    let _ = host.send(&add(&mounts, &user, &cell), &[]);
}

fn add(mounts: &[Mount], user: &OwnedFd, cell: &OwnedFd) -> Result<(), Error> {
    // The sources are in the host's tree, which the cell has dropped. So they are mounted in a copy.
    join(user.as_fd(), Some(Namespace::User)).context("join the sandbox")?;
    sys::unshare().context("create a mount namespace")?;
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context("make the mounts private")?;
    let staging = Root::new().context("mount a scratch root")?;
    let mut trees = Vec::new();
    for mount in mounts.iter().filter(|mount| !matches!(mount.kind, Kind::Link(_))) {
        let at = mount.at();
        let tree = super::root::add(&staging, mount, &mut Vec::new())
            .and_then(|()| mounts::bind(&staging, at.strip_prefix("/").unwrap_or(at), 0));
        trees.push((at, tree.context(format_args!("mount {}", at.display()))?));
    }

    join(cell.as_fd(), Some(Namespace::Mount)).context("join the sandbox")?;
    let (root, writable) = Root::current().context("open the sandbox's root")?;
    for (at, tree) in trees {
        let attached = root.attach(&tree, at).or_else(|error| match error.raw_os_error() {
            Some(code) if code == Errno::ROFS.raw_os_error() => {
                writable.make_room(&tree, at).and_then(|_| root.attach(&tree, at))
            }
            _ => Err(error),
        });
        attached.context(format_args!("mount {}", at.display()))?;
    }
    for mount in mounts {
        if let Kind::Link(target) = &mount.kind {
            [&root, &writable].iter().for_each(|root| root.link(target, mount.at()));
        }
    }
    Ok(())
}
