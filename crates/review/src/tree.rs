//! The files to review, from a folder or from memory.

use pinion_error::Error;
use rustix::fs::{FileType, Stat};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::language::{Language, may_be_source};
use crate::report::Omission;

/// A larger source file is listed as not reviewed.
pub const MAX_FILE_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug)]
enum Entry {
    Disk(PathBuf),
    Memory(Vec<u8>),
    Refused(String),
}

/// Files by their path, written with `/`. No file in a tree has a say in what is reviewed:
/// ignore files are not read.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    entries: BTreeMap<String, Entry>,
    pub(crate) skipped: Vec<Omission>,
}

fn is_dependency_folder(name: &str) -> bool {
    matches!(name, "node_modules" | "site-packages")
}

/// Whether `path` is `folder` or lies below it. Everything lies below the empty path.
pub fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty()
        || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Tree {
    /// Lists the file or folder at `path`, calling it `name` in reports. Reads no file yet.
    pub fn open(path: &Path, name: &str) -> Result<Self, Error> {
        let unreadable = |error| {
            Error::new(format!("cannot read {}: {error}", path.display()))
                .with_help("give a file or folder that exists and that you may read")
        };
        let root = path.canonicalize().map_err(unreadable)?;
        let mut tree = Self::default();
        if !root.is_dir() {
            tree.entries.insert(name.to_owned(), Entry::Disk(root));
            if tree.load(name).is_none() {
                tree.refuse(
                    name,
                    "not Python, JavaScript, TypeScript or shell, nor an agent's settings",
                );
            }
            return Ok(tree);
        }
        let see = |below: &Path, stat: &Stat| {
            let spelled = Self::spell(below.as_os_str().as_encoded_bytes());
            let name = if name.is_empty() { spelled } else { format!("{name}/{spelled}") };
            Ok(tree.add(&root, root.join(below), name, FileType::from_raw_mode(stat.st_mode)))
        };
        pinion_fs::walk_read_only(&root, see).map_err(unreadable)?;
        Ok(tree)
    }

    /// Says whether the entry is a folder to go into.
    fn add(&mut self, root: &Path, path: PathBuf, name: String, kind: FileType) -> bool {
        let file = name.rsplit('/').next().unwrap_or_default();
        if kind.is_dir() && is_dependency_folder(file) {
            self.skip(&name, "installed dependencies");
        } else if kind.is_dir() && file != ".git" {
            // With the dot, this needs the right to enter it too.
            let Err(error) = fs::read_dir(path.join(".")) else { return true };
            self.refuse(&name, &format!("cannot list this folder: {error}"));
        } else if kind.is_symlink() {
            self.link(root, &path, name);
        } else if !kind.is_dir()
            && may_be_source(&name)
            && (kind.is_file() || Language::of_path(&name).is_some())
        {
            self.entries.insert(name, Entry::Disk(path));
        }
        false
    }

    fn link(&mut self, root: &Path, link: &Path, name: String) {
        let source = Language::of_path(&name).is_some();
        match link.canonicalize() {
            Ok(target) if target.starts_with(root) => {
                // A target with a source file's name is reviewed under that name.
                let disguised = source
                    && Language::of_path(&target.to_string_lossy()) != Language::of_path(&name);
                self.entries.extend(disguised.then_some((name, Entry::Disk(target))));
            }
            _ if source => self.refuse(&name, "a link that leads out of the tree, or nowhere"),
            Ok(target) if target.is_dir() => {
                self.skip(&name, "a link to a folder outside the tree")
            }
            _ => {}
        }
    }

    /// Whether a file at this path may hold source that is reviewed.
    pub fn takes(path: &str) -> bool {
        may_be_source(path) && !path.split('/').any(is_dependency_folder)
    }

    /// Whether the name alone says that a file is source.
    pub fn is_named_as_source(path: &str) -> bool {
        Language::of_path(path).is_some()
    }

    /// A path as a tree spells it. Names that are not UTF-8 are escaped, so that two cannot collide.
    pub fn spell(path: &[u8]) -> String {
        let name = |name: &[u8]| {
            str::from_utf8(name).map_or_else(|_| name.escape_ascii().to_string(), str::to_owned)
        };
        path.split(|byte| *byte == b'/').map(name).collect::<Vec<_>>().join("/")
    }

    pub fn skip_file(&mut self, path: &str, reason: &str) {
        self.remove_file(path);
        self.skip(path, reason);
    }

    pub fn remove_file(&mut self, path: &str) {
        self.entries.remove(path);
    }

    /// Adds or replaces a file.
    pub fn insert(&mut self, path: &str, content: Vec<u8>) {
        if Self::takes(path) {
            self.entries.insert(path.to_owned(), Entry::Memory(content));
        }
    }

    /// Records a source file whose content cannot be had.
    pub fn refuse(&mut self, path: &str, reason: &str) {
        self.entries.insert(path.to_owned(), Entry::Refused(reason.to_owned()));
    }

    /// Removes a file, or a folder with all that it holds.
    pub fn remove(&mut self, path: &str) {
        self.entries.retain(|name, _| !is_within(name, path));
    }

    /// Like [`Self::remove`], and says so in the report.
    pub fn exclude(&mut self, path: &str, reason: &str) {
        self.remove(path);
        self.skip(path, reason);
    }

    fn skip(&mut self, path: &str, reason: &str) {
        self.skipped.push(Omission { path: path.to_owned(), reason: reason.to_owned() });
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// A file's language and text, or why it cannot be reviewed. `None` if it is not source.
    pub(crate) fn load(&self, path: &str) -> Option<Result<(Language, String), String>> {
        let named = Language::of_path(path);
        let bytes = match self.entries.get(path)? {
            Entry::Refused(reason) => return Some(Err(reason.clone())),
            Entry::Memory(bytes) => Cow::Borrowed(bytes),
            Entry::Disk(file) => match read(file, named.is_some()) {
                Ok(bytes) => Cow::Owned(bytes),
                Err(error) => return Some(Err(format!("cannot read it: {error}"))),
            },
        };
        let language = named.or_else(|| Language::of_shebang(&bytes))?;
        Some(decode(&bytes).map(|text| (language, text)))
    }
}

fn read(path: &Path, named: bool) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let (mut file, mut bytes) = (File::open(path)?.take(MAX_FILE_BYTES + 1), Vec::new());
    file.by_ref().take(256).read_to_end(&mut bytes)?;
    if named || Language::of_shebang(&bytes).is_some() {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    };
    // A lone carriage return ends a line, and so a comment, for Python and JavaScript.
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}
