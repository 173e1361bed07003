//! Writes accepted changes below a folder, without following a link.

use super::{Base, Change, Layer, beneath, unescape};
use crate::wire::Node;
use pinion_fs::by_handle;
use pinion_gate::ProjectPath;
use pinion_view::{Layout, Workspace, remove_tree};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// How the tree shows that a path is gone.
#[derive(Clone, Copy)]
pub enum Removal<'a> {
    Unlink,
    /// Only what was sent can be removed: the other end never saw the rest.
    Whiteout(&'a Base),
}

impl<'a> Removal<'a> {
    pub fn of(workspace: &Workspace, base: &'a Base) -> Self {
        if workspace.layout() == Layout::Overlay { Self::Whiteout(base) } else { Self::Unlink }
    }
}

/// `layer` has accepted `changes`. `fill` writes the content of a given size and digest.
pub fn write(
    root: &Path,
    removal: Removal<'_>,
    layer: &Layer,
    changes: &[Change],
    mut fill: impl FnMut(u64, &str, &mut File) -> io::Result<()>,
) -> io::Result<()> {
    let top = File::open(root)?;
    let set_mode = |path: &ProjectPath, mode| {
        let folder = beneath(&top, path, OFlags::PATH | OFlags::DIRECTORY)?;
        io::Result::Ok(fs::chmod(by_handle(&folder), Mode::from_raw_mode(mode))?)
    };
    // Folders stay open to their owner until all in them is written.
    let mut modes = BTreeMap::new();
    for (path, node) in changes {
        let above = std::iter::successors(path.parent(), ProjectPath::parent);
        let closed: Vec<_> =
            above.take_while(|it| !it.is_root() && !modes.contains_key(it)).collect();
        for folder in closed.into_iter().rev() {
            let mode = layer.folder_mode(&folder).ok_or(io::ErrorKind::NotADirectory)?;
            set_mode(&folder, 0o700)?;
            modes.insert(folder, mode);
        }
        let parent = path.parent().unwrap_or_default();
        let (parent, name) =
            (beneath(&top, &parent, OFlags::PATH | OFlags::DIRECTORY)?, path.name());
        let found = fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW).ok();
        let stays = matches!(node, Node::Folder { .. })
            && found.is_some_and(|found| FileType::from_raw_mode(found.st_mode).is_dir());
        if found.is_some() && !stays {
            remove_tree(&by_handle(&parent).join(OsStr::from_bytes(name)))?;
        }
        match (node, removal) {
            (Node::Folder { mode }, _) => {
                if stays {
                    set_mode(path, 0o700)?;
                } else {
                    fs::mkdirat(&parent, name, Mode::RWXU)?;
                }
                modes.insert(path.clone(), *mode);
            }
            (Node::File { mode, size, sha256 }, _) => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(fs::openat(&parent, name, flags, Mode::RUSR)?);
                fill(*size, sha256, &mut file)?;
                fs::fchmod(&file, Mode::from_raw_mode(*mode))?;
            }
            (Node::Link { target }, _) => fs::symlinkat(unescape(target), &parent, name)?,
            (Node::Gone, Removal::Whiteout(base)) if base.contains(path) => {
                fs::mknodat(&parent, name, FileType::CharacterDevice, Mode::empty(), 0)?;
            }
            (Node::Gone, _) => {}
        }
    }
    modes.iter().rev().try_for_each(|(path, mode)| set_mode(path, *mode))
}
