//! One file in git's patch format.

use super::base85::Base85;
use crate::error::Error;
use crate::hunks::hunks;
use crate::node::{self, Node};
use crate::three_way::is_text;
use crate::version::{Place, Version};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use pinion_error::Context;
use pinion_gate::ProjectPath;
use pinion_git::{Conversion, Storage};
use sha2::Digest;
use std::io::{self, Write};

pub(super) struct Writer<'a> {
    pub out: &'a mut dyn Write,
    /// The path from the repository's top to the project, as `git apply` reads paths from there.
    pub prefix: &'a ProjectPath,
    /// `None` outside a repository.
    pub storage: Option<Storage>,
}

/// One side of a file, as git would store it.
struct Blob<'a> {
    version: Version<'a>,
    /// `None` for a large file, which is read again each time.
    bytes: Option<Vec<u8>>,
}

impl Writer<'_> {
    pub fn file(&mut self, old: Version, new: Version) -> Result<(), Error> {
        let (is_kept, same) =
            (old.node.is_some() && new.node.is_some(), node::same_content(old.node, new.node));
        let [old, new] = self.blobs([old, new])?;
        let same = same || is_kept && old.bytes.is_some() && old.bytes == new.bytes;
        let mode = |blob: &Blob| blob.version.node.and_then(git_mode);
        let (modes, kept_mode) = match (mode(&old), mode(&new)) {
            (None, Some(mode)) => (format!("new file mode {mode}\n"), String::new()),
            (Some(mode), None) => (format!("deleted file mode {mode}\n"), String::new()),
            (Some(old), Some(new)) if old != new => {
                (format!("old mode {old}\nnew mode {new}\n"), String::new())
            }
            (Some(mode), _) if !same => (String::new(), format!(" {mode}")),
            // Git knows only the owner's execute bit.
            _ => return Ok(()),
        };
        let parts: Vec<_> = self.prefix.parts().chain(new.version.path.parts()).collect();
        let (a, b) = (quoted("a/", &parts.join(&b'/')), quoted("b/", &parts.join(&b'/')));
        self.put(format!("diff --git {a} {b}\n{modes}").as_bytes())?;
        if same {
            return Ok(());
        }
        // `git apply --3way` finds the base by its id.
        let sha256 = self.storage.as_ref().is_some_and(Storage::uses_sha256);
        let id = if sha256 { Blob::id::<sha2::Sha256> } else { Blob::id::<sha1::Sha1> };
        self.put(format!("index {}..{}{kept_mode}\n", id(&old)?, id(&new)?).as_bytes())?;
        let (Some(from), Some(to)) = (old.text(), new.text()) else {
            return self.binary(&old, &new);
        };
        let name = |name, blob: &Blob| blob.version.node.map_or("/dev/null", |_| name);
        self.text(&format!("--- {}\n+++ {}\n", name(&a, &old), name(&b, &new)), from, to)
    }

    fn blobs<'v>(&mut self, sides: [Version<'v>; 2]) -> Result<[Blob<'v>; 2], Error> {
        let ([old, new], [from, to]) = (sides, [sides[0].bytes()?, sides[1].bytes()?]);
        let is_link = sides.iter().any(|side| matches!(side.node, Some(Node::Link { .. })));
        let conversion = match (&mut self.storage, &from, &to) {
            (Some(storage), Some(from), Some(_)) if !is_link => storage.conversion(new.path, from),
            _ => Conversion::default(),
        };
        let blob = |version, bytes: Option<_>| Blob {
            version,
            bytes: bytes.map(|it| conversion.apply(it)),
        };
        Ok([blob(old, from), blob(new, to)])
    }

    fn text(&mut self, names: &str, from: &[u8], to: &[u8]) -> Result<(), Error> {
        for (number, hunk) in hunks(from, to).into_iter().enumerate() {
            let names = if number == 0 { names } else { "" };
            self.put(format!("{names}{}\n", hunk.header).as_bytes())?;
            for line in hunk.lines {
                let has_end = line.text.ends_with(b"\n");
                let end = if has_end { "" } else { "\n\\ No newline at end of file\n" };
                self.put(&[&[line.sign as u8], &line.text[..], end.as_bytes()].concat())?;
            }
        }
        Ok(())
    }

    fn binary(&mut self, old: &Blob, new: &Blob) -> Result<(), Error> {
        self.put(b"GIT binary patch\n")?;
        // The second half lets `git apply -R` go back.
        for blob in [new, old] {
            self.put(format!("literal {}\n", blob.size()).as_bytes())?;
            let mut deflated = ZlibEncoder::new(Base85::new(&mut *self.out), Compression::fast());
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
    fn text(&self) -> Option<&[u8]> {
        self.bytes.as_deref().filter(|bytes| is_text(bytes))
    }

    fn size(&self) -> u64 {
        self.bytes.as_ref().map_or(self.version.size(), |bytes| bytes.len() as u64)
    }

    fn stream(&self, mut each: impl FnMut(&[u8]) -> io::Result<()>) -> Result<(), Error> {
        let Version { path, node, place } = self.version;
        let step = format!("put {path} in the patch");
        let (None, Some(Node::File { size, hash, .. })) = (&self.bytes, node) else {
            return Ok(each(self.bytes.as_deref().unwrap_or_default()).context(step)?);
        };
        let read = self.version.file()?.map(|file| node::stream(&file, *size, each));
        match place {
            _ if read.transpose().context(step)? == *hash => Ok(()),
            Place::Project(_) => Err(Error::ProjectMoved(path.clone())),
            Place::Job(_) | Place::Copy(_) | Place::Base(_) => Err(Error::JobMoved(path.clone())),
        }
    }

    /// Git's name for this content.
    fn id<D: Digest>(&self) -> Result<String, Error> {
        if self.version.node.is_none() {
            return Ok("00".repeat(<D as Digest>::output_size()));
        }
        let mut hasher = D::new_with_prefix(format!("blob {}\0", self.size()));
        self.stream(|piece| {
            hasher.update(piece);
            Ok(())
        })?;
        Ok(pinion_fs::hex(&hasher.finalize()))
    }
}

/// Git's name for `bytes`, or without them for the file as it is.
pub(crate) fn blob_id(
    version: Version,
    bytes: Option<Vec<u8>>,
    sha256: bool,
) -> Result<String, Error> {
    let blob = Blob { version, bytes };
    if sha256 { blob.id::<sha2::Sha256>() } else { blob.id::<sha1::Sha1>() }
}

pub(super) fn git_mode(node: &Node) -> Option<&'static str> {
    match node {
        Node::File { mode, .. } => Some(if mode & 0o100 == 0 { "100644" } else { "100755" }),
        Node::Link { .. } => Some("120000"),
        Node::Folder { .. } | Node::Special | Node::Carried { .. } => None,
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
