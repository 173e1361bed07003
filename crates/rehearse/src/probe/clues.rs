//! What the command, its scripts and the caller's environment say about where helpers load from.
//! A wrong guess costs only a marker that never runs.

use super::subject::Subject;
use super::trial::{DIR, Trial};
use pinion_error::Error;
use pinion_local::verify::small_file;
use pinion_store::Site;
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

const MAX_FOLDERS: usize = 8;
const MAX_NAMES: usize = 2000;

pub struct Clues {
    pub root: PathBuf,
    cwd: PathBuf,
    /// Other folders of the project in which the gate starts a helper.
    entered: Vec<PathBuf>,
    /// The files that the command names, free of links: the gate itself, which is not marked.
    pub scripts: Vec<PathBuf>,
    /// The command, those files, and the environment as assignments.
    text: String,
    /// What Python and Node were seen to load, as lines of `language name`.
    seen: String,
}

impl Clues {
    pub fn gather(subject: &Subject, site: &Site) -> Self {
        let whole = subject.words.iter().map(String::as_str);
        let quoted = subject.line.split(['\'', '"']);
        let mut text = subject.words.join(" ");
        let mut scripts = Vec::new();
        for word in whole.chain(quoted).chain(words(&subject.line)) {
            let path =
                word.strip_prefix("~/").map_or(subject.cwd.join(word), |it| site.home.join(it));
            let Ok(path) = path.canonicalize() else { continue };
            if path.is_file() && !scripts.contains(&path) && !pinion_view::is_secret_file(&path) {
                let content = small_file(&path).filter(|content| !content.contains(&0));
                text.extend(["\n", &String::from_utf8_lossy(&content.unwrap_or_default())]);
                scripts.push(path);
            }
        }
        for (name, value) in &subject.env {
            text += &format!("\n{}=\"{}\"", name.display(), value.display());
        }
        Self {
            root: site.root.clone(),
            cwd: subject.cwd.clone(),
            entered: Vec::new(),
            scripts,
            text,
            seen: String::new(),
        }
    }

    /// Runs the gate with Python and Node told to note each module that they load.
    pub fn watch_imports(&mut self, trial: &Trial<'_>) -> Result<(), Error> {
        trial.put(
            "sitecustomize.py",
            &format!(
                "import posix, sys\n\
             with open('{DIR}/seen', 'a') as seen: seen.write('folder %s\\n' % posix.getcwd())\n\
             class Spy:\n    def find_spec(name, path=None, target=None):\n        \
             with open('{DIR}/seen', 'a') as seen: seen.write('python %s\\n' % name)\n\
             sys.meta_path.insert(0, Spy)\n"
            ),
        )?;
        trial.put(
            "spy.cjs",
            &format!(
                "const fs = require('fs'), Module = require('module'), load = Module._load;\n\
             Module._load = function (name, parent) {{\n\
               try {{ const local = /^[./]/.test(name) && Module._resolveFilename(name, parent);\n\
                 fs.appendFileSync('{DIR}/seen', `node ${{local || name}}\\n`); }} catch {{}}\n\
               return load.apply(this, arguments);\n}};\n"
            ),
        )?;
        let spies = [
            ("PYTHONPATH", DIR.into(), ":"),
            ("NODE_OPTIONS", format!("--require={DIR}/spy.cjs"), " "),
        ];
        trial.gate(&spies)?;
        self.seen = trial.script(&format!("sort -u {DIR}/seen"))?.stdout.unwrap_or_default();
        let named = self.seen("folder").chain(self.after(&["cd", "pushd"]));
        let folders: BTreeSet<_> =
            named.flat_map(|it| self.resolve(it)).filter(|it| it.is_dir()).collect();
        let others = folders.into_iter().filter(|it| ![&self.root, &self.cwd].contains(&it));
        self.entered = others.take(MAX_FOLDERS).collect();
        Ok(())
    }

    pub fn seen(&self, language: &'static str) -> impl Iterator<Item = &str> {
        self.seen.lines().filter_map(move |line| line.strip_prefix(language)?.strip_prefix(' '))
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        words(&self.text)
    }

    /// Each word that follows one of `keywords`.
    pub fn after<'a>(&'a self, keywords: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let pairs = self.words().zip(self.words().skip(1));
        pairs.filter(|(before, _)| keywords.contains(before)).map(|(_, word)| word)
    }

    /// The `usual` paths, and the entries of each of `variables`, as far as they are in the project.
    pub fn places(&self, usual: &str, variables: &[&str]) -> BTreeSet<PathBuf> {
        let assignments = variables.iter().flat_map(|name| self.values(name));
        let entries = assignments.flat_map(|value| value.split(':'));
        usual.split(' ').chain(entries).flat_map(|entry| self.resolve(entry)).collect()
    }

    fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.text.match_indices(name).filter_map(move |(at, _)| {
            let before = self.text.get(..at)?;
            let value = self.text.get(at + name.len()..)?.strip_prefix('=')?;
            let value = match value.strip_prefix(['"', '\'']) {
                Some(quoted) => quoted.split(['"', '\'', '\n']).next()?,
                None => value.split([' ', '\t', '\r', '\n', ';']).next()?,
            };
            (!before.ends_with(|c: char| c == '_' || c.is_alphanumeric())).then_some(value)
        })
    }

    /// Where a path may lead. A variable at its start is taken to be a folder of the project.
    pub fn resolve(&self, entry: &str) -> Vec<PathBuf> {
        let entry = match entry.starts_with('$') {
            true => entry.split_once('/').map_or(".", |(_, rest)| rest),
            false => entry,
        };
        let tidy = |base: &PathBuf| {
            base.join(entry).components().fold(PathBuf::new(), |mut path, part| {
                if part == Component::ParentDir {
                    path.pop();
                } else {
                    path.push(part);
                }
                path
            })
        };
        let paths = [&self.root, &self.cwd].into_iter().chain(&self.entered).map(tidy);
        paths.filter(|path| path.starts_with(&self.root)).collect()
    }

    /// The folders of those of the gate's scripts that lie in the project.
    pub fn script_folders(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.scripts.iter().filter_map(|script| script.parent());
        folders.filter(|folder| folder.starts_with(&self.root)).map(Path::to_owned)
    }
}

/// The distinct `names` that are made of letters, digits and `others`, and start with neither `-` nor `.`.
pub fn plain<'a>(names: impl Iterator<Item = &'a str>, others: &str) -> BTreeSet<&'a str> {
    let fits = |c: char| c.is_ascii_alphanumeric() || others.contains(c);
    let is_plain = |name: &&str| {
        name.len() < 100
            && name.chars().all(fits)
            && name.split('/').all(|part| !part.is_empty() && !part.starts_with(['.', '-']))
    };
    names.filter(is_plain).collect::<BTreeSet<_>>().into_iter().take(MAX_NAMES).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`();,|&<>=".contains(c))
        .filter(|word| !word.is_empty())
}
