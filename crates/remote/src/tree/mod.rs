//! Files as they travel, either way. Whoever receives them trusts nothing in them.

mod scan;
mod write;

pub(crate) use scan::{Depth, Scanner, read_node};
pub(crate) use write::{Removal, write};

use crate::Fault;
use crate::fault::quote;
use crate::wire::{Entry, Node};
use pinion_gate::ProjectPath;
use pinion_gate::subtree::below;
use rustix::fs::{Mode, OFlags, ResolveFlags};
use sha2::Digest;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

const MAX_PATH_BYTES: usize = 4095;
const MAX_NAME_BYTES: usize = 255;
const MAX_ENTRIES: usize = 1 << 20;
/// What an entry counts against the disk limit, besides its content.
const ENTRY_BYTES: u64 = 512;

pub type Change = (ProjectPath, Node);
/// The paths of the project as it was sent.
pub type Base = HashSet<ProjectPath>;

pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(&chunk.valid().replace('%', "%25"));
        text.extend(chunk.invalid().iter().map(|&it| percent_encoding::percent_encode_byte(it)));
    }
    text
}

pub(crate) fn unescape(text: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(text).collect()
}

pub fn encode(changes: &[Change]) -> Vec<Entry> {
    let entry = |(path, is): &Change| Entry { path: escape(path.as_bytes()), is: is.clone() };
    changes.iter().map(entry).collect()
}

/// Accepts only paths in normal form, outside `.git`, each once and in order.
pub fn decode(entries: Vec<Entry>) -> Result<Vec<Change>, Fault> {
    let mut changes: Vec<Change> = Vec::new();
    for Entry { path: text, is } in entries {
        let bytes = unescape(&text);
        let bad = |what| Fault::schema(format_args!("{what}: {text}"));
        if bytes.starts_with(b"/") {
            return Err(Fault::Absolute(quote(&text)));
        }
        if bytes.split(|&byte| byte == b'/').any(|part| part == b"..") {
            return Err(Fault::Climbs(quote(&text)));
        }
        let fits = |path: &ProjectPath| {
            (1..=MAX_PATH_BYTES).contains(&path.as_bytes().len())
                && path.parts().all(|name| name.len() <= MAX_NAME_BYTES)
        };
        let path = ProjectPath::new(bytes).filter(fits).ok_or_else(|| bad("this is no path"))?;
        if path.in_git() {
            return Err(bad("git's own files do not travel"));
        }
        if changes.last().is_some_and(|(last, _)| *last >= path) {
            return Err(bad("a path is repeated or out of order"));
        }
        if !is_sound(&is) {
            return Err(bad("a mode, digest or link target is invalid"));
        }
        changes.push((path, is));
    }
    Ok(changes)
}

fn is_sound(node: &Node) -> bool {
    match node {
        Node::File { mode, sha256, .. } => {
            let is_hex = sha256.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
            *mode <= 0o777 && sha256.len() == 64 && is_hex
        }
        Node::Link { target } => {
            let target = unescape(target);
            (1..=MAX_PATH_BYTES).contains(&target.len()) && !target.contains(&0)
        }
        Node::Folder { mode } => *mode <= 0o777,
        Node::Gone => true,
    }
}

/// The size and digest of each file among `changes`, in their order.
pub(crate) fn files(changes: &[Change]) -> impl Iterator<Item = (&ProjectPath, u64, &str)> {
    changes.iter().filter_map(|(path, node)| match node {
        Node::File { size, sha256, .. } => Some((path, *size, sha256.as_str())),
        _ => None,
    })
}

/// All that was received for one tree. Every entry's parent is a folder in it.
#[derive(Default)]
pub struct Layer {
    nodes: BTreeMap<ProjectPath, Node>,
    bytes: u64,
}

