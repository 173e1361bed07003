//! Tells the job's own change to one path from what Pinion wrote there, and from the base.

use crate::mirror::{Mirror, is_opaque, is_whiteout};
use crate::notes::Notes;
use crate::record::{Stamp, lineage};
use crate::tree::Layout;
use crate::workspace::Workspace;
use pinion_fs::{FOLDER, is_folder, open_file};
use pinion_gate::ProjectPath;
use rustix::fd::BorrowedFd;
use rustix::fs::{CWD, Mode, OFlags, Stat, openat, readlinkat};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

/// What the job's upper layer or copy has at a path.
pub enum Found {
    /// Nothing, so the layers below show.
    Below,
    Absent,
    Entry(Stat),
}

impl Workspace {
    pub(crate) fn found(&self, path: &ProjectPath) -> io::Result<Found> {
        let top = self.content_root();
        let written = Mirror { from: &self.root, to: &top };
        match written.status(path)? {
            Some(stat) if is_whiteout(&stat) => return Ok(Found::Absent),
            Some(stat) => return Ok(Found::Entry(stat)),
            None if self.layout() == Layout::Copy => return Ok(Found::Absent),
            None => {}
        }
        for above in lineage(path).skip(1).collect::<Vec<_>>().iter().rev() {
            let Some(stat) = written.status(above)? else { break };
            let opaque = |folder: BorrowedFd, name: &[u8]| {
                is_opaque(openat(folder, name, FOLDER, Mode::empty())?)
            };
            if !is_folder(&stat) || written.in_parent(above, opaque)? {
                return Ok(Found::Absent);
            }
        }
        Ok(Found::Below)
    }

    pub(crate) fn written_stamp(&self, path: &ProjectPath) -> Option<Stamp> {
        let Ok(Found::Entry(stat)) = self.found(path) else { return None };
        Some(Stamp::of(&stat))
    }

    /// Whether Pinion wrote or removed the view's entry, and the job has left it so.
    pub(crate) fn is_as_written(&self, notes: &Notes, path: &ProjectPath) -> bool {
        let copied = || self.manifest.as_ref().map(|manifest| manifest.get(path));
        match (notes.written.get(path).copied().or_else(copied), self.found(path)) {
            (Some(Some(record)), Ok(Found::Entry(now))) => {
                record.stamp.same_entry(&Stamp::of(&now))
            }
            (Some(None), Ok(Found::Absent | Found::Below)) => true,
            _ => false,
        }
    }

    /// Whether the job has made the path differ from its base. In doubt, it has.
    pub(crate) fn is_own(&self, notes: &Notes, path: &ProjectPath) -> bool {
        let version = self.version(notes, path);
        match (self.found(path), version.record) {
            (Ok(Found::Below), _) => matches!(notes.written.get(path), Some(Some(_))),
            (Ok(Found::Absent), None) => false,
            _ if self.is_as_written(notes, path) => false,
            (Ok(Found::Entry(stat)), Some(base)) if is_folder(&stat) => {
                !base.stamp.same_entry(&Stamp::of(&stat))
            }
            (Ok(Found::Entry(stat)), Some(base)) if base.stamp.looks_like(&Stamp::of(&stat)) => {
                let content = self.kept_content(path, &version).ok().flatten();
                !content.is_some_and(|content| self.written_equals(path, &content))
            }
            _ => true,
        }
    }

    /// Whether the file or link in the job's upper layer or copy has the content of `other`.
    pub(crate) fn written_equals(&self, path: &ProjectPath, other: &Path) -> bool {
        let top = self.content_root();
        let written = Mirror { from: &self.root, to: &top };
        written.in_parent(path, |folder, name| same_content(folder, name, other)).unwrap_or(false)
    }
}

/// Compares two files, or two links.
pub fn same_content(folder: BorrowedFd, name: &[u8], other: &Path) -> io::Result<bool> {
    if let Ok(target) = readlinkat(CWD, other, Vec::new()) {
        return Ok(readlinkat(folder, name, Vec::new())? == target);
    }
    // The time of access tells whether the job has read a file. Only its owner may spare it.
    let open = |flags| open_file(folder, name, OFlags::NOFOLLOW | flags);
    let one = open(OFlags::NOATIME).or_else(|_| open(OFlags::empty()))?.0;
    let [mut one, mut other] = [one, File::open(other)?].map(BufReader::new);
    loop {
        let (a, b) = (one.fill_buf()?, other.fill_buf()?);
        let count = a.len().min(b.len());
        if count == 0 || a[..count] != b[..count] {
            return Ok(a.is_empty() && b.is_empty());
        }
        one.consume(count);
        other.consume(count);
    }
}
