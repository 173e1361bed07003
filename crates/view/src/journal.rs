//! What was learnt since the baseline was taken, shared between processes through one file.
//!
//! The file is a header, which ends in the time of the last look at the job's layer, and then
//! events. A cut-off last event is passed over, and overwritten by the next writer.

use crate::codec::{Reader, Writer};
use crate::error::{Context, Error};
use crate::record::{Record, lineage};
use pinion_gate::ProjectPath;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

const MAGIC: &[u8; 16] = b"pinion notes v1\n";
const HEADER: u64 = 24;

pub type Digest = [u8; 32];

/// One state of a project's entry. Both are `None` if it is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    pub record: Option<Record>,
    pub digest: Option<Digest>,
}

impl From<Option<Record>> for Version {
    fn from(record: Option<Record>) -> Self {
        Self { record, digest: None }
    }
}

pub enum Event {
    /// The job's copy starts, or will start, from this version.
    Based(Version),
    /// The job touched this path or subtree, and had not yet at the given time.
    Touched(i64),
    /// A file tool read the path while the project had this version.
    Read(Version),
    /// The job replaced a version that it had not read.
    Overwrote,
    /// A secret that appeared after the start.
    Hidden,
    /// The entry in the job's copy, after the person's edit was brought in.
    Copied(Version),
}

#[derive(Default)]
pub struct Journal {
    path: PathBuf,
    writer: Option<File>,
    /// How much of the file has been taken in.
    length: u64,
    /// Whatever is not in `touched` was untouched at this time.
    pub looked: i64,
    pub based: BTreeMap<ProjectPath, Version>,
    pub touched: HashMap<ProjectPath, i64>,
    pub read: HashMap<ProjectPath, Version>,
    pub overwrote: HashSet<ProjectPath>,
    pub hidden: HashSet<ProjectPath>,
    pub copied: BTreeMap<ProjectPath, Version>,
}

impl Journal {
    pub fn at(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    /// The last time at which the job is known not to have touched `path`, if it has since.
    pub fn first_touch(&self, path: &ProjectPath) -> Option<i64> {
        lineage(path).filter_map(|path| self.touched.get(&path).copied()).min()
    }

    /// Takes in what other processes have written.
    pub fn catch_up(&mut self) -> Result<(), Error> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            opened => opened.doing("open", &self.path)?,
        };
        file.lock_shared().doing("lock", &self.path)?;
        self.take_in(&file)
    }

    /// Runs `change` on the up-to-date journal, while no other process reads or writes it.
    pub fn update(
        &mut self,
        change: impl FnOnce(&mut Update) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let file = match self.writer.take() {
            Some(file) => file,
            None => {
                let mut options = File::options();
                options.read(true).write(true).create(true).mode(0o600);
                options.open(&self.path).doing("open", &self.path)?
            }
        };
        file.lock().doing("lock", &self.path)?;
        self.take_in(&file)?;
        let looked = self.looked;
        let mut update = Update { journal: self, events: Writer::default() };
        let outcome = change(&mut update);
        let events = update.events.0;
        // What was done before a failure is on disk already, so it is recorded all the same.
        if let Err(error) = self.store(&file, &events, looked) {
            *self = Self::at(self.path.clone());
            return Err(error).doing("write", &self.path);
        }
        file.unlock().doing("unlock", &self.path)?;
        self.writer = Some(file);
        outcome
    }

    fn store(&mut self, file: &File, events: &[u8], looked: i64) -> std::io::Result<()> {
        let header = |looked: i64| [&MAGIC[..], &looked.to_le_bytes()].concat();
        if self.length == 0 {
            file.write_all_at(&header(looked), 0)?;
            self.length = HEADER;
        }
        if !events.is_empty() {
            file.set_len(self.length)?;
            file.write_all_at(events, self.length)?;
            self.length += events.len() as u64;
        }
        // Last, since it vouches that the events are complete.
        if self.looked == looked { Ok(()) } else { file.write_all_at(&header(self.looked), 0) }
    }

    fn take_in(&mut self, file: &File) -> Result<(), Error> {
        let size = file.metadata().doing("read", &self.path)?.len();
        if size < HEADER {
            return Ok(());
        }
        let mut header = [0; HEADER as usize];
        file.read_exact_at(&mut header, 0).doing("read", &self.path)?;
        let looked = header.strip_prefix(MAGIC).and_then(|rest| Reader(rest).time());
        self.looked = looked.ok_or_else(|| Error::Format(self.path.clone()))?;
        self.length = self.length.max(HEADER);
        let mut news = vec![0; size.saturating_sub(self.length) as usize];
        file.read_exact_at(&mut news, self.length).doing("read", &self.path)?;
        let mut news = Reader(&news);
        while let Some(bytes) = news.bytes() {
            let (path, event) = decode(bytes).ok_or_else(|| Error::Format(self.path.clone()))?;
            self.apply(path, event);
            self.length += 8 + bytes.len() as u64;
        }
        Ok(())
    }

    fn apply(&mut self, path: ProjectPath, event: Event) {
        match event {
            Event::Based(version) => drop(self.based.insert(path, version)),
            Event::Touched(time) => drop(self.touched.insert(path, time)),
            Event::Read(version) => drop(self.read.insert(path, version)),
            Event::Overwrote => drop(self.overwrote.insert(path)),
            Event::Hidden => drop(self.hidden.insert(path)),
            Event::Copied(version) => drop(self.copied.insert(path, version)),
        }
    }
}

pub struct Update<'a> {
    pub journal: &'a mut Journal,
    events: Writer,
}

impl Update<'_> {
    pub fn add(&mut self, path: &ProjectPath, event: Event) {
        self.events.bytes(&encode(path, &event));
        self.journal.apply(path.clone(), event);
    }
}

fn encode(path: &ProjectPath, event: &Event) -> Vec<u8> {
    let mut out = Writer::default();
    out.bytes(path.as_bytes());
    let mut with_version = |tag, version: &Version| {
        out.byte(tag);
        version.record.iter().for_each(|record| record.write(&mut out));
        out.0.extend(version.digest.iter().flatten());
    };
    match event {
        Event::Based(version) => with_version(b'b', version),
        Event::Read(version) => with_version(b'r', version),
        Event::Copied(version) => with_version(b'c', version),
        Event::Overwrote => out.byte(b'o'),
        Event::Hidden => out.byte(b'h'),
        Event::Touched(time) => {
            out.byte(b't');
            out.time(*time);
        }
    }
    out.0
}

fn decode(bytes: &[u8]) -> Option<(ProjectPath, Event)> {
    let mut from = Reader(bytes);
    let path = from.path()?;
    let version = |from: &mut Reader| Version { record: Record::read(from), digest: from.array() };
    let event = match from.byte()? {
        b'b' => Event::Based(version(&mut from)),
        b'r' => Event::Read(version(&mut from)),
        b'c' => Event::Copied(version(&mut from)),
        b'o' => Event::Overwrote,
        b'h' => Event::Hidden,
        b't' => Event::Touched(from.time()?),
        _ => return None,
    };
    Some((path, event))
}
