//! The pointers that Git LFS commits in place of a file's content.

use std::path::PathBuf;

const START: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:";

pub struct LfsPointer {
    /// The content's SHA-256, in hex.
    pub oid: String,
    pub size: u64,
}

impl LfsPointer {
    /// Only the form that Git LFS writes, so that nothing else can hide in one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let rest = str::from_utf8(bytes.strip_prefix(START.as_bytes())?).ok()?;
        let (oid, size) = rest.strip_suffix('\n')?.split_once("\nsize ")?;
        let is_hex =
            oid.len() == 64 && oid.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        Some(Self { oid: oid.into(), size: size.parse().ok().filter(|_| is_hex)? })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{START}{}\nsize {}\n", self.oid, self.size).into()
    }

    /// Where a git folder keeps the content.
    pub fn path(&self) -> PathBuf {
        let part = |at: usize| self.oid.get(at..at + 2).unwrap_or_default();
        ["lfs", "objects", part(0), part(2), &self.oid].iter().collect()
    }
}
