//! A stored table of entries, sorted by path.
//!
//! The file is a header, a preface that the caller defines, rows of one size, the paths, and a
//! checksum. Version 1 has no checksum, and only the lower byte of each row's flags.

use crate::codec::{Reader, Writer};
use crate::error::{Step, damaged, read_stored};
use crate::record::{Entries, Record};
use pinion_error::{Context, Error};
use pinion_fs::{Durability, replace};
use pinion_gate::ProjectPath;
use std::ops::Range;
use std::path::Path;

const MAGIC: &[u8; 16] = b"pinion table v2\n";
const FIRST_MAGIC: &[u8; 16] = b"pinion table v1\n";
const HEADER: usize = 32;
/// Where the path starts, its length, and the record.
const ROW: usize = 16 + Record::BYTES;
const FIRST_ROW: usize = ROW - 1;

/// Rows are decoded as they are asked for, since most commands want only a few.
pub struct Table {
    bytes: Vec<u8>,
    preface: Range<usize>,
    count: usize,
}

impl Table {
    /// `entries` are sorted by path.
    pub fn create(file: &Path, preface: &[u8], entries: &Entries) -> Result<Self, Error> {
        let mut at = HEADER + preface.len() + entries.len() * ROW;
        let names: usize = entries.iter().map(|(path, _)| path.as_bytes().len()).sum();
        let mut out = Writer(Vec::with_capacity(at + names + 4));

        out.0.extend(MAGIC);
        out.number(entries.len() as u64);
        out.bytes(preface);
        for (path, record) in entries {
            let length = path.as_bytes().len();
            out.number(at as u64);
            out.number(length as u64);
            record.write(&mut out);

            at += length;
        }
        entries.iter().for_each(|(path, _)| out.0.extend(path.as_bytes()));
        out.0.extend(crc32fast::hash(&out.0).to_le_bytes());
        replace(file, &out.0, Durability::Kill).context(Step("write", file))?;
        Ok(Self { bytes: out.0, preface: HEADER..HEADER + preface.len(), count: entries.len() })
    }

    pub fn open(file: &Path) -> Result<Self, Error> {
        Self::parse(read_stored(file)?).ok_or_else(|| damaged(file))
    }

    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let mut from = Reader(bytes.get(MAGIC.len()..)?);
        let count = usize::try_from(from.number()?).ok().filter(|&it| it < bytes.len())?;
        let preface = HEADER..HEADER + from.bytes()?.len();
        let table = Self { bytes, preface, count };
        table.is_whole().then_some(table)
    }

    fn is_whole(&self) -> bool {
        if !self.is_first_version() {
            return self.bytes.split_last_chunk().is_some_and(|(body, sum)| {
                body.starts_with(MAGIC) && crc32fast::hash(body).to_le_bytes() == *sum
            });
        }
        // Without a checksum there are only the order and the length to go by.
        let paths = || self.rows().map(|(path, _)| path);
        let length =
            self.preface.end + self.count * FIRST_ROW + paths().map(<[u8]>::len).sum::<usize>();
        paths().count() == self.count
            && length == self.bytes.len()
            && paths().is_sorted_by(|a, b| a < b)
    }

    pub fn is_first_version(&self) -> bool {
        self.bytes.starts_with(FIRST_MAGIC)
    }

    pub fn preface(&self) -> &[u8] {
        self.bytes.get(self.preface.clone()).unwrap_or_default()
    }

    pub fn rows(&self) -> impl Iterator<Item = (&[u8], Record)> {
        self.rows_from(b"")
    }

    pub fn get(&self, path: &ProjectPath) -> Option<Record> {
        let (found, record) = self.rows_from(path.as_bytes()).next()?;
        (found == path.as_bytes()).then_some(record)
    }

    /// The entries strictly below `folder`.
    pub fn below(&self, folder: &ProjectPath) -> Entries {
        let prefix = if folder.is_root() { Vec::new() } else { [folder.as_bytes(), b"/"].concat() };
        let rows = self.rows_from(&prefix).take_while(|(path, _)| path.starts_with(&prefix));
        let rows = rows.filter(|(path, _)| !path.is_empty());
        rows.filter_map(|(path, record)| Some((ProjectPath::new(path)?, record))).collect()
    }

    fn rows_from(&self, first: &[u8]) -> impl Iterator<Item = (&[u8], Record)> + use<'_> {
        let (mut low, mut high) = (0, self.count);
        while low < high {
            let middle = low.midpoint(high);
            let is_before = self.row(middle).is_some_and(|(path, _)| path < first);
            if is_before { low = middle + 1 } else { high = middle }
        }
        (low..self.count).map_while(|at| self.row(at))
    }

    fn row(&self, at: usize) -> Option<(&[u8], Record)> {
        let is_first = self.is_first_version();
        let size = if is_first { FIRST_ROW } else { ROW };
        let mut from = Reader(self.bytes.get(self.preface.end + at * size..)?);
        let start = usize::try_from(from.number()?).ok()?;
        let path = self.bytes.get(start..start.checked_add(from.number()?.try_into().ok()?)?)?;
        let record =
            if is_first { Record::read_first_version(&mut from) } else { Record::read(&mut from) };
        Some((path, record?))
    }
}