impl Layer {
    /// Takes in changes that lie in real folders and fit in `max_bytes`. After a fault the layer
    /// is of no more use.
    pub fn accept(&mut self, changes: &[Change], max_bytes: u64) -> Result<(), Fault> {
        let weight = |node: &Node| match node {
            Node::File { size, .. } => size.saturating_add(ENTRY_BYTES),
            _ => ENTRY_BYTES,
        };
        if files(changes).any(|(_, size, _)| size > max_bytes) {
            return Err(Fault::Disk);
        }
        for (path, node) in changes {
            if path.parent().is_some_and(|up| !up.is_root() && self.folder_mode(&up).is_none()) {
                return Err(Fault::ThroughLink(quote(&path.to_string())));
            }
            if !matches!(node, Node::Folder { .. }) {
                let inside: Vec<_> = below(&self.nodes, path).map(|(it, _)| it.clone()).collect();
                for old in inside.iter().filter_map(|path| self.nodes.remove(path)) {
                    self.bytes -= weight(&old);
                }
            }
            self.bytes = self.bytes.checked_add(weight(node)).ok_or(Fault::Disk)?;
            self.bytes -= self.nodes.insert(path.clone(), node.clone()).as_ref().map_or(0, weight);
        }
        if self.bytes > max_bytes || self.nodes.len() > MAX_ENTRIES {
            return Err(Fault::Disk);
        }
        Ok(())
    }

    pub(crate) fn is_large(&self) -> bool {
        self.nodes.len() > scan::WORTH_WATCHING
    }

    /// The file, link or removal that was received for `path`.
    pub(crate) fn leaf(&self, path: &ProjectPath) -> Option<&Node> {
        self.nodes.get(path).filter(|node| !matches!(node, Node::Folder { .. }))
    }

    fn folder_mode(&self, path: &ProjectPath) -> Option<u32> {
        match self.nodes.get(path) {
            Some(Node::Folder { mode }) => Some(*mode),
            _ => None,
        }
    }
}

/// Opens `path` below `top`, through no link. With `O_PATH`, a link at its end is opened itself.
pub(crate) fn beneath(top: impl AsFd, path: &ProjectPath, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    Ok(rustix::fs::openat2(top, path.as_path(), flags, Mode::empty(), resolve)?)
}

/// Copies at most `size` bytes, and gives their count and digest.
pub(crate) fn copy_hashed(
    from: impl Read,
    size: u64,
    to: &mut dyn Write,
) -> io::Result<(u64, String)> {
    let (mut from, mut hasher, mut count) = (from.take(size), sha2::Sha256::new(), 0);
    let mut space = vec![0; size.clamp(1, 1 << 17) as usize];
    loop {
        let length = match from.read(&mut space) {
            Ok(0) => return Ok((count, pinion_fs::hex(&hasher.finalize()))),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            length => length?,
        };
        hasher.update(&space[..length]);
        to.write_all(&space[..length])?;
        count += length as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accept(layer: &mut Layer, entries: &[(&str, Node)]) -> Result<(), &'static str> {
        let entries =
            entries.iter().map(|(path, is)| Entry { path: (*path).into(), is: is.clone() });
        let changes = decode(entries.collect()).map_err(|fault| fault.reason().as_str())?;
        layer.accept(&changes, 1 << 20).map_err(|fault| fault.reason().as_str())
    }

    #[test]
    fn a_folder_that_became_a_link_takes_its_subfolders_along() {
        let (folder, link) = (Node::Folder { mode: 0o755 }, Node::Link { target: "b".into() });
        let mut layer = Layer::default();
        let folders = ["a", "a-b", "a/b"].map(|path| (path, folder.clone()));
        assert_eq!(accept(&mut layer, &folders), Ok(()));
        assert_eq!(accept(&mut layer, &[("a/b/c", Node::Gone)]), Ok(()));
        assert_eq!(accept(&mut layer, &[("a", link), ("a-b/c", Node::Gone)]), Ok(()));
        assert_eq!(accept(&mut layer, &[("a/b/c", Node::Gone)]), Err("remote-path-link"));
    }

    #[test]
    fn encoded_paths_are_judged_by_their_bytes() {
        for (path, reason) in [
            ("%2e%2e/a", "remote-path-climbs"),
            ("%2fa", "remote-path-absolute"),
            ("a%00", "remote-schema"),
            (".GIT", "remote-schema"),
            ("", "remote-schema"),
        ] {
            assert_eq!(accept(&mut Layer::default(), &[(path, Node::Gone)]), Err(reason));
        }
        assert_eq!(unescape(&escape(b"%41 \xff\xc3\xa9")), b"%41 \xff\xc3\xa9");
    }
}
