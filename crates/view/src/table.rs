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

pub struct Table {
    bytes: Vec<u8>,
    preface: Range<usize>,
    rows: Vec<(Range<usize>, Record)>,
}

impl Table {
    /// `entries` are sorted by path.
    pub fn create(file: &Path, preface: &[u8], entries: &Entries) -> Result<Self, Error> {
        let mut at = HEADER + preface.len() + entries.len() * ROW;
        let names: usize = entries.iter().map(|(path, _)| path.as_bytes().len()).sum();
        let mut out = Writer(Vec::with_capacity(at + names + 4));
        let mut rows = Vec::with_capacity(entries.len());
        out.0.extend(MAGIC);
        out.number(entries.len() as u64);
        out.bytes(preface);
        for (path, record) in entries {
            let length = path.as_bytes().len();
            out.number(at as u64);
            out.number(length as u64);
            record.write(&mut out);
            rows.push((at..at + length, *record));
            at += length;
        }
        entries.iter().for_each(|(path, _)| out.0.extend(path.as_bytes()));
        out.0.extend(crc32fast::hash(&out.0).to_le_bytes());
        replace(file, &out.0, Durability::Kill).context(Step("write", file))?;
        Ok(Self { bytes: out.0, preface: HEADER..HEADER + preface.len(), rows })
    }

    pub fn open(file: &Path) -> Result<Self, Error> {
        Self::parse(read_stored(file)?).ok_or_else(|| damaged(file))
    }

    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let (body, read_record): (_, fn(&mut Reader) -> _) = if bytes.starts_with(FIRST_MAGIC) {
            (&bytes[..], Record::read_first_version)
        } else {
            let (body, sum) = bytes.split_last_chunk()?;
            let sound = body.starts_with(MAGIC) && crc32fast::hash(body).to_le_bytes() == *sum;
            (sound.then_some(body)?, Record::read)
        };
        let mut from = Reader(body.get(MAGIC.len()..)?);
        let count = from.number()?;
        let preface = HEADER..HEADER + from.bytes()?.len();
        let mut row = || {
            let start = usize::try_from(from.number()?).ok()?;
            let path = start..start.checked_add(from.number()?.try_into().ok()?)?;
            Some((path, read_record(&mut from)?))
        };
        let rows: Vec<_> = (0..count).map(|_| row()).collect::<Option<_>>()?;
        // Version 1 has only this to show that it is whole.
        let whole = rows.last().is_none_or(|(path, _)| path.end == body.len())
            && rows.is_sorted_by(|a, b| body.get(a.0.clone()) < body.get(b.0.clone()));
        whole.then_some(Self { bytes, preface, rows })
    }

    pub fn is_first_version(&self) -> bool {
        self.bytes.starts_with(FIRST_MAGIC)
    }

    pub fn preface(&self) -> &[u8] {
        self.slice(&self.preface)
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = (&[u8], Record)> {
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

    fn rows_from(&self, first: &[u8]) -> impl ExactSizeIterator<Item = (&[u8], Record)> + use<'_> {
        let at = self.rows.partition_point(|(path, _)| self.slice(path) < first);
        self.rows.iter().skip(at).map(|(path, record)| (self.slice(path), *record))
    }

    fn slice(&self, range: &Range<usize>) -> &[u8] {
        self.bytes.get(range.clone()).unwrap_or_default()
    }
}
