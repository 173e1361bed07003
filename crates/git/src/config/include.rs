//! `include` and `includeIf`. gix-config would follow them with no bound on the number of files.

use super::setting::{Setting, parse};
use crate::folder::Folders;
use crate::text::read;
use crate::wildmatch::{self, Case};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Git's own limit.
const MAX_DEPTH: usize = 10;
const MAX_FILES: usize = 256;
pub const ON_REMOTE: &[u8] = b"hasconfig:remote.*.url:";

/// What conditions are judged by.
pub struct Includes<'a> {
    pub home: &'a Path,
    /// The git folder and the common one.
    pub repo: Option<(&'a Path, &'a Path)>,
    pub remote_urls: Vec<Vec<u8>>,
}

impl Includes<'_> {
    /// The file's settings, each include followed by what it brings. A bad file has none.
    pub fn read(&self, file: &Path) -> Vec<Setting> {
        let mut all = Vec::new();
        self.add(file, 0, &mut { MAX_FILES }, &mut all);
        all
    }

    fn add(&self, file: &Path, depth: usize, files_left: &mut usize, all: &mut Vec<Setting>) {
        let Some(left) = files_left.checked_sub(1).filter(|_| depth <= MAX_DEPTH) else { return };
        *files_left = left;
        for setting in read(file).and_then(|text| parse(&text)).unwrap_or_default() {
            let target = self.target(&setting, file);
            all.push(setting);
            target.inspect(|target| self.add(target, depth + 1, files_left, all));
        }
    }

    /// What a setting of `file` includes, if it is an include whose condition holds.
    pub fn target(&self, setting: &Setting, file: &Path) -> Option<PathBuf> {
        let applies = match (&*setting.section, &setting.subsection, &*setting.name) {
            ("include", None, "path") => true,
            ("includeif", Some(condition), "path") => self.holds(condition, file) == Some(true),
            _ => false,
        };
        applies.then(|| file.with_file_name("").join(expand(setting.text(), self.home)))
    }

    fn holds(&self, condition: &[u8], file: &Path) -> Option<bool> {
        let (git_dir, common_dir) = self.repo?;
        if let Some(pattern) = condition.strip_prefix(ON_REMOTE) {
            return Some(self.remote_urls.iter().any(|url| matches(pattern, url, Case::Sensitive)));
        }
        if let Some(pattern) = condition.strip_prefix(b"onbranch:") {
            let branch = Folders::at(git_dir, common_dir).ok()?.position().ok()?.branch?;
            let name = branch.strip_prefix(b"refs/heads/")?;
            return Some(matches(&and_below(pattern), name, Case::Sensitive));
        }
        let (pattern, case) = match condition.strip_prefix(b"gitdir/i:") {
            Some(pattern) => (pattern, Case::Fold),
            None => (condition.strip_prefix(b"gitdir:")?, Case::Sensitive),
        };
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let (folder, rest) = match pattern {
            [b'~', b'/', rest @ ..] => (real(self.home), rest),
            [b'.', b'/', rest @ ..] => (real(file).parent()?.into(), rest),
            [b'/', rest @ ..] => ("/".into(), rest),
            _ => ("**".into(), pattern),
        };
        let pattern = and_below(folder.join(OsStr::from_bytes(rest)).as_os_str().as_bytes());
        let spellings = [git_dir.to_owned(), real(git_dir)];
        Some(spellings.iter().any(|path| matches(&pattern, path.as_os_str().as_bytes(), case)))
    }
}

pub fn expand(path: &[u8], home: &Path) -> PathBuf {
    match path.strip_prefix(b"~/") {
        Some(rest) => home.join(OsStr::from_bytes(rest)),
        None => OsStr::from_bytes(path).into(),
    }
}

pub fn remote_urls(settings: &[Setting]) -> Vec<Vec<u8>> {
    let urls = settings.iter().filter(|it| it.section == "remote" && it.name == "url");
    urls.map(|url| url.text().to_vec()).collect()
}

fn and_below(pattern: &[u8]) -> Vec<u8> {
    if pattern.ends_with(b"/") { [pattern, b"**"].concat() } else { pattern.to_vec() }
}

fn matches(pattern: &[u8], text: &[u8], case: Case) -> bool {
    wildmatch::path(&wildmatch::parts(&case.apply(pattern)), &case.apply(text))
}
