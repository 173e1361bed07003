//! The versioned JSON files that this crate keeps in the state folder.

use pinion_error::{Context, Error};
use pinion_fs::Durability;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

const VERSION: u32 = 1;
/// The first line of a list that grows by appending. It says where the last finished append ends.
const HEAD_BYTES: usize = 21;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// Replaces `file` whole and durably, with `head` and then `content` as JSON.
pub(crate) fn write(file: &Path, head: &[u8], content: &impl Serialize) -> Result<(), Error> {
    let write = || {
        let mut bytes = head.to_vec();
        serde_json::to_writer(&mut bytes, &Versioned { version: VERSION, content })?;
        pinion_fs::replace(file, &bytes, Durability::PowerCut)
    };
    write().context(format_args!("write {}", file.display()))
}

pub(crate) fn sync_parent(file: &Path) -> Result<(), Error> {
    let synced = file.parent().map_or(Ok(()), pinion_fs::sync_folder);
    synced.context(format_args!("sync {}", file.display()))
}

pub(crate) fn read(file: &Path) -> Result<Option<Vec<u8>>, Error> {
    match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).context(format_args!("read {}", file.display())),
    }
}

pub(crate) fn load<T: DeserializeOwned>(file: &Path) -> Result<Option<T>, Error> {
    read(file)?.map(|bytes| parse(file, &bytes)).transpose()
}

pub(crate) fn parse<T: DeserializeOwned>(file: &Path, bytes: &[u8]) -> Result<T, Error> {
    let damaged = |error: serde_json::Error| damaged(file, error);
    let Versioned::<IgnoredAny> { version, .. } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version != VERSION {
        let cause = format!("{} is from another release: its version is {version}", file.display());
        return Err(Error::new(cause).with_help("use the release that wrote it"));
    }
    Ok(serde_json::from_slice::<Versioned<T>>(bytes).map_err(damaged)?.content)
}

pub(crate) fn damaged(file: &Path, why: impl Display) -> Error {
    Error::new(format!("{} is damaged: {why}", file.display()))
        .with_help("restore it from a backup, or drop the job with `pinion discard`")
}

/// A list in a job's folder, which most jobs lack.
pub(crate) struct List {
    pub file: &'static str,
    /// An empty file beside the list, so that the loss of the list is noticed.
    pub marker: &'static str,
}

impl List {
    pub fn load<T: DeserializeOwned>(&self, job_dir: &Path) -> Result<Vec<T>, Error> {
        let Some(bytes) = self.read(job_dir)? else { return Ok(Vec::new()) };
        parse(&job_dir.join(self.file), &bytes)
    }

    pub fn write(&self, job_dir: &Path, all: &[impl Serialize]) -> Result<(), Error> {
        write(&job_dir.join(self.file), b"", &all)?;
        self.mark(job_dir)
    }

    /// Durably adds a line. The head counts it only once it is whole, so a kill leaves a sound list.
    pub fn append(&self, job_dir: &Path, more: &[impl Serialize]) -> Result<(), Error> {
        let path = job_dir.join(self.file);
        let is_new = !path.exists() && self.read(job_dir)?.is_none();
        let append = || -> io::Result<()> {
            if is_new {
                pinion_fs::replace(&path, head(HEAD_BYTES).as_bytes(), Durability::PowerCut)?;
            }
            let file = File::options().read(true).write(true).open(&path)?;
            let (mut start, size) = ([0; HEAD_BYTES], file.metadata()?.len());
            file.read_exact_at(&mut start, 0)?;
            let end = end_in(&start).filter(|&end| end as u64 <= size);
            let end = end.ok_or_else(|| io::Error::other("it is damaged"))?;
            let mut line = serde_json::to_vec(&Versioned { version: VERSION, content: more })?;
            line.push(b'\n');
            file.write_all_at(&line, end as u64)?;
            file.sync_data()?;
            file.write_all_at(head(end + line.len()).as_bytes(), 0)?;
            file.sync_data()
        };
        append().context(format_args!("write {}", path.display()))?;
        self.mark(job_dir)
    }

    /// All that [`append`](Self::append) has added.
    pub fn load_appended<T: DeserializeOwned>(&self, job_dir: &Path) -> Result<Vec<T>, Error> {
        let Some(bytes) = self.read(job_dir)? else { return Ok(Vec::new()) };
        let (file, mut all) = (job_dir.join(self.file), Vec::new());
        let lines = end_in(&bytes).and_then(|end| bytes.get(HEAD_BYTES..end));
        let lines = lines.ok_or_else(|| damaged(&file, "its length is wrong"))?;
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            all.extend(parse::<Vec<T>>(&file, line)?);
        }
        Ok(all)
    }

    pub fn copy(&self, job_dir: &Path, fork_dir: &Path) -> Result<(), Error> {
        let Some(bytes) = self.read(job_dir)? else { return Ok(()) };
        pinion_fs::replace(&fork_dir.join(self.file), &bytes, Durability::PowerCut)
            .context("copy the job")?;
        self.mark(fork_dir)
    }

    fn read(&self, job_dir: &Path) -> Result<Option<Vec<u8>>, Error> {
        // The marker is made last, so it is looked for first.
        let (is_marked, file) = (job_dir.join(self.marker).exists(), job_dir.join(self.file));
        match read(&file)? {
            None if is_marked => Err(damaged(&file, "it is missing")),
            bytes => Ok(bytes),
        }
    }

    fn mark(&self, job_dir: &Path) -> Result<(), Error> {
        std::fs::write(job_dir.join(self.marker), "").context("save the job")
    }
}

fn head(end: usize) -> String {
    format!("{end:020}\n")
}

fn end_in(bytes: &[u8]) -> Option<usize> {
    let digits = std::str::from_utf8(bytes.get(..HEAD_BYTES)?).ok()?.strip_suffix('\n')?;
    digits.parse().ok().filter(|&end| end >= HEAD_BYTES)
}

/// A path as a string with one character for each byte, since names need not be UTF-8.
pub(crate) mod path {
    use pinion_gate::ProjectPath;
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(path: &ProjectPath, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&path.as_bytes().iter().copied().map(char::from).collect::<String>())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<ProjectPath, D::Error> {
        let bytes: Result<Vec<u8>, _> =
            String::deserialize(input)?.chars().map(u8::try_from).collect();
        bytes.ok().and_then(ProjectPath::new).ok_or_else(|| de::Error::custom("a bad path"))
    }
}
