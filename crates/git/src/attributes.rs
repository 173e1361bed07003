//! Git's attributes of a path: `.gitattributes`, `info/attributes` and the user's own file.

use crate::config::Config;
use crate::repo::Repo;
use crate::text::{MAX_TEXT_BYTES, read};
use crate::wildmatch;
use rustix::fs::{CWD, OFlags};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const BUILT_IN: &[u8] = b"[attr]binary -diff -merge -text\n";
/// A macro may name another, or itself.
const MAX_MACRO_DEPTH: u8 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Set,
    Unset,
    Value(Vec<u8>),
}

/// An attribute that is absent is unspecified.
pub(crate) type Assigned = HashMap<Vec<u8>, State>;

struct Rule {
    pattern: Vec<u8>,
    words: Vec<Vec<u8>>,
}

pub(crate) struct Attributes {
    top: PathBuf,
    user: Vec<Rule>,
    info: Vec<Rule>,
    /// By the folder's path from the top, which ends in a slash unless it is empty.
    in_tree: HashMap<Vec<u8>, Vec<Rule>>,
}

impl Attributes {
    pub fn load(repo: &Repo, top: &Path, settings: &Config) -> Self {
        let rules = |file: PathBuf| parse(&read(&file).unwrap_or_default());
        let mut user = parse(BUILT_IN);
        user.extend(rules(top.join(settings.file("core.attributesfile", "attributes"))));
        let info = rules(repo.common_dir.join("info/attributes"));
        Self { top: top.into(), user, info, in_tree: HashMap::new() }
    }

    /// `path` is from the repository's top.
    pub fn of(&mut self, path: &[u8]) -> Assigned {
        let slashes = path.iter().enumerate().filter(|(_, byte)| **byte == b'/');
        let starts: Vec<_> = [0].into_iter().chain(slashes.map(|(at, _)| at + 1)).collect();
        for folder in starts.iter().map(|&start| &path[..start]) {
            let file = self.top.join(OsStr::from_bytes(folder)).join(".gitattributes");
            self.in_tree.entry(folder.into()).or_insert_with(|| parse(&read_unless_link(&file)));
        }
        let in_tree =
            starts.iter().filter_map(|&start| Some((self.in_tree.get(&path[..start])?, start)));
        // The weakest first, each with where its folder ends in `path`.
        let files: Vec<_> =
            [(&self.user, 0)].into_iter().chain(in_tree).chain([(&self.info, 0)]).collect();
        let at_top = files.iter().filter(|(_, start)| *start == 0).flat_map(|(rules, _)| *rules);
        let macros =
            at_top.filter_map(|it| Some((it.pattern.strip_prefix(b"[attr]")?, &it.words[..])));
        let (macros, mut assigned) = (macros.collect(), Assigned::new());
        for (rules, start) in &files {
            for rule in rules.iter().filter(|rule| rule.matches(&path[*start..])) {
                assign(&rule.words, &macros, &mut assigned, 0);
            }
        }
        assigned
    }
}

impl Rule {
    fn matches(&self, path: &[u8]) -> bool {
        match &self.pattern[..] {
            pattern if pattern.starts_with(b"[attr]") || pattern.starts_with(b"!") => false,
            pattern if pattern.contains(&b'/') => wildmatch::path(
                &wildmatch::parts(pattern.strip_prefix(b"/").unwrap_or(pattern)),
                path,
            ),
            pattern => {
                wildmatch::name(pattern, path.rsplit(|&byte| byte == b'/').next().unwrap_or(path))
            }
        }
    }
}

fn assign(
    words: &[Vec<u8>],
    macros: &HashMap<&[u8], &[Vec<u8>]>,
    assigned: &mut Assigned,
    depth: u8,
) {
    for word in words {
        let mut halves = word.splitn(2, |&byte| byte == b'=');
        match (halves.next().unwrap_or_default(), halves.next()) {
            ([b'!', name @ ..], _) => assigned.remove(name),
            ([b'-', name @ ..], _) => assigned.insert(name.into(), State::Unset),
            (name, Some(value)) => assigned.insert(name.into(), State::Value(value.into())),
            (name, None) => {
                if let Some(words) = macros.get(name).filter(|_| depth < MAX_MACRO_DEPTH) {
                    assign(words, macros, assigned, depth + 1);
                }
                assigned.insert(name.into(), State::Set)
            }
        };
    }
}

fn parse(text: &[u8]) -> Vec<Rule> {
    let rule = |line: &[u8]| {
        let (pattern, rest) = match line.trim_ascii() {
            [] | [b'#', ..] => return None,
            [b'"', quoted @ ..] => {
                let (pattern, rest) =
                    quoted.split_at(quoted.iter().position(|&byte| byte == b'"')?);
                (pattern, &rest[1..])
            }
            line => line.split_at(line.iter().position(u8::is_ascii_whitespace)?),
        };
        let words = rest.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        Some(Rule { pattern: pattern.into(), words: words.map(Vec::from).collect() })
    };
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    text.split(|&byte| byte == b'\n').filter_map(rule).collect()
}

/// Git follows no link to a `.gitattributes` of the working tree.
fn read_unless_link(file: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    let read = pinion_fs::open_file(CWD, file, OFlags::NOFOLLOW)
        .and_then(|(file, _)| file.take(MAX_TEXT_BYTES).read_to_end(&mut text));
    read.map_or_else(|_| Vec::new(), |_| text)
}
