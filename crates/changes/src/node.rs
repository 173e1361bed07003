//! What stands at a path, as far as `diff` compares it.

use pinion_fs::hex;
use pinion_gate::ProjectPath;
use rustix::fs::{Stat, Timespec, Timestamps, UTIME_OMIT};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

/// The mode bits that are compared and that land. Set-id bits are not among them.
pub(crate) const PERMISSIONS: u32 = 0o1777;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Node {
    /// `hash` is missing if the content was not read.
    File {
        mode: u32,
        size: u64,
        hash: Option<String>,
    },
    Link {
        target: Vec<u8>,
    },
    Folder {
        mode: u32,
    },
    /// A FIFO, socket or device.
    Special,
    /// Whatever the project has at one end of a rename, which is neither read nor copied.
    Carried {
        #[serde(with = "crate::stored::path")]
        other: ProjectPath,
    },
}

pub(crate) fn is_folder(node: &Option<Node>) -> bool {
    matches!(node, Some(Node::Folder { .. }))
}

/// Whether something other than a folder is there.
pub(crate) fn is_leaf(node: &Option<Node>) -> bool {
    node.is_some() && !is_folder(node)
}

pub(crate) fn same_content(old: Option<&Node>, new: Option<&Node>) -> bool {
    match (old, new) {
        (Some(Node::File { hash: old, .. }), Some(Node::File { hash: new, .. })) => old == new,
        _ => old == new,
    }
}

pub(crate) fn size(node: Option<&Node>) -> u64 {
    if let Some(Node::File { size, .. }) = node { *size } else { 0 }
}

pub(crate) fn hash(node: &Node) -> Option<&str> {
    if let Node::File { hash, .. } = node { hash.as_deref() } else { None }
}

/// One path, before and after.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Delta {
    pub old: Option<Node>,
    pub new: Option<Node>,
}

impl Delta {
    pub fn only_folders(&self) -> bool {
        !is_leaf(&self.old) && !is_leaf(&self.new)
    }

    /// The other end of the rename, if this is one end of it.
    pub fn other_half(&self) -> Option<&ProjectPath> {
        match self.old.as_ref().or(self.new.as_ref())? {
            Node::Carried { other } => Some(other),
            _ => None,
        }
    }

    pub fn removes_folder(&self) -> bool {
        is_folder(&self.old) && !is_folder(&self.new)
    }

    pub fn removes_leaf(&self) -> bool {
        is_leaf(&self.old) && !is_leaf(&self.new)
    }

    /// Whether one folder stays, with another mode.
    pub fn keeps_folder(&self) -> bool {
        is_folder(&self.old) && is_folder(&self.new)
    }
}

/// In this order a folder comes before all that it holds.
pub(crate) type Deltas = BTreeMap<ProjectPath, Delta>;

/// What `undo` restores although `diff` does not compare it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    pub mtime: (i64, u32),
}

impl Stamp {
    pub fn of(stat: &Stat) -> Self {
        let mtime = (stat.st_mtime, u32::try_from(stat.st_mtime_nsec).unwrap_or(0));
        Self { uid: stat.st_uid, gid: stat.st_gid, mode: stat.st_mode & 0o7777, mtime }
    }

    pub fn times(&self) -> Timestamps {
        Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            last_modification: Timespec { tv_sec: self.mtime.0, tv_nsec: self.mtime.1.into() },
        }
    }
}

/// Hands the first `size` bytes to `each` in pieces, and returns their hash. The bound keeps a
/// file that is still growing from being read for ever.
pub(crate) fn stream(
    file: &File,
    size: u64,
    mut each: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<String> {
    let mut buffer = vec![0; size.min(256 << 10) as usize];
    let mut hasher = Sha256::new();
    let mut rest = file.take(size);
    loop {
        let count = match rest.read(&mut buffer) {
            Ok(0) => return Ok(hex(&hasher.finalize())),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            count => count?,
        };
        hasher.update(&buffer[..count]);
        each(&buffer[..count])?;
    }
}

/// All of `file`, if it is the content of `node`.
pub(crate) fn content(file: &File, node: &Node) -> io::Result<Option<Vec<u8>>> {
    let Node::File { size, hash: Some(hash), .. } = node else { return Ok(None) };
    let mut content = Vec::new();
    let found = stream(file, *size, |piece| content.write_all(piece))?;
    Ok((found == *hash).then_some(content))
}

/// Copies into an empty file, and tells whether the content was that of `node`.
/// Long runs of zeros become holes, so a sparse file does not fill the disk.
pub(crate) fn copy(from: &File, to: &File, node: &Node) -> io::Result<bool> {
    let Node::File { size, hash: Some(hash), .. } = node else { return Ok(false) };
    let (mut offset, mut hole) = (0, false);
    let found = stream(from, *size, |piece| {
        hole = piece.len() >= 4096 && piece.iter().all(|&byte| byte == 0);
        if !hole {
            to.write_all_at(piece, offset)?;
        }
        offset += piece.len() as u64;
        Ok(())
    })?;
    if hole {
        to.set_len(offset)?;
    }
    Ok(found == *hash)
}

/// The folders above `path`, nearest first, the root last.
pub(crate) fn ancestors(path: &ProjectPath) -> impl Iterator<Item = ProjectPath> + use<> {
    std::iter::successors(path.parent(), ProjectPath::parent)
}

/// `path`, which is at or below `from`, at the same place below `to`.
pub(crate) fn rebased(
    path: &ProjectPath,
    from: &ProjectPath,
    to: &ProjectPath,
) -> Option<ProjectPath> {
    to.join(&path.parts().skip(from.parts().count()).collect::<Vec<_>>().join(&b'/'))
}
