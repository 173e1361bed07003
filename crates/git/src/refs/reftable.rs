//! Refs as a stack of reftables. Only ref blocks are read and written.

use super::target::{MAX_NAME_BYTES, Refs, Target, Updates};
use crate::cursor::{Cursor, damaged, varint};
use crate::folder::{Folder, Lock};
use crate::id::{Hash, ObjectId};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

pub const LIST: &str = "reftable/tables.list";
const MAX_LIST_BYTES: u64 = 1 << 20;
/// For the blocks and names of one reading of a stack.
const MAX_READ_BYTES: usize = 256 << 20;
const MAX_BLOCK_BYTES: usize = (1 << 24) - 1;
/// Git removes tables when it compacts them, and the new list then names the result.
const TRIES: usize = 20;

struct Table {
    file: File,
    hash: Hash,
    header_bytes: usize,
    block_bytes: u64,
    last_update: u64,
}

/// The refs whose names start with `prefix`.
pub fn list(folder: &Folder, prefix: &[u8]) -> io::Result<Refs> {
    'stack: for _ in 0..TRIES {
        let (mut refs, mut budget) = (Refs::new(), MAX_READ_BYTES);
        for name in names(&read_list(folder)?) {
            let Some(table) = Table::open(folder, name)? else { continue 'stack };
            table.add_to(&mut refs, prefix, &mut budget).ok_or_else(|| damaged("a reftable"))?;
        }
        return Ok(refs);
    }
    Err(damaged("the list of reftables"))
}

/// Puts one more table on the stack. `lock` is that of [`LIST`].
pub fn set(folder: &Folder, lock: Lock, updates: &Updates) -> io::Result<()> {
    let hash = updates.values().next().ok_or_else(|| damaged("the new reftable"))?.hash;
    let records: Vec<_> = updates.iter().map(|(name, id)| (&name[..], Some(*id))).collect();
    let Next { path, table, list } = next(folder, hash, &records)?;
    folder.lock(path)?.ok_or(io::ErrorKind::AlreadyExists)?.commit(&table, None)?;
    lock.commit(&list, None)
}

/// A table for the top of the stack, and the list that would put it there.
pub struct Next {
    pub path: String,
    pub table: Vec<u8>,
    pub list: Vec<u8>,
}

/// A ref's name, and its commit unless it is to be deleted.
type Record<'a> = (&'a [u8], Option<ObjectId>);

/// `records` are sorted, and the caller holds the lock of [`LIST`].
pub fn next(folder: &Folder, hash: Hash, records: &[Record]) -> io::Result<Next> {
    let list = read_list(folder)?;
    let newest = names(&list).next_back().map(|name| Table::open(folder, name)).transpose()?;
    let number = newest.flatten().map_or(0, |table| table.last_update).saturating_add(1);
    let table = encode(hash, records, number).ok_or_else(|| damaged("the new reftable"))?;
    let name = format!("0x{number:012x}-0x{number:012x}-{}.ref", pinion_fs::random_hex(4)?);
    let lines = names(&list).chain([name.as_bytes()]).flat_map(|name| [name, b"\n"]);
    Ok(Next { path: format!("reftable/{name}"), table, list: lines.collect::<Vec<_>>().concat() })
}

fn read_list(folder: &Folder) -> io::Result<Vec<u8>> {
    Ok(folder.read(LIST, MAX_LIST_BYTES)?.unwrap_or_default())
}

/// The oldest first.
fn names(list: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    list.split(|&byte| byte == b'\n').filter(|name| !name.is_empty() && !name.contains(&b'/'))
}

impl Table {
    fn open(folder: &Folder, name: &[u8]) -> io::Result<Option<Self>> {
        let Some(file) = folder.file([b"reftable/", name].concat())? else { return Ok(None) };
        Self::with_header(file).map(Some).ok_or_else(|| damaged("a reftable"))
    }

    fn with_header(file: File) -> Option<Self> {
        let mut header = [0; 28];
        file.read_exact_at(&mut header, 0).ok()?;
        let mut from = Cursor(header.strip_prefix(b"REFT")?);
        let (version, block_bytes) = (from.byte()?, from.number(3)?);
        let (_first_update, last_update) = (from.number(8)?, from.number(8)?);
        let (hash, header_bytes) = match (version, from.0) {
            (1, _) => (Hash::Sha1, 24),
            (2, b"sha1") => (Hash::Sha1, 28),
            (2, b"s256") => (Hash::Sha256, 28),
            _ => return None,
        };
        Some(Self { file, hash, header_bytes, block_bytes, last_update })
    }

