//! A stored, sorted table of entries, which can be searched without being read whole.
//!
//! The file is a header, a preface that the caller defines, rows of one size, and the paths.

use crate::codec::{Reader, Writer};
use crate::error::{Context, Error};
use crate::record::{Entries, Record};
use pinion_gate::ProjectPath;
use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

const MAGIC: &[u8; 16] = b"pinion table v1\n";
const HEADER: u64 = 32;
const ROW: u64 = 16 + Record::BYTES as u64;
/// One small read costs about as much as reading this many bytes in bulk.
const READ_COST: u64 = 2048;

pub struct Table {
    path: PathBuf,
    file: File,
    size: u64,
    preface: u64,
    rows: u64,
    reads: AtomicU64,
    whole: OnceLock<Vec<u8>>,
}

impl Table {
    /// `entries` are sorted by path.
    pub fn create(path: PathBuf, preface: &[u8], entries: &Entries) -> Result<Self, Error> {
        let (rows, preface_len) = (entries.len() as u64, preface.len() as u64);
        let mut at = HEADER + preface_len + rows * ROW;
        let names: usize = entries.iter().map(|(path, _)| path.as_bytes().len()).sum();
        let mut out = Writer(Vec::with_capacity(at as usize + names));
        out.0.extend(MAGIC);
        out.number(rows);
        out.bytes(preface);
        for (path, record) in entries {
            out.number(at);
            out.number(path.as_bytes().len() as u64);
            record.write(&mut out);
            at += path.as_bytes().len() as u64;
        }
        entries.iter().for_each(|(path, _)| out.0.extend(path.as_bytes()));
        let mut options = File::options();
        options.read(true).write(true).create_new(true).mode(0o600);
        let mut file = options.open(&path).doing("create", &path)?;
        file.write_all(&out.0).doing("write", &path)?;
        let (reads, whole) = Default::default();
        Ok(Self { path, file, size: at, preface: preface_len, rows, reads, whole })
    }

    pub fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).doing("open", &path)?;
        let size = file.metadata().doing("read", &path)?.len();
        let (reads, whole) = Default::default();
        let table = Self { path, file, size, preface: 0, rows: 0, reads, whole };
        let header = table.read(0, HEADER)?.into_owned();
        let mut header = Reader(&header);
        match (header.array(), header.number(), header.number()) {
            (Some(magic), Some(rows), Some(preface))
                if magic == *MAGIC && rows <= size / ROW && preface <= size =>
            {
                Ok(Self { rows, preface, ..table })
            }
            _ => Err(table.damaged()),
        }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    pub fn preface(&self) -> Result<Cow<'_, [u8]>, Error> {
        self.read(HEADER, self.preface)
    }

    pub fn get(&self, path: &ProjectPath) -> Result<Option<Record>, Error> {
        let at = self.first_from(path.as_bytes())?;
        if at == self.rows {
            return Ok(None);
        }
        let (found, record) = self.row(at)?;
        Ok((*found == *path.as_bytes()).then_some(record))
    }

    /// The entries strictly below `folder`.
    pub fn below(&self, folder: &ProjectPath) -> Result<Entries, Error> {
        let prefix = if folder.is_root() { Vec::new() } else { [folder.as_bytes(), b"/"].concat() };
        let mut entries = Vec::new();
        for at in self.first_from(&prefix)?..self.rows {
            let (path, record) = self.row(at)?;
            if !path.starts_with(&prefix) {
                break;
            }
            if !path.is_empty() {
                entries.push((ProjectPath::new(path).ok_or_else(|| self.damaged())?, record));
            }
        }
        Ok(entries)
    }

    pub fn damaged(&self) -> Error {
        Error::Format(self.path.clone())
    }

    fn first_from(&self, path: &[u8]) -> Result<u64, Error> {
        let (mut low, mut high) = (0, self.rows);
        while low < high {
            let middle = low.midpoint(high);
            if *self.row(middle)?.0 < *path { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }

    fn row(&self, at: u64) -> Result<(Cow<'_, [u8]>, Record), Error> {
        let row = self.read(HEADER + self.preface + at * ROW, ROW)?;
        let mut row = Reader(&row);
        match (row.number(), row.number(), Record::read(&mut row)) {
            (Some(start), Some(count), Some(record)) => Ok((self.read(start, count)?, record)),
            _ => Err(self.damaged()),
        }
    }

    /// Reads piecemeal until that has cost as much as reading the whole file would.
    fn read(&self, start: u64, count: u64) -> Result<Cow<'_, [u8]>, Error> {
        let end = start.checked_add(count).filter(|&end| end <= self.size);
        let end = end.ok_or_else(|| self.damaged())?;
        let from_disk = |start, count| {
            let mut bytes = vec![0; count as usize];
            self.file.read_exact_at(&mut bytes, start).doing("read", &self.path).map(|()| bytes)
        };
        let whole = match self.whole.get() {
            Some(whole) => whole,
            None if self.reads.fetch_add(READ_COST, Ordering::Relaxed) < self.size => {
                return from_disk(start, count).map(Cow::Owned);
            }
            None => {
                let bytes = from_disk(0, self.size)?;
                self.whole.get_or_init(|| bytes)
            }
        };
        whole.get(start as usize..end as usize).map(Cow::Borrowed).ok_or_else(|| self.damaged())
    }
}
