//! One side of a change, as `diff` and patches read it.

use crate::copies::Copies;
use crate::node::{self, Node};
use crate::three_way::is_text;
use crate::tree::Tree;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_view::BaseEntry;
use rustix::fs::{CWD, OFlags};
use std::fs::File;
use std::path::{Path, PathBuf};

/// A larger file is treated as binary, so that it is never held in memory.
pub(crate) const MAX_TEXT_BYTES: u64 = 8 << 20;

/// What the job started from at a path that the person has changed since.
pub(crate) enum BaseVersion {
    Kept { node: Option<Node>, file: PathBuf },
    NotKept,
}

impl BaseVersion {
    pub fn read(entry: BaseEntry) -> Result<Self, Error> {
        let without_file = |node| Self::Kept { node, file: PathBuf::new() };
        Ok(match entry {
            BaseEntry::Absent => without_file(None),
            BaseEntry::Special => without_file(Some(Node::Special)),
            BaseEntry::Folder { mode } => without_file(Some(Node::Folder { mode })),
            BaseEntry::Link { target: Some(target) } => without_file(Some(Node::Link { target })),
            BaseEntry::File { mode, size, content: Some(file) } => {
                let hash = node::stream(&open(&file)?, size, |_| Ok(()));
                let hash = Some(hash.context(format_args!("read {}", file.display()))?);
                Self::Kept { node: Some(Node::File { mode, size, hash }), file }
            }
            BaseEntry::Link { target: None } | BaseEntry::File { content: None, .. } => {
                Self::NotKept
            }
        })
    }

    pub fn version<'a>(&'a self, path: &'a ProjectPath) -> Option<Version<'a>> {
        let Self::Kept { node, file } = self else { return None };
        Some(Version { path, node: node.as_ref(), place: Place::Base(file) })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub path: &'a ProjectPath,
    pub node: Option<&'a Node>,
    pub place: Place<'a>,
}

/// Where a version's content is.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Project(&'a Tree),
    Job(&'a Tree),
    /// The job's, as it was when it was read.
    Copy(&'a Copies),
    Base(&'a Path),
}

impl Version<'_> {
    /// The same version, or nothing if its node is not `wanted`.
    pub fn filter(self, wanted: impl Fn(&Node) -> bool) -> Self {
        Self { node: self.node.filter(|node| wanted(node)), ..self }
    }

    pub fn size(self) -> u64 {
        node::size(self.node)
    }

    pub fn file(self) -> Result<Option<File>, Error> {
        match self.place {
            Place::Project(tree) | Place::Job(tree) => tree.file(self.path),
            Place::Copy(copies) => {
                let copy = self.node.map_or(Ok(None), |node| copies.open(node));
                copy.context(format_args!("read {}", self.path))
            }
            Place::Base(file) => open(file).map(Some),
        }
    }

    /// The bytes as git sees them, unless they are too many, or no longer what was hashed.
    pub fn bytes(self) -> Result<Option<Vec<u8>>, Error> {
        match self.node {
            Some(Node::File { size, .. }) if *size > MAX_TEXT_BYTES => Ok(None),
            Some(node @ Node::File { .. }) => {
                let content = self.file()?.map_or(Ok(None), |file| node::content(&file, node));
                content.context(format_args!("read {}", self.path))
            }
            Some(Node::Link { target }) => Ok(Some(target.clone())),
            _ => Ok(Some(Vec::new())),
        }
    }

    pub fn text(self) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.bytes()?.filter(|bytes| is_text(bytes)))
    }
}

fn open(file: &Path) -> Result<File, Error> {
    let opened = pinion_fs::open_file(CWD, file, OFlags::NOFOLLOW);
    Ok(opened.context(format_args!("read {}", file.display()))?.0)
}