    /// Applies this table's records to `refs`. Names are sorted, so it stops after `prefix`.
    fn add_to(&self, refs: &mut Refs, prefix: &[u8], budget: &mut usize) -> Option<()> {
        // The first block starts with the file's header.
        let (mut start, mut skipped) = (0, self.header_bytes);
        loop {
            let mut head = [0; 4];
            self.file.read_exact_at(&mut head, start + skipped as u64).ok()?;
            let Some(length) = head.strip_prefix(b"r") else { return Some(()) };
            let length = Cursor(length).number(3)? as usize;
            *budget = budget.checked_sub(length)?;
            // One byte more tells whether the block is padded. A footer always follows.
            let mut block = vec![0; length + 1];
            self.file.read_exact_at(&mut block, start).ok()?;
            let padded = block.pop() == Some(0);
            let restarts = Cursor(block.last_chunk::<2>()?).number(2)? as usize;
            let mut records =
                Cursor(block.get(skipped + 4..length.checked_sub(2 + 3 * restarts)?)?);
            let mut name = Vec::new();
            while !records.0.is_empty() {
                let target = self.record(&mut records, &mut name)?;
                *budget = budget.checked_sub(name.len())?;
                match (name.starts_with(prefix), target) {
                    (true, Some(target)) => drop(refs.insert(name.clone(), target)),
                    (true, None) => drop(refs.remove(&name)),
                    (false, _) if name[..] > *prefix => return Some(()),
                    (false, _) => {}
                }
            }
            start += if padded { self.block_bytes.max(length as u64) } else { length as u64 };
            skipped = 0;
        }
    }

    /// Turns `name` into the next record's, and gives its target unless it is a deletion.
    fn record(&self, from: &mut Cursor, name: &mut Vec<u8>) -> Option<Option<Target>> {
        let (shared, length_and_kind) = (from.varint()?, from.varint()?);
        name.truncate(shared);
        name.extend(from.take(length_and_kind >> 3)?);
        let _update = from.varint().filter(|_| name.len() <= MAX_NAME_BYTES)?;
        Some(match length_and_kind & 7 {
            0 => None,
            // A tag has a second name, that of what it points to.
            ids @ (1 | 2) => {
                let both = from.take(ids * self.hash.length())?;
                Some(Target::Object(ObjectId::from_bytes(both.get(..self.hash.length())?)?))
            }
            3 => {
                let length = from.varint()?;
                Some(Target::Symbolic(from.take(length)?.to_vec()))
            }
            _ => return None,
        })
    }
}

/// A table of one unpadded block, which needs no index.
fn encode(hash: Hash, updates: &[Record], number: u64) -> Option<Vec<u8>> {
    let (version, hash_name): (u8, &[u8]) = match hash {
        Hash::Sha1 => (1, b""),
        Hash::Sha256 => (2, b"s256"),
    };
    let number = number.to_be_bytes();
    let header = [&b"REFT"[..], &[version, 0, 0, 0], &number, &number, hash_name].concat();
    let mut records = Vec::new();
    for (name, id) in updates {
        let length_and_kind = varint(name.len() << 3 | usize::from(id.is_some()));
        let id = id.as_ref().map(ObjectId::as_bytes).unwrap_or_default();
        records.extend([&[0][..], &length_and_kind, name, &[0], id].concat());
    }
    let three_bytes = |value: usize| (value as u32).to_be_bytes()[1..].to_vec();
    let first_record = header.len() + 4;
    let length = Some(first_record + records.len() + 5).filter(|&it| it <= MAX_BLOCK_BYTES)?;
    let block = [b"r", &three_bytes(length)[..], &records, &three_bytes(first_record), &[0, 1]];
    // The five positions of the other kinds of block are zero.
    let footer = [&header[..], &[0; 40]].concat();
    let mut checksum = flate2::Crc::new();
    checksum.update(&footer);
    Some([header, block.concat(), footer, checksum.sum().to_be_bytes().to_vec()].concat())
}
