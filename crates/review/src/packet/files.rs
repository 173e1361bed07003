//! A packet's files, and the digests that freeze them.

use super::{Rubric, Versioned, built_in, digest, tidy};
use pinion_error::Error;
use rustix::fs::FileType;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path};

const MANIFEST: &str = "packet.json";
const RUBRIC: &str = "grader/rubric.toml";
const CANDIDATE: &str = "candidate/";
const MAX_BYTES: u64 = 256 << 10;
const MAX_FILES: usize = 200;
/// Files and folders.
const MAX_ENTRIES: usize = 10 * MAX_FILES;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// SHA-256 by path.
    files: BTreeMap<String, String>,
}

pub struct Packet {
    files: BTreeMap<String, String>,
    pub rubric: Rubric,
}

impl Packet {
    /// A built-in packet's name, or a folder with `candidate/` and `grader/`, frozen or not.
    pub fn source(name: &Path) -> Result<Self, Error> {
        if let Some(files) = name.to_str().and_then(built_in::files) {
            return Self::new(
                files.iter().map(|&(path, text)| (path.into(), tidy(text))).collect(),
            );
        }
        if !name.join(RUBRIC).is_file() {
            let help =
                format!("choose {}, or a folder that has {RUBRIC}", built_in::NAMES.join(", "));
            return Err(Error::new(format!("{} is not a packet", name.display())).with_help(help));
        }
        let mut files = BTreeMap::new();
        for path in list(name)? {
            files.insert(path.clone(), read_text(&name.join(path))?);
        }
        Self::new(files)
    }

    /// An exported packet. It is refused if a file differs from its digest.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let again = "scores compare only on a frozen packet: restore it, or freeze a new one with \
                     `pinion packet export NEW --from DIR`";
        if !dir.join(MANIFEST).is_file() {
            let cause = format!("{} has no {MANIFEST}", dir.display());
            return Err(
                Error::new(cause).with_help("name a folder that `pinion packet export` wrote")
            );
        }
        let json = read_text(&dir.join(MANIFEST))?;
        if let Ok(Versioned { version }) = serde_json::from_str::<Versioned>(&json)
            && version != 1
        {
            let cause = format!("the packet has format version {version}");
            return Err(Error::new(cause).with_help("open it with a newer Pinion"));
        }
        let manifest: Manifest = serde_json::from_str(&json).map_err(|error| {
            Error::new(format!("{MANIFEST} is damaged: {error}")).with_help(again)
        })?;
        let mut files = BTreeMap::new();
        for (path, frozen) in manifest.files {
            let below =
                Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)));
            let text = below.then(|| read_text(&dir.join(&path))).transpose();
            let text = text.map_err(|error| error.with_help(again))?;
            let Some(text) = text.filter(|text| digest(text) == frozen) else {
                return Err(Error::new(format!("{path} has changed since the packet was frozen"))
                    .with_help(again));
            };
            files.insert(path, text);
        }
        Self::new(files)
    }

    fn new(files: BTreeMap<String, String>) -> Result<Self, Error> {
        let rubric = Rubric::parse(files.get(RUBRIC).map_or("", String::as_str))?;
        if !files.keys().any(|path| path.starts_with(CANDIDATE)) {
            return Err(Error::new("the packet has nothing to review")
                .with_help("put a prompt and a module in candidate/"));
        }
        if let Some(check) = rubric.patch.as_ref().filter(|it| !files.contains_key(&it.module)) {
            let cause = format!("patch.module names {}, which the packet lacks", check.module);
            return Err(
                Error::new(cause).with_help("name the flawed file, such as candidate/module.py")
            );
        }
        Ok(Self { files, rubric })
    }

    /// Writes the packet into a folder that is new or empty.
    pub fn export(&self, dir: &Path) -> Result<(), Error> {
        if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::new(format!("{} is not empty", dir.display()))
                .with_help("name a new folder"));
        }
        let manifest = serde_json::to_string_pretty(&self.manifest()).unwrap_or_default() + "\n";
        // The manifest goes last, so that half a packet is no packet.
        for (path, text) in self.files().chain([(MANIFEST, &*manifest)]) {
            let path = dir.join(path);
            let written = fs::create_dir_all(path.parent().unwrap_or(dir))
                .and_then(|()| fs::write(&path, text));
            written.map_err(|error| {
                Error::new(format!("cannot write {}: {error}", path.display()))
                    .with_help("name another folder")
            })?;
        }
        Ok(())
    }

    fn manifest(&self) -> Manifest {
        Manifest {
            version: 1,
            files: self.files().map(|(path, text)| (path.into(), digest(text))).collect(),
        }
    }

    /// Stands for every file's name and content.
    pub fn digest(&self) -> String {
        digest(
            &self
                .manifest()
                .files
                .iter()
                .map(|(path, sum)| format!("{sum}  {path}\n"))
                .collect::<String>(),
        )
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// What the reviewer is handed.
    pub fn candidate_files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files().filter(|(path, _)| path.starts_with(CANDIDATE))
    }
}

/// Dot files and Python's caches are left by tools, not written by the packet's author.
fn list(dir: &Path) -> Result<Vec<String>, Error> {
    let (mut entries, mut files) = (0, Vec::new());
    for folder in ["candidate", "grader"] {
        let walked = pinion_fs::walk_read_only(&dir.join(folder), |below, stat| {
            let name = below.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with('.') || name == "__pycache__" {
                return Ok(false);
            }
            entries += 1;
            let kind = FileType::from_raw_mode(stat.st_mode);
            files.extend((!kind.is_dir()).then(|| (format!("{folder}/{}", below.display()), kind)));
            Ok(entries <= MAX_ENTRIES)
        });
        walked.map_err(|error| {
            Error::new(format!("cannot read {folder}: {error}"))
                .with_help("a packet has candidate/ and grader/")
        })?;
    }
    if let Some((path, _)) = files.iter().find(|(_, kind)| kind.is_symlink()) {
        return Err(
            Error::new(format!("{path} is a link")).with_help("put the file itself in the packet")
        );
    }
    if files.len() > MAX_FILES || entries > MAX_ENTRIES {
        return Err(Error::new(format!("the packet has over {MAX_FILES} files"))
            .with_help("leave some out"));
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

/// A text file of up to 256 KiB, without a byte-order mark or CRLF.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let refuse =
        |cause: String, help| Error::new(format!("{} {cause}", path.display())).with_help(help);
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(format!("cannot be read: {error}"), "check the path"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(refuse("is over 256 KiB".into(), "shorten it"));
    }
    let text =
        String::from_utf8(bytes).map_err(|_| refuse("is not text".into(), "save it as UTF-8"))?;
    Ok(tidy(&text))
}
