//! What was learnt since the job began, shared between processes through one file.
//!
//! The file is a header and then events. The header gives the events' length and checksum, and is
//! written last, so a writer that was killed leaves the notes as they were.

use crate::codec::{Reader, Writer};
use crate::error::{Step, damaged};
use crate::record::Record;
use pinion_error::{Context, Error};
use pinion_fs::{Durability, replace};
use pinion_gate::ProjectPath;
use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAGIC: &[u8; 16] = b"pinion notes v2\n";
const HEADER: u64 = 28;

/// Where the content of a version is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kept {
    #[default]
    Nowhere,
    /// In the shared layers.
    Shared,
    /// In the job's own folder, under this number.
    Own(u64),
}

/// What the base has at a path: the project's entry as it was then, if there was one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub record: Option<Record>,
    pub kept: Kept,
}

impl Version {
    pub fn write(&self, out: &mut Writer) {
        out.list(self.record.as_slice(), |out, record| record.write(out));
        out.number(match self.kept {
            Kept::Nowhere => 0,
            Kept::Shared => 1,
            Kept::Own(number) => number + 2,
        });
    }

    pub fn read(from: &mut Reader) -> Option<Self> {
        let record = from.list(Record::read)?.pop();
        let kept = match from.number()? {
            0 => Kept::Nowhere,
            1 => Kept::Shared,
            number => Kept::Own(number - 2),
        };
        Some(Self { record, kept })
    }
}

pub enum Event {
    /// The base has moved on to this version.
    Based(Version),
    /// Pinion left the view's entry like this, so it is no change of the job's.
    Written(Option<Record>),
    /// The same for a rewind, a sync or a fork, which bring no save that the job has yet to read.
    Restored(Option<Record>),
    /// The person's save came during a call, which may have read the file before.
    Unconfirmed,
    /// A new call began, and the entry was still as Pinion wrote it.
    Confirmed,
    /// A file tool read the path.
    Read,
    /// The job replaced a save of the person's that it had not read.
    Overwrote,
    /// A secret that appeared after the start.
    Hidden,
    /// The repository in this folder has moved on to this commit.
    Moved(Vec<u8>),
    /// It is on this branch.
    Switched(Vec<u8>),
    /// It could not move on to this commit.
    Refused(Vec<u8>),
}

#[derive(Default)]
pub struct Notes {
    /// `None` for notes that were read once, and are never written.
    file: Option<PathBuf>,
    writer: Option<File>,
    /// The length and the checksum of the events that have been taken in.
    taken: (u64, u32),
    pub based: BTreeMap<ProjectPath, Version>,
    pub written: BTreeMap<ProjectPath, Option<Record>>,
    pub unconfirmed: HashSet<ProjectPath>,
    pub read: HashSet<ProjectPath>,
    /// Written since a file tool last read it.
    pub unread: HashSet<ProjectPath>,
    pub overwrote: HashSet<ProjectPath>,
    pub hidden: HashSet<ProjectPath>,
    pub moved: BTreeMap<ProjectPath, Vec<u8>>,
    pub switched: BTreeMap<ProjectPath, Vec<u8>>,
    pub refused: BTreeMap<ProjectPath, Vec<u8>>,
    /// No content has this number or a higher one.
    pub next_number: u64,
}

impl Notes {
    pub fn at(file: PathBuf) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    /// Replaces any notes in `file`.
    pub fn create(file: &Path, events: &[(ProjectPath, Event)]) -> Result<(), Error> {
        let mut out = Writer::default();
        events.iter().for_each(|(path, event)| encode(&mut out, path, event));
        let bytes = [header((out.0.len() as u64, crc32fast::hash(&out.0))), out.0].concat();
        replace(file, &bytes, Durability::Kill).context(Step("write", file))
    }

    /// Takes in what other processes have written.
    pub fn catch_up(&mut self) -> Result<(), Error> {
        let Some(path) = self.file.clone() else { return Ok(()) };
        let file = open(&path, false)?;
        file.lock_shared().context(Step("lock", &path))?;
        self.take_in(&file).ok_or_else(|| damaged(&path))
    }

    /// Runs `change` on the up-to-date notes, while no other process reads or writes them.
    pub fn update<T>(
        &mut self,
        change: impl FnOnce(&mut Update) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let path = self.file.clone().ok_or_else(|| Error::new("the job has not been resumed"))?;
        let file = self.writer.take().map_or_else(|| open(&path, true), Ok)?;
        file.lock().context(Step("lock", &path))?;
        self.take_in(&file).ok_or_else(|| damaged(&path))?;
        let mut update = Update { notes: self, events: Writer::default() };
        let outcome = change(&mut update);
        let events = update.events.0;
        // What was done before a failure is on disk already, so it is recorded all the same.
        if let Err(error) = self.store(&file, &events) {
            *self = Self::at(path.clone());
            return Err(error).context(Step("write", &path));
        }
        file.unlock().context(Step("unlock", &path))?;
        self.writer = Some(file);
        outcome
    }

