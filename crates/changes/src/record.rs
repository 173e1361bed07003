//! What a job's folder keeps of its apply.
//!
//! ```text
//! landing/old/HASH       the content of each file that the apply replaced or deleted
//! landing/pending.json   the steps of an apply that has not finished, or that was undone
//! landing/applied.json   the same, once it has finished
//! landing/base.json      what is known to be as the job found it
//! ```

use crate::error::{Doing, Error};
use crate::landing::Step;
use crate::node::Node;
use pinion_gate::ProjectPath;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;

/// Whether the job's changes are in the project.
pub fn is_applied(job_dir: &Path) -> bool {
    Record::of(job_dir).applied().exists()
}

/// When the job's apply began, if it is applied.
pub fn applied_at(job_dir: &Path) -> Option<std::time::SystemTime> {
    Record::of(job_dir).applied().metadata().and_then(|file| file.modified()).ok()
}

/// Moving a file away and back changes its times, and restoring it changes its inode, so after a
/// rollback or an undo the job's baseline would take each of these paths for the person's edit.
pub(crate) type KnownBase = BTreeMap<ProjectPath, Option<Node>>;

#[derive(Serialize, Deserialize)]
struct BaseEntry(#[serde(with = "stored_path")] ProjectPath, Option<Node>);

pub(crate) struct Record(PathBuf);

impl Record {
    pub fn of(job_dir: &Path) -> Self {
        Self(job_dir.join("landing"))
    }

    pub fn old(&self) -> PathBuf {
        self.0.join("old")
    }

    pub fn pending(&self) -> PathBuf {
        self.0.join("pending.json")
    }

    pub fn applied(&self) -> PathBuf {
        self.0.join("applied.json")
    }

    pub fn steps(&self) -> Result<Vec<Step>, Error> {
        load(&self.applied())?.ok_or(Error::NotApplied)
    }

    pub fn known_base(&self) -> Result<KnownBase, Error> {
        let entries: Vec<BaseEntry> = load(&self.0.join("base.json"))?.unwrap_or_default();
        Ok(entries.into_iter().map(|BaseEntry(path, node)| (path, node)).collect())
    }

    pub fn set_known_base(&self, base: KnownBase) -> Result<(), Error> {
        let entries: Vec<_> = base.into_iter().map(|(path, node)| BaseEntry(path, node)).collect();
        store(&self.0.join("base.json"), b"", &entries)
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// Replaces `file` whole and durably, with `head` and then `content` as JSON.
pub(crate) fn store(file: &Path, head: &[u8], content: &impl Serialize) -> Result<(), Error> {
    let draft = file.with_extension("draft");
    let write = || {
        let mut bytes = head.to_vec();
        serde_json::to_writer(&mut bytes, &Versioned { version: VERSION, content })?;
        let mut out = File::create(&draft)?;
        out.write_all(&bytes)?;
        out.sync_all()?;
        fs::rename(&draft, file)?;
        sync_parent(file)
    };
    write().inspect_err(|_| drop(fs::remove_file(&draft))).doing_at("write", file)
}

pub(crate) fn sync_parent(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

pub(crate) fn read(file: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).doing_at("read", file),
    }
}

fn load<T: DeserializeOwned>(file: &Path) -> Result<Option<T>, Error> {
    read(file)?.map(|bytes| parse(file, &bytes)).transpose()
}

pub(crate) fn parse<T: DeserializeOwned>(file: &Path, bytes: &[u8]) -> Result<T, Error> {
    let refuse = |why: String| Error::Format { file: file.into(), why };
    let damaged = |error: serde_json::Error| refuse(error.to_string());
    let head: Versioned<serde::de::IgnoredAny> = serde_json::from_slice(bytes).map_err(damaged)?;
    if head.version != VERSION {
        return Err(refuse(format!("its version is {}", head.version)));
    }
    Ok(serde_json::from_slice::<Versioned<T>>(bytes).map_err(damaged)?.content)
}

/// A path as a string with one character for each byte, since names need not be UTF-8.
pub(crate) mod stored_path {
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
