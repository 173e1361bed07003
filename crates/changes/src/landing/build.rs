//! Building one new file, link or folder in its slot.

use super::staging::Staging;
use crate::error::Error;
use crate::node::{self, Node, Stamp};
use crate::step::Step;
use pinion_error::Context;
use pinion_gate::ProjectPath;
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, Uid, XattrFlags};
use rustix::io::Errno;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};

pub(super) const SET_GROUP: u32 = 0o2000;

/// Where the new side of each step comes from.
pub(crate) trait Source {
    fn open(&self, path: &ProjectPath, node: &Node) -> Result<File, Error>;

    /// The owner, whole mode and time to restore.
    fn stamp(&self, path: &ProjectPath) -> Option<Stamp>;

    /// The person's refs that move too.
    fn refs(&self) -> Result<Vec<pinion_git::Move>, Error>;
}

pub(super) struct Builder<'a> {
    pub staging: &'a Staging<'a>,
    pub source: &'a dyn Source,
    pub is_root: bool,
}

impl Builder<'_> {
    pub fn build(&self, step: &Step, node: &Node, slot: &ProjectPath) -> Result<(), Error> {
        let path = &step.path;
        let holding =
            self.staging.slots.parent(slot)?.ok_or_else(|| Error::ProjectMoved(path.clone()))?;
        let restored = self.source.stamp(path);
        let own = || {
            self.own(&holding, slot.name(), restored.or(step.was))
                .context(format_args!("write {path}"))
        };
        match node {
            Node::File { mode, .. } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let file = fs::openat(&holding, slot.name(), flags, Mode::RUSR | Mode::WUSR);
                let file = File::from(file.context(format_args!("write {path}"))?);
                if !node::copy(&self.source.open(path, node)?, &file, node)
                    .context(format_args!("write {path}"))?
                {
                    return Err(Error::JobMoved(path.clone()));
                }
                if matches!(step.delta.old, Some(Node::File { .. }))
                    && let Some(old) = self.staging.project.file(path)?
                {
                    copy_attributes(&old, &file);
                }
                // A change of owner clears set-id bits, so the mode comes after it.
                own()?;
                let mode = restored.map_or(*mode, |stamp| stamp.mode);
                fs::fchmod(&file, Mode::from_raw_mode(mode))
                    .context(format_args!("write {path}"))?;
                // Build tools go by time, and would keep what they made from the content that goes.
                let replaces = matches!(step.delta.old, Some(Node::File { .. }))
                    && !node::same_content(step.delta.old.as_ref(), Some(node));
                if let Some(stamp) = restored.filter(|_| !replaces) {
                    fs::futimens(&file, &stamp.times()).context(format_args!("write {path}"))?;
                }
                if self.staging.syncs_each_file() {
                    file.sync_all().context(format_args!("write {path}"))?;
                }
            }
            Node::Link { target } => {
                fs::symlinkat(target.as_slice(), &holding, slot.name())
                    .context(format_args!("write {path}"))?;
                own()?;
                if let Some(stamp) = restored {
                    fs::utimensat(&holding, slot.name(), &stamp.times(), AtFlags::SYMLINK_NOFOLLOW)
                        .context(format_args!("write {path}"))?;
                }
            }
            Node::Folder { mode } => {
                fs::mkdirat(&holding, slot.name(), Mode::RWXU)
                    .context(format_args!("make {path}"))?;
                own()?;
                let folder = self
                    .staging
                    .slots
                    .folder(slot)?
                    .ok_or(Errno::NOENT)
                    .context(format_args!("make {path}"))?;
                // A shared project hands its group down by this bit, as for any new folder.
                let inherited =
                    fs::fstat(&folder).context(format_args!("make {path}"))?.st_mode & SET_GROUP;
                let mode = restored.map_or(mode | inherited, |stamp| stamp.mode);
                pinion_fs::set_mode(folder.as_fd(), mode | 0o700)
                    .context(format_args!("make {path}"))?;
            }
            Node::Carried { .. } => {}
            Node::Special => Err(Errno::INVAL).context(format_args!("write {path}"))?,
        }
        Ok(())
    }

    /// What replaces something takes its owner. For root, what is new takes its folder's.
    fn own(&self, holding: &OwnedFd, name: &[u8], like: Option<Stamp>) -> Result<(), Errno> {
        let like = match like {
            Some(stamp) => stamp,
            None if self.is_root => Stamp::of(&fs::statat(holding, "..", AtFlags::empty())?),
            None => return Ok(()),
        };
        let owner = self.is_root.then(|| Uid::from_raw(like.uid));
        let group = Some(Gid::from_raw(like.gid));
        match fs::chownat(holding, name, owner, group, AtFlags::SYMLINK_NOFOLLOW) {
            // Not one of this user's groups, or a file system without owners.
            Err(Errno::PERM | Errno::INVAL | Errno::OPNOTSUPP) => Ok(()),
            done => done,
        }
    }
}

/// Keeps access lists and labels, as editing in place would. Capabilities are like set-id bits.
fn copy_attributes(from: &File, to: &File) {
    let mut names = [0; 4096];
    let length = fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    let kept = |name: &&[u8]| {
        name.starts_with(b"user.")
            || matches!(*name, b"system.posix_acl_access" | b"security.selinux")
    };
    for name in names[..length].split(|&byte| byte == 0).filter(kept) {
        let mut value = vec![0; 64 << 10];
        if let Ok(length) = fs::fgetxattr(from, name, &mut value[..]) {
            let _ = fs::fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}