    fn store(&mut self, file: &File, events: &[u8]) -> std::io::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        file.write_all_at(events, HEADER + self.taken.0)?;
        self.taken = extended(self.taken, events);
        file.write_all_at(&header(self.taken), 0)
    }

    fn take_in(&mut self, file: &File) -> Option<()> {
        let mut head = [0; HEADER as usize];
        file.read_exact_at(&mut head, 0).ok()?;
        let length = Reader(head.strip_prefix(MAGIC)?).number()?;
        if length != self.taken.0 && length > file.metadata().ok()?.len() {
            return None;
        }
        let mut news = vec![0; length.checked_sub(self.taken.0)?.try_into().ok()?];
        file.read_exact_at(&mut news, HEADER + self.taken.0).ok()?;
        let taken = Some(extended(self.taken, &news)).filter(|&taken| header(taken) == head)?;
        let mut news = Reader(&news);
        while !news.0.is_empty() {
            let (path, event) = decode(&mut news)?;
            self.apply(path, event);
        }
        self.taken = taken;
        Some(())
    }

    pub fn apply(&mut self, path: ProjectPath, event: Event) {
        match event {
            Event::Based(version) => {
                if let Kept::Own(number) = version.kept {
                    self.next_number = self.next_number.max(number.saturating_add(1));
                }
                self.based.insert(path, version);
            }
            Event::Written(record) => {
                self.overwrote.remove(&path);
                self.unread.insert(path.clone());
                self.written.insert(path, record);
            }
            Event::Restored(record) => {
                self.overwrote.remove(&path);
                self.unconfirmed.remove(&path);
                self.written.insert(path, record);
            }
            Event::Switched(branch) => drop(self.switched.insert(path, branch)),
            Event::Unconfirmed => drop(self.unconfirmed.insert(path)),
            Event::Confirmed => drop(self.unconfirmed.remove(&path)),
            Event::Read => {
                self.unread.remove(&path);
                self.read.insert(path);
            }
            Event::Overwrote => {
                self.unconfirmed.remove(&path);
                self.overwrote.insert(path);
            }
            Event::Hidden => drop(self.hidden.insert(path)),
            Event::Moved(commit) => drop(self.moved.insert(path, commit)),
            Event::Refused(commit) => drop(self.refused.insert(path, commit)),
        }
    }
}

pub struct Update<'a> {
    pub notes: &'a mut Notes,
    events: Writer,
}

impl Update<'_> {
    pub fn add(&mut self, path: &ProjectPath, event: Event) {
        encode(&mut self.events, path, &event);
        self.notes.apply(path.clone(), event);
    }
}

fn open(path: &Path, write: bool) -> Result<File, Error> {
    match File::options().read(true).write(write).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(damaged(path)),
        opened => opened.context(Step("open", path)),
    }
}

fn header((length, checksum): (u64, u32)) -> Vec<u8> {
    [&MAGIC[..], &length.to_le_bytes(), &checksum.to_le_bytes()].concat()
}

fn extended((length, checksum): (u64, u32), events: &[u8]) -> (u64, u32) {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    hasher.update(events);
    (length + events.len() as u64, hasher.finalize())
}

fn encode(out: &mut Writer, path: &ProjectPath, event: &Event) {
    out.bytes(path.as_bytes());
    let record = |out: &mut Writer, record: &Option<Record>| {
        out.list(record.as_slice(), |out, record| record.write(out));
    };
    match event {
        Event::Based(version) => {
            out.byte(b'b');
            version.write(out);
        }
        Event::Written(written) => {
            out.byte(b'w');
            record(out, written);
        }
        Event::Restored(written) => {
            out.byte(b'p');
            record(out, written);
        }
        Event::Switched(branch) => {
            out.byte(b's');
            out.bytes(branch);
        }
        Event::Unconfirmed => out.byte(b'u'),
        Event::Confirmed => out.byte(b'c'),
        Event::Read => out.byte(b'r'),
        Event::Overwrote => out.byte(b'o'),
        Event::Hidden => out.byte(b'h'),
        Event::Moved(commit) | Event::Refused(commit) => {
            out.byte(if matches!(event, Event::Moved(_)) { b'm' } else { b'n' });
            out.bytes(commit);
        }
    }
}

fn decode(from: &mut Reader) -> Option<(ProjectPath, Event)> {
    let path = from.path()?;
    let event = match from.byte()? {
        b'b' => Event::Based(Version::read(from)?),
        b'p' => Event::Restored(from.list(Record::read)?.pop()),
        b's' => Event::Switched(from.bytes()?.into()),
        b'w' => Event::Written(from.list(Record::read)?.pop()),
        b'u' => Event::Unconfirmed,
        b'c' => Event::Confirmed,
        b'r' => Event::Read,
        b'o' => Event::Overwrote,
        b'h' => Event::Hidden,
        b'm' => Event::Moved(from.bytes()?.into()),
        b'n' => Event::Refused(from.bytes()?.into()),
        _ => return None,
    };
    Some((path, event))
}
