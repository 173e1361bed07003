//! A commit's text, and copies of it with other parents or a signature.

use crate::cursor::Cursor;
use crate::id::{Hash, ObjectId};

#[derive(Clone)]
pub struct Commit {
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    /// `Name <address> seconds zone`, as is `committer`.
    pub author: Vec<u8>,
    pub committer: Vec<u8>,
    encoding: Option<Vec<u8>>,
    pub message: Vec<u8>,
}

impl Commit {
    pub fn new(tree: ObjectId, parents: Vec<ObjectId>, who: &[u8], message: &[u8]) -> Self {
        let (author, committer) = (who.to_vec(), who.to_vec());
        Self { tree, parents, author, committer, encoding: None, message: message.into() }
    }

    /// Other headers are dropped: a signature would not fit a copy.
    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut from = Cursor(bytes.strip_prefix(b"tree ")?);
        let mut commit = Self::new(ObjectId::from_hex(from.until(b'\n')?)?, Vec::new(), b"", b"");
        // As for git, only the lines that follow the tree name parents.
        while let Some(rest) = from.0.strip_prefix(b"parent ") {
            from = Cursor(rest);
            commit.parents.push(ObjectId::from_hex(from.until(b'\n')?)?);
        }
        commit.author = from.until(b'\n')?.strip_prefix(b"author ")?.into();
        commit.committer = from.until(b'\n')?.strip_prefix(b"committer ")?.into();
        while let Some(line) = from.until(b'\n').filter(|line| !line.is_empty()) {
            commit.encoding = commit.encoding.or(line.strip_prefix(b"encoding ").map(Vec::from));
        }
        commit.message = from.0.into();
        Some(commit)
    }

    pub fn subject(&self) -> &[u8] {
        self.message.split(|&byte| byte == b'\n').next().unwrap_or_default()
    }

    pub fn to_bytes(&self, signature: Option<&[u8]>) -> Vec<u8> {
        let mut out = format!("tree {}\n", self.tree).into_bytes();
        self.parents.iter().for_each(|parent| out.extend(format!("parent {parent}\n").bytes()));
        let signed = if self.tree.hash == Hash::Sha1 { "gpgsig" } else { "gpgsig-sha256" };
        let headers = [
            ("author", Some(&self.author[..])),
            ("committer", Some(&self.committer[..])),
            ("encoding", self.encoding.as_deref()),
            (signed, signature.map(<[u8]>::trim_ascii_end)),
        ];
        for (name, value) in headers.into_iter().filter_map(|(name, it)| Some((name, it?))) {
            out.extend(name.bytes());
            for line in value.split(|&byte| byte == b'\n') {
                out.extend([b" ", line, b"\n"].concat());
            }
        }
        [&out[..], b"\n", &self.message].concat()
    }
}
