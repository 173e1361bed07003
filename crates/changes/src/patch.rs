//! The changes in git's patch format.

use crate::change::Class;
use crate::changes::Changes;
use crate::error::Error;
use crate::node::{self, Node};
use crate::selection::Selection;
use crate::text;
use crate::tree::Tree;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use pinion_error::Context;
use pinion_fs::hex;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{Entry, Secrecy, secrecy};
use sha2::Digest;
use std::io::{self, Read, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    /// The project's version is hidden or unreadable.
    Unquotable,
    Secret,
}

impl Changes {
    /// Writes every file and link that can land, held or not, and returns those left out. A patch
    /// gets published, so content with a secret is in it only if `selection` accepts it.
    pub fn write_patch(
        &self,
        selection: &Selection,
        out: &mut dyn Write,
    ) -> Result<Vec<(ProjectPath, LeftOut)>, Error> {
        let mut left_out = Vec::new();
        let mut patch = Patch { changes: self, out, sha256: self.repository_uses_sha256() };
        for (path, delta) in &self.found.deltas {
            let tracked = |node: &&Node| git_mode(node).is_some();
            let (old, new) =
                (delta.old.as_ref().filter(tracked), delta.new.as_ref().filter(tracked));
            let is_link = |node| matches!(node, &Node::Link { .. });
            let revealed = secrecy(&self.gate.plan().files, path, Entry::File) == Secrecy::Revealed;
            let secret = self.holds_secret(path) || revealed && old.is_some();
            let unread = matches!(old, Some(Node::File { hash: None, .. }));
            match (old, new) {
                (Some(_), _) if unread || self.hidden.contains(path) => {
                    left_out.push((path.clone(), LeftOut::Unquotable));
                }
                _ if secret && !self.accepts_secret(path, selection) => {
                    left_out.push((path.clone(), LeftOut::Secret));
                }
                (Some(from), Some(to)) if is_link(from) != is_link(to) => {
                    patch.file(path, old, None)?;
                    patch.file(path, None, new)?;
                }
                _ => patch.file(path, old, new)?,
            }
        }
        Ok(left_out)
    }

    /// Accepting a folder of scratch is how it gets listed at all, and says nothing of its secrets.
    fn accepts_secret(&self, path: &ProjectPath, selection: &Selection) -> bool {
        match self.change(path) {
            Some(change) if change.class == Class::Scratch => selection.accepts_by_name(path),
            _ => selection.accepts(path),
        }
    }

    fn repository_uses_sha256(&self) -> bool {
        let config =
            ProjectPath::new(".git/config").and_then(|path| self.project.file(&path).ok()?);
        let mut text = String::new();
        config.is_some_and(|file| file.take(1 << 20).read_to_string(&mut text).is_ok())
            && text.lines().any(|line| line.trim().eq_ignore_ascii_case("objectformat = sha256"))
    }
}

struct Patch<'a> {
    changes: &'a Changes,
    out: &'a mut dyn Write,
    sha256: bool,
}

/// One side of a binary patch.
#[derive(Clone, Copy)]
struct Blob<'a> {
    tree: &'a Tree,
    path: &'a ProjectPath,
    node: Option<&'a Node>,
    moved: fn(ProjectPath) -> Error,
}

