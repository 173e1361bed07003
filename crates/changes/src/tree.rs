//! A tree of files, read as nodes by their paths in the project. No link in it is followed.

use crate::node::{self, Node, PERMISSIONS};
use pinion_error::{Context, Error};
use pinion_fs::{Handle, Unreadable};
use pinion_gate::ProjectPath;
use rustix::fs::{FileType, Stat};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::Path;

pub(crate) struct Tree(pinion_fs::Tree);

impl Tree {
    pub fn open(root: &Path, unreadable: Unreadable) -> Result<Self, Error> {
        pinion_fs::Tree::open(root, unreadable)
            .map(Self)
            .context(format_args!("open {}", root.display()))
    }

    pub fn below(root: OwnedFd, unreadable: Unreadable) -> Self {
        Self(pinion_fs::Tree::below(root, unreadable))
    }

    /// `None` unless every part of `path` is a real folder.
    pub fn folder(&self, path: &ProjectPath) -> Result<Option<Handle>, Error> {
        self.0.folder(path.as_path()).context(format_args!("open {path}"))
    }

    pub fn parent(&self, path: &ProjectPath) -> Result<Option<Handle>, Error> {
        self.folder(&path.parent().unwrap_or_default())
    }

    /// To be called once a folder has been made, moved or removed.
    pub fn forget(&self) {
        self.0.forget();
    }

    pub fn stat(&self, path: &ProjectPath) -> Result<Option<Stat>, Error> {
        self.0.stat(path.as_path()).context(format_args!("read {path}"))
    }

    /// What stands at `path`, without a file's hash. An overlay's whiteout is nothing.
    pub fn unhashed(&self, path: &ProjectPath) -> Result<Option<Node>, Error> {
        let Some(stat) = self.stat(path)? else { return Ok(None) };
        let mode = stat.st_mode & PERMISSIONS;
        Ok(match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => {
                Some(Node::File { mode, size: stat.st_size.unsigned_abs(), hash: None })
            }
            FileType::Directory => Some(Node::Folder { mode }),
            FileType::Symlink => {
                let target = self.0.link_target(path.as_path());
                target.context(format_args!("read {path}"))?.map(|target| Node::Link { target })
            }
            FileType::CharacterDevice if stat.st_rdev == 0 => None,
            _ => Some(Node::Special),
        })
    }

    pub fn node(&self, path: &ProjectPath) -> Result<Option<Node>, Error> {
        let mut node = self.unhashed(path)?;
        if let Some(Node::File { size, hash, .. }) = &mut node
            && let Some(file) = self.file(path)?
        {
            let read = node::stream(&file, *size, |_| Ok(()));
            *hash = Some(read.context(format_args!("read {path}"))?);
        }
        Ok(node)
    }

    /// Opens a regular file. `None` if there is none, or if it is unreadable and to be left so.
    pub fn file(&self, path: &ProjectPath) -> Result<Option<File>, Error> {
        self.0.file(path.as_path()).context(format_args!("read {path}"))
    }

    /// The content of `path`, if it is still that of `node`.
    pub fn content(&self, path: &ProjectPath, node: &Node) -> Result<Option<Vec<u8>>, Error> {
        let Some(file) = self.file(path)? else { return Ok(None) };
        node::content(&file, node).context(format_args!("read {path}"))
    }

    /// What the folder holds; nothing if there is no such folder.
    pub fn children(&self, path: &ProjectPath) -> Result<Vec<ProjectPath>, Error> {
        let names = self.0.names(path.as_path()).context(format_args!("list {path}"))?;
        Ok(names.iter().filter_map(|name| path.join(name)).collect())
    }
}
