//! Git's config files: looking up a value, and removing credentials.

use crate::repo::read;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Git's own limit.
const MAX_INCLUDE_DEPTH: u8 = 10;

/// A line with its continuations.
struct Line<'a> {
    /// In lower case, with any subsection.
    section: Vec<u8>,
    header: &'a [u8],
    rest: &'a [u8],
    key: Vec<u8>,
    value: Vec<u8>,
}

fn lines(text: &[u8]) -> Vec<Line<'_>> {
    let mut text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let (mut lines, mut section) = (Vec::new(), Vec::new());
    while !text.is_empty() {
        let mut length = 0;
        for piece in text.split_inclusive(|&b| b == b'\n') {
            length += piece.len();
            if !piece.ends_with(b"\\\n") && !piece.ends_with(b"\\\r\n") {
                break;
            }
        }
        let line = text.split_off(..length).unwrap_or_default();
        let is_header = line.trim_ascii_start().starts_with(b"[");
        let end = line.iter().position(|&b| b == b']').filter(|_| is_header);
        let (header, rest) = line.split_at(end.map_or(0, |end| end + 1));
        if let [b'[', name @ .., b']'] = header.trim_ascii() {
            section = name.trim_ascii().to_ascii_lowercase();
        }
        let mut halves = rest.splitn(2, |&b| b == b'=');
        let key = halves.next().unwrap_or_default().trim_ascii().to_ascii_lowercase();
        let value = unquote(halves.next().unwrap_or_default());
        lines.push(Line { section: section.clone(), header, rest, key, value });
    }
    lines
}

fn unquote(raw: &[u8]) -> Vec<u8> {
    let (mut value, mut quoted, mut bytes) = (Vec::new(), false, raw.iter().copied());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            b'#' | b';' if !quoted => break,
            b'\\' => value.extend(bytes.next().filter(|&b| b != b'\n')),
            _ => value.push(byte),
        }
    }
    value.trim_ascii().to_vec()
}

/// The last value of a key; `section` and `key` are in lower case.
pub fn value(text: &[u8], section: &[u8], key: &[u8]) -> Option<Vec<u8>> {
    let mut lines = lines(text).into_iter();
    lines.rfind(|line| line.section == section && line.key == key).map(|line| line.value)
}

/// `core.excludesFile`, from this file or those that it always includes.
pub fn excludes_file(file: &Path, home: &Path, depth: u8) -> Option<PathBuf> {
    let expand = |value: &[u8]| match value.strip_prefix(b"~/") {
        Some(rest) => home.join(OsStr::from_bytes(rest)),
        None => OsStr::from_bytes(value).into(),
    };
    lines(&read(file)?).iter().rev().find_map(|line| match (&line.section[..], &line.key[..]) {
        (b"core", b"excludesfile") => Some(expand(&line.value)),
        (b"include", b"path") if depth < MAX_INCLUDE_DEPTH => {
            excludes_file(&file.parent()?.join(expand(&line.value)), home, depth + 1)
        }
        _ => None,
    })
}

/// The same config without its credentials, or `None` if it holds none.
pub fn without_credentials(text: &[u8]) -> Option<Vec<u8>> {
    let (mut clean, mut changed) = (Vec::new(), false);
    for line in lines(text) {
        let start = clean.len();
        clean.extend(without_userinfo(line.header));
        clean.extend(if is_credential(&line) {
            b"\n".to_vec()
        } else {
            without_userinfo(line.rest)
        });
        changed |= clean.len() - start != line.header.len() + line.rest.len();
    }
    changed.then_some(clean)
}

fn is_credential(line: &Line) -> bool {
    let words: [&[u8]; 7] =
        [b"extraheader", b"token", b"password", b"pass", b"secret", b"apikey", b"api-key"];
    let inline_helper = line.key.ends_with(b"helper") && find(&line.value, b"password=").is_some();
    !line.value.is_empty() && (inline_helper || words.iter().any(|word| line.key.ends_with(word)))
}

/// A token often stands as the user's name, so all of the userinfo goes, except SSH's login name.
fn without_userinfo(mut text: &[u8]) -> Vec<u8> {
    let mut clean = Vec::new();
    while let Some(at) = find(text, b"://") {
        let (before, after) = text.split_at(at + 3);
        clean.extend(before);
        let authority = after.split(|b| b"/ \t\n\"".contains(b)).next().unwrap_or_default();
        let end = authority.iter().rposition(|&b| b == b'@').map_or(0, |at| at + 1);
        let (userinfo, host) = after.split_at(end);
        text = if before.ends_with(b"ssh://") && !userinfo.contains(&b':') { after } else { host };
    }
    clean.extend(text);
    clean
}

fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    text.windows(needle.len()).position(|window| window == needle)
}
