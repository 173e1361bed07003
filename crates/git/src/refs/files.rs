//! Refs as loose files over `packed-refs`.

use super::target::{MAX_NAME_BYTES, Refs, Target};
use crate::cursor::damaged;
use crate::folder::{Folder, Lock};
use crate::id::ObjectId;
use std::io;

const MAX_PACKED_BYTES: u64 = 256 << 20;
const MAX_LOOSE: usize = 1 << 18;

pub fn find(folder: &Folder, name: &[u8]) -> io::Result<Option<Target>> {
    match loose(folder, name)? {
        // Git packs a ref before it removes the loose file, so this order misses none.
        None if name.starts_with(b"refs/") => Ok(packed(folder, name)?.remove(name)),
        found => Ok(found),
    }
}

/// `prefix` ends with a slash.
pub fn list(folder: &Folder, prefix: &[u8]) -> io::Result<Refs> {
    let (mut refs, mut waiting, mut seen) = (Refs::new(), vec![prefix.to_vec()], 0);
    while let Some(above) = waiting.pop() {
        for entry in folder.names(&above)? {
            let name = [&above[..], &entry.bytes].concat();
            seen += 1;
            if seen > MAX_LOOSE {
                return Err(damaged("the folder of refs"));
            } else if entry.kind.is_dir() {
                waiting.push([&name[..], b"/"].concat());
            } else if let (false, Ok(Some(target))) =
                (name.ends_with(b".lock"), loose(folder, &name))
            {
                refs.insert(name, target);
            }
        }
    }
    let mut all = packed(folder, prefix)?;
    all.append(&mut refs);
    Ok(all)
}

pub fn set(lock: Lock, id: ObjectId) -> io::Result<()> {
    lock.commit(format!("{id}\n").as_bytes(), None)
}

fn loose(folder: &Folder, name: &[u8]) -> io::Result<Option<Target>> {
    let Some(text) = folder.read(name, MAX_NAME_BYTES as u64)? else { return Ok(None) };
    let target = match text.strip_prefix(b"ref:") {
        Some(name) => Some(Target::Symbolic(name.trim_ascii().to_vec())),
        None => ObjectId::from_hex(text.trim_ascii()).map(Target::Object),
    };
    target.map(Some).ok_or_else(|| damaged("a ref"))
}

fn packed(folder: &Folder, prefix: &[u8]) -> io::Result<Refs> {
    let text = folder.read("packed-refs", MAX_PACKED_BYTES)?.unwrap_or_default();
    let entry = |line: &[u8]| {
        let (id, name) = line.split_at(line.iter().position(|&byte| byte == b' ')?);
        let name = name.get(1..).filter(|name| name.starts_with(prefix))?;
        Some((name.to_vec(), Target::Object(ObjectId::from_hex(id)?)))
    };
    Ok(text.split(|&byte| byte == b'\n').filter_map(entry).collect())
}
