//! What `git add` makes of a file, with no filter but LFS.

use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{LfsPointer, Objects, Storage, Version};

pub(super) const LFS: &str = "lfs";

/// `committed` finds the file in the base's commit, which decides about line ends.
pub(super) fn stored_form(
    storage: &mut Storage,
    objects: &Objects,
    path: &ProjectPath,
    content: Vec<u8>,
    committed: impl FnOnce() -> Result<Option<Version>, Error>,
) -> Result<Vec<u8>, Error> {
    if is_in_lfs(storage, path) {
        if content.is_empty() || LfsPointer::parse(&content).is_some() {
            return Ok(content);
        }
        let (oid, size) = (pinion_fs::sha256(&content), content.len() as u64);
        return Ok(LfsPointer { oid, size }.to_bytes());
    }
    let before = if content.contains(&b'\r') { committed()? } else { None };
    let before = before.and_then(|it| objects.read(it.id).ok()).unwrap_or_default();
    Ok(storage.adding(path, &before).apply(content))
}

pub(super) fn is_in_lfs(storage: &mut Storage, path: &ProjectPath) -> bool {
    storage.filter(path).is_some_and(|name| name == LFS)
}

pub(super) fn file_mode(permissions: u32) -> u32 {
    if permissions & 0o100 == 0 { Version::FILE } else { Version::PROGRAM }
}
