//! How a repository stores a file of its working tree. Patches and blob ids are about that form.

use crate::attributes::{Assigned, Attributes, State};
use crate::config::Config;
use crate::id::Hash;
use crate::index::{Index, MAX_BYTES};
use crate::repo::Repo;
use pinion_gate::ProjectPath;
use rustix::fs::CWD;
use std::cell::OnceCell;
use std::path::Path;

pub struct Storage {
    repo: Repo,
    settings: Config,
    attributes: Attributes,
    index: OnceCell<Option<Index>>,
}

/// What git does to one file on its way into the repository. Filters are programs, and never run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conversion {
    encoding: Option<Encoding>,
    line_ends: LineEnds,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum LineEnds {
    #[default]
    Kept,
    Converted,
    ConvertedIfText,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Patch,
    Commit,
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Utf16Le,
    Utf16Be,
    Utf16WithMark,
    Latin1,
}

impl Storage {
    /// Of the repository that holds the project at `root`, if one does.
    pub fn around(root: &Path, home: &Path) -> Option<Self> {
        root.ancestors().find_map(|top| {
            let lead =
                ProjectPath::new(root.strip_prefix(top).ok()?.as_os_str().as_encoded_bytes())?;
            let repo = Repo::at(top, ProjectPath::root(), lead)?;
            let settings = repo.settings(home);
            let attributes = Attributes::load(&repo, top, &settings);
            Some(Self { repo, settings, attributes, index: OnceCell::new() })
        })
    }

    /// Of one of the repositories of the project at `root`.
    pub fn of(repo: &Repo, root: &Path, home: &Path) -> Option<Self> {
        let folder: std::path::PathBuf = root.join(repo.folder.as_path()).components().collect();
        Some(Self { repo: repo.clone(), ..Self::around(&folder, home)? })
    }

    /// The filter that the person's git would run on the file as it adds it.
    pub fn filter(&mut self, path: &ProjectPath) -> Option<String> {
        let attributes = self.attributes.of(&self.repo.spell(path));
        let name = String::from_utf8_lossy(value(&attributes, "filter")?).into_owned();
        let [clean, process] = ["clean", "process"].map(|key| format!("filter.{name}.{key}"));
        self.settings.last_of(&[&clean, &process]).map(|_| name)
    }

    pub fn uses_sha256(&self) -> bool {
        matches!(self.repo.hash(), Hash::Sha256)
    }

    /// For the file at `path`, whose content was `before`. Line ends are converted only where a
    /// checkout brings them back, so that applying a patch gives the very bytes that were meant.
    pub fn conversion(&mut self, path: &ProjectPath, before: &[u8]) -> Conversion {
        self.convert(path, before, Purpose::Patch)
    }

    /// What `git add` does to the file, filters aside.
    pub fn adding(&mut self, path: &ProjectPath, before: &[u8]) -> Conversion {
        self.convert(path, before, Purpose::Commit)
    }

    fn convert(&mut self, path: &ProjectPath, before: &[u8], purpose: Purpose) -> Conversion {
        let spelled = self.repo.spell(path);
        let attributes = self.attributes.of(&spelled);
        let line_ends = match self.line_ends(&attributes, purpose) {
            LineEnds::Kept => LineEnds::Kept,
            _ if before.contains(&b'\r') && self.is_stored_as_it_is(&spelled, before) => {
                LineEnds::Kept
            }
            converted => converted,
        };
        Conversion {
            encoding: value(&attributes, "working-tree-encoding").and_then(Encoding::named),
            line_ends,
        }
    }

    fn line_ends(&self, attributes: &Assigned, purpose: Purpose) -> LineEnds {
        let is = |key, text: &[u8]| {
            self.settings.value(key).is_some_and(|it| it.eq_ignore_ascii_case(text))
        };
        let only_on_input = is("core.autocrlf", b"input");
        let always = !only_on_input && self.settings.is_on("core.autocrlf");
        let (text, eol) = (attributes.get(&b"text"[..]), value(attributes, "eol"));
        let checks_out_crlf = match eol {
            Some(eol) => eol == b"crlf",
            None => always || text.is_some() && !only_on_input && is("core.eol", b"crlf"),
        };
        let is_text = text.is_some() || eol.is_some() || only_on_input;
        match (text, eol) {
            _ if !(checks_out_crlf || purpose == Purpose::Commit && is_text) => LineEnds::Kept,
            (Some(State::Unset), _) => LineEnds::Kept,
            (Some(State::Set), _) | (None, Some(_)) => LineEnds::Converted,
            _ => LineEnds::ConvertedIfText,
        }
    }

    /// Git leaves alone a file that was committed with its carriage returns.
    fn is_stored_as_it_is(&self, spelled: &[u8], content: &[u8]) -> bool {
        let hash = self.repo.hash();
        let read =
            |name: &str| pinion_fs::read_start(CWD, self.repo.git_dir.join(name), MAX_BYTES).ok();
        let index = self.index.get_or_init(|| Index::parse(&read("index")?, hash, read));
        let id = hash.digest(&[format!("blob {}\0", content.len()).as_bytes(), content].concat());
        index
            .as_ref()
            .and_then(|it| it.get(spelled))
            .is_some_and(|it| it.version().id.as_bytes() == id)
    }
}

fn value<'a>(attributes: &'a Assigned, name: &str) -> Option<&'a [u8]> {
    match attributes.get(name.as_bytes())? {
        State::Value(value) => Some(value),
        State::Set | State::Unset => None,
    }
}

impl Conversion {
    /// Content that is not in the file's encoding stays as it is.
    pub fn apply(self, content: Vec<u8>) -> Vec<u8> {
        let content =
            self.encoding.and_then(|it| it.decode(&content)).map_or(content, String::into_bytes);
        let ends_a_line = |at: usize| content[at] == b'\r' && content.get(at + 1) == Some(&b'\n');
        let is_binary = |at: usize| content[at] == 0 || content[at] == b'\r' && !ends_a_line(at);
        match self.line_ends {
            LineEnds::Kept => content,
            LineEnds::ConvertedIfText if (0..content.len()).any(is_binary) => content,
            _ => (0..content.len()).filter(|&at| !ends_a_line(at)).map(|at| content[at]).collect(),
        }
    }
}

impl Encoding {
    fn named(name: &[u8]) -> Option<Self> {
        let letters: Vec<_> = name
            .iter()
            .filter(|it| it.is_ascii_alphanumeric())
            .map(u8::to_ascii_lowercase)
            .collect();
        Some(match &letters[..] {
            b"utf16le" => Self::Utf16Le,
            b"utf16be" => Self::Utf16Be,
            b"utf16" | b"utf16lebom" | b"utf16bebom" => Self::Utf16WithMark,
            b"iso88591" | b"latin1" => Self::Latin1,
            _ => return None,
        })
    }

    fn decode(self, content: &[u8]) -> Option<String> {
        let (unit, content): (fn([u8; 2]) -> u16, _) = match (self, content) {
            (Self::Latin1, _) => return Some(content.iter().copied().map(char::from).collect()),
            (Self::Utf16Le, rest) | (Self::Utf16WithMark, [0xff, 0xfe, rest @ ..]) => {
                (u16::from_le_bytes, rest)
            }
            (Self::Utf16Be, rest) | (Self::Utf16WithMark, [0xfe, 0xff, rest @ ..]) => {
                (u16::from_be_bytes, rest)
            }
            (Self::Utf16WithMark, _) => return None,
        };
        let (pairs, []) = content.as_chunks() else { return None };
        char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
    }
}