impl Patch<'_> {
    fn file(
        &mut self,
        path: &ProjectPath,
        old: Option<&Node>,
        new: Option<&Node>,
    ) -> Result<(), Error> {
        let same = node::same_content(old, new);
        let modes = match (old.and_then(git_mode), new.and_then(git_mode)) {
            (None, Some(mode)) => format!("new file mode {mode}\n"),
            (Some(mode), None) => format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
            // Git knows only the owner's execute bit.
            _ if same => return Ok(()),
            _ => String::new(),
        };
        // Wherever `git apply` runs, it reads paths from the repository's top.
        let parts: Vec<_> = self.changes.lead.parts().chain(path.parts()).collect();
        let (a, b) = (quoted("a/", &parts.join(&b'/')), quoted("b/", &parts.join(&b'/')));
        self.put(format!("diff --git {a} {b}\n{modes}").as_bytes())?;
        if same {
            return Ok(());
        }
        let Changes { project, job, .. } = self.changes;
        let (Some(from), Some(to)) = (text::text(project, path, old)?, text::text(job, path, new)?)
        else {
            let old = Blob { tree: project, path, node: old, moved: Error::ProjectMoved };
            return self.binary(old, Blob { tree: job, path, node: new, moved: Error::JobMoved });
        };
        let hunks = text::hunks(&from, &to);
        if !hunks.is_empty() {
            let name = |name, node: Option<_>| node.map_or("/dev/null", |_| name);
            self.put(format!("--- {}\n+++ {}\n", name(&a, old), name(&b, new)).as_bytes())?;
        }
        for hunk in hunks {
            self.put(format!("{}\n", hunk.header).as_bytes())?;
            for line in hunk.lines {
                let end = if line.text.ends_with(b"\n") {
                    ""
                } else {
                    "\n\\ No newline at end of file\n"
                };
                self.put(&[&[line.sign as u8], &line.text[..], end.as_bytes()].concat())?;
            }
        }
        Ok(())
    }

    fn binary(&mut self, old: Blob, new: Blob) -> Result<(), Error> {
        let id = if self.sha256 { Blob::id::<sha2::Sha256> } else { Blob::id::<sha1::Sha1> };
        self.put(format!("index {}..{}\nGIT binary patch\n", id(old)?, id(new)?).as_bytes())?;
        // The second half lets `git apply -R` go back.
        for blob in [new, old] {
            self.put(format!("literal {}\n", node::size(blob.node)).as_bytes())?;
            let lines = Base85 { out: &mut *self.out, pending: Vec::new() };
            let mut deflated = ZlibEncoder::new(lines, Compression::fast());
            blob.stream(|piece| deflated.write_all(piece))?;
            deflated.finish().and_then(Base85::finish).context("write the patch")?;
        }
        Ok(())
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.out.write_all(bytes).context("write the patch")?)
    }
}

impl Blob<'_> {
    fn stream(self, each: impl FnMut(&[u8]) -> io::Result<()>) -> Result<(), Error> {
        let Some(Node::File { size, hash, .. }) = self.node else { return Ok(()) };
        let read = self.tree.file(self.path)?.map(|file| node::stream(&file, *size, each));
        if read.transpose().context(format_args!("put in the patch {}", self.path))? == *hash {
            Ok(())
        } else {
            Err((self.moved)(self.path.clone()))
        }
    }

    /// Git's name for this content.
    fn id<D: Digest>(self) -> Result<String, Error> {
        if self.node.is_none() {
            return Ok("00".repeat(<D as Digest>::output_size()));
        }
        let mut hasher = D::new_with_prefix(format!("blob {}\0", node::size(self.node)));
        self.stream(|piece| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(hex(&hasher.finalize()))
    }
}

fn git_mode(node: &Node) -> Option<&'static str> {
    match node {
        Node::File { mode, .. } => Some(if mode & 0o100 == 0 { "100644" } else { "100755" }),
        Node::Link { .. } => Some("120000"),
        Node::Folder { .. } | Node::Special => None,
    }
}

fn quoted(side: &str, path: &[u8]) -> String {
    let plain = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\');
    let mut name = String::from(side);
    for byte in path {
        if plain(byte) || *byte == b' ' {
            name.push(char::from(*byte));
        } else {
            name.push_str(&format!("\\{byte:03o}"));
        }
    }
    if path.iter().all(plain) { name } else { format!("\"{name}\"") }
}

/// Git's own base 85: lines of at most 52 bytes, each led by a letter that gives its length.
struct Base85<'a> {
    out: &'a mut dyn Write,
    pending: Vec<u8>,
}

impl Base85<'_> {
    const LINE: usize = 52;
    const DIGITS: &'static [u8; 85] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

    fn emit(&mut self, count: usize) -> io::Result<()> {
        let mut text = Vec::new();
        for line in self.pending[..count].chunks(Self::LINE) {
            // The letters are among the digits, in the order that lengths 1 to 52 need.
            text.push(Self::DIGITS[9 + line.len()]);
            for group in line.chunks(4) {
                let mut word = [0; 4];
                word[..group.len()].copy_from_slice(group);
                let word = u32::from_be_bytes(word);
                let digit = |place| Self::DIGITS[(word / 85u32.pow(place) % 85) as usize];
                text.extend((0..5).rev().map(digit));
            }
            text.push(b'\n');
        }
        self.pending.drain(..count);
        self.out.write_all(&text)
    }

    fn finish(mut self) -> io::Result<()> {
        self.emit(self.pending.len())?;
        self.out.write_all(b"\n")
    }
}

impl Write for Base85<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        self.emit(self.pending.len() - self.pending.len() % Self::LINE)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
