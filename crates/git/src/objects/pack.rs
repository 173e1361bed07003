//! One object out of a pack, by its version 2 index.

use crate::cursor::Cursor;
use crate::id::ObjectId;
use flate2::read::ZlibDecoder;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// An object is read into memory.
pub const MAX_OBJECT_BYTES: usize = 64 << 20;
/// Git's own limit.
const MAX_DELTA_DEPTH: usize = 4095;
const FAN_OUT_AT: u64 = 8;
const NAMES_AT: u64 = FAN_OUT_AT + 256 * 4;
const OFFSET_DELTA: u8 = 6;
const NAMED_DELTA: u8 = 7;

pub struct Pack {
    index: File,
    data: File,
}

impl Pack {
    pub fn open(index: &Path) -> Option<Self> {
        let open = |path: &Path| {
            pinion_fs::open_file(rustix::fs::CWD, path, rustix::fs::OFlags::RDONLY).ok()
        };
        let pack = Self { index: open(index)?.0, data: open(&index.with_extension("pack"))?.0 };
        (pack.number(0, 8)? == u64::from_be_bytes(*b"\xfftOc\0\0\0\x02")).then_some(pack)
    }

    fn number(&self, at: u64, width: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.index.read_exact_at(bytes.get_mut(..width)?, at).ok()?;
        Cursor(&bytes).number(width)
    }

    pub fn offset(&self, id: ObjectId) -> Option<u64> {
        let wanted = id.as_bytes();
        let up_to = |first: u8| self.number(FAN_OUT_AT + 4 * u64::from(first), 4);
        let mut low = wanted[0].checked_sub(1).map_or(Some(0), up_to)?;
        let (mut high, count, width) = (up_to(wanted[0])?, up_to(255)?, wanted.len() as u64);
        let mut name = wanted.to_vec();
        let position = loop {
            let middle = (low < high).then(|| low.midpoint(high))?;
            self.index.read_exact_at(&mut name, NAMES_AT + middle * width).ok()?;
            match name[..].cmp(wanted) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => break middle,
            }
        };
        // After the names come their checksums, their offsets, and the offsets past 2 GiB.
        let offsets_at = NAMES_AT + count * (width + 4);
        let offset = self.number(offsets_at + position * 4, 4)?;
        match offset.checked_sub(1 << 31) {
            Some(large) => self.number(offsets_at + count * 4 + large * 8, 8),
            None => Some(offset),
        }
    }

    pub fn read(&self, id: ObjectId) -> Option<Vec<u8>> {
        let (mut at, mut deltas, mut budget) = (self.offset(id)?, Vec::new(), MAX_OBJECT_BYTES);
        while deltas.len() <= MAX_DELTA_DEPTH {
            let mut header = [0; 64];
            self.data.read_at(&mut header, at).ok()?;
            let mut from = Cursor(&header);
            let kind = header[0] >> 4 & 7;
            while from.byte()? & 0x80 != 0 {}
            let base = match kind {
                OFFSET_DELTA => Some(at.checked_sub(from.varint()? as u64)?),
                NAMED_DELTA => {
                    Some(self.offset(ObjectId::from_bytes(from.take(id.hash.length())?)?)?)
                }
                _ => None,
            };
            (&self.data).seek(SeekFrom::Start(at + (header.len() - from.0.len()) as u64)).ok()?;
            let bytes = inflate(&self.data)?;
            budget = budget.checked_sub(bytes.len())?;
            let Some(base) = base else {
                return deltas
                    .iter()
                    .rev()
                    .try_fold(bytes, |base, delta: &Vec<u8>| patch(&base, delta));
            };
            deltas.push(bytes);
            at = base;
        }
        None
    }
}

pub fn inflate(file: &File) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let decoder = ZlibDecoder::new_with_buf(file, vec![0; 2048]);
    decoder.take(MAX_OBJECT_BYTES as u64).read_to_end(&mut bytes).ok()?;
    (bytes.len() < MAX_OBJECT_BYTES).then_some(bytes)
}

fn patch(base: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let (mut from, mut out) = (Cursor(delta), Vec::new());
    for _size_of_base_and_result in 0..2 {
        while from.byte()? & 0x80 != 0 {}
    }
    while let Some(step) = from.byte() {
        if step & 0x80 == 0 {
            out.extend(from.take(step.into())?);
            continue;
        }
        // Its low bits tell which bytes of an offset (four) and a length (three) follow.
        let mut fields = [0; 8];
        for bit in (0..7).filter(|bit| step >> bit & 1 == 1) {
            fields[bit] = from.byte()?;
        }
        let fields = u64::from_le_bytes(fields);
        let length = Some((fields >> 32) as usize).filter(|&it| it != 0).unwrap_or(0x10000);
        out.extend(base.get(fields as u32 as usize..)?.get(..length)?);
        if out.len() > MAX_OBJECT_BYTES {
            return None;
        }
    }
    Some(out)
}
