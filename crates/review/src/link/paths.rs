//! Which file of the tree a module's name means. Only paths are read, and no build settings.

use std::collections::{HashMap, HashSet};

use crate::ir::File;
use crate::language::Language;
use crate::words::one_of;

/// A file of one of these names must not hide the library's own calls from the rules.
const LIBRARIES: &str = "os sys subprocess asyncio builtins json re shlex time typing types logging pathlib \
    requests httpx aiohttp urllib urllib3 http pexpect anyio openai anthropic";
const SCRIPT_ENDINGS: [&str; 13] = [
    "",
    ".ts",
    ".tsx",
    ".js",
    ".mjs",
    ".cjs",
    ".jsx",
    ".mts",
    ".cts",
    "/index.ts",
    "/index.tsx",
    "/index.js",
    "/index.mjs",
];
/// A top-level name that more folders hold says nothing of which is meant.
const MAX_HOLDERS: usize = 16;

pub(crate) struct Paths<'p> {
    files: HashSet<&'p str>,
    /// For each name that Python could import at the top level, the folders that hold it.
    holders: HashMap<&'p str, Vec<&'p str>>,
}

impl<'p> Paths<'p> {
    pub fn new(paths: &[&'p str]) -> Self {
        let mut known = Self { files: paths.iter().copied().collect(), holders: HashMap::new() };
        let mut seen = HashSet::new();
        for stem in paths.iter().filter_map(|path| path.strip_suffix(".py")) {
            for entry in [stem].into_iter().chain(folders(stem)).take_while(|e| seen.insert(*e)) {
                let (folder, name) = entry.rsplit_once('/').unwrap_or(("", entry));
                if !known.is_package(folder) {
                    known.holders.entry(name).or_default().push(folder);
                }
            }
        }
        known
    }

    /// (the module's file, the file of its member where that is a module too)
    pub(super) fn resolve(&self, from: &File, module: &str, member: &str) -> [Option<&'p str>; 2] {
        match from.language {
            Language::Python => self.python(&from.path, module, member),
            Language::Shell => {
                [folders(&from.path).find_map(|f| self.find(f, module, &[""])), None]
            }
            _ => [self.script(&from.path, module), None],
        }
    }

    fn is_package(&self, folder: &str) -> bool {
        self.find(folder, "__init__.py", &[""]).is_some()
    }

    fn find(&self, folder: &str, relative: &str, endings: &[&str]) -> Option<&'p str> {
        let mut parts = Vec::new();
        for part in folder.split('/').chain(relative.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()?),
                _ => parts.push(part),
            }
        }
        let stem = parts.join("/");
        endings
            .iter()
            .find_map(|end| self.files.get([&stem, *end].concat().trim_start_matches('/')).copied())
    }

    fn python(&self, from: &str, module: &str, member: &str) -> [Option<&'p str>; 2] {
        let name = module.trim_start_matches('.');
        let (relative, top) = (name.replace('.', "/"), name.split('.').next().unwrap_or(""));
        let below = |folder: &str| {
            let file = |path: &str| self.find(folder, path, &["/__init__.py", ".py"]);
            let submodule = (!member.is_empty()).then(|| file(&format!("{relative}/{member}")));
            let found = [file(&relative).filter(|path| *path != from), submodule.flatten()];
            (found != [None; 2]).then_some(found)
        };
        let found = match module.len() - name.len() {
            0 if one_of(top, LIBRARIES) => None,
            0 => {
                // A package's folder is searched only by a script that is started in it.
                let (packages, plain): (Vec<_>, Vec<_>) =
                    folders(from).partition(|f| self.is_package(f));
                let mut others = self
                    .holders
                    .get(top)
                    .filter(|all| all.len() <= MAX_HOLDERS)
                    .cloned()
                    .unwrap_or_default();
                others.sort_by_key(|folder| std::cmp::Reverse(shared_folders(folder, from)));
                plain.into_iter().chain(packages).chain(others).find_map(below)
            }
            dots => folders(from).nth(dots - 1).and_then(below),
        };
        found.unwrap_or_default()
    }

    fn script(&self, from: &str, module: &str) -> Option<&'p str> {
        // TypeScript imports a file by the name that it has once compiled.
        let stem = [".js", ".mjs", ".cjs", ".jsx"]
            .iter()
            .find_map(|end| module.strip_suffix(end))
            .unwrap_or(module);
        let file = |folder: &str, path: &str| self.find(folder, path, &SCRIPT_ENDINGS);
        if stem.starts_with('.') {
            let folder = folders(from).next()?;
            return self.find(folder, module, &[""]).or_else(|| file(folder, stem));
        }
        // The usual aliases, such as `@/tools`, and the packages of a workspace.
        let (first, rest) = stem.split_once('/')?;
        let (alias, (package, inner)) =
            (stem.trim_start_matches(['@', '~', '#']), rest.split_once('/').unwrap_or((rest, "")));
        let mut guesses = vec![alias.to_owned(), format!("src/{alias}")];
        if first.len() > 1 && first.starts_with('@') {
            let inner = inner.trim_start_matches("dist/").trim_start_matches("src/");
            guesses.extend([
                format!("{package}/src/{inner}"),
                format!("packages/{package}/src/{inner}"),
            ]);
        }
        folders(from).find_map(|folder| guesses.iter().find_map(|guess| file(folder, guess)))
    }
}

/// The folders that hold a path, nearest first, ending with the top.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').filter_map(|(at, _)| path.get(..at)).chain([""])
}

/// How many leading parts two paths have in common.
pub(crate) fn shared_folders(one: &str, other: &str) -> usize {
    one.split('/').zip(other.split('/')).take_while(|(a, b)| a == b).count()
}
