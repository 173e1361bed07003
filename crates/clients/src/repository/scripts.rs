//! The scripts that a hook or server names, as the base has them.
//!
//! A script runs in its place while the job has left it alone, as many find the project from there.
//! Otherwise the base's version is copied into the job's `/tmp`, and runs from there.

use super::reader::{File, Repository};
use crate::rules::words;
use pinion_fs::Tree;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const ENDINGS: [&str; 10] = ["sh", "bash", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php"];
const RUNNERS: [&str; 15] = [
    "sh", "bash", "zsh", "source", ".", "python", "python3", "uv", "node", "bun", "deno", "tsx",
    "ruby", "perl", "php",
];

/// The line to run in place of `line`, and the base's files that it needs below `copies`, which is
/// absolute. There are none if the job's `view` has changed no script that the line names.
pub fn as_in_base(
    line: &str,
    repository: &Repository<'_>,
    view: &Tree,
    copies: &Path,
) -> (String, Vec<(PathBuf, File)>) {
    // This leads there from the project, however the line spells the project's path.
    let up = "../".repeat(repository.root().join(repository.cwd()).iter().count() - 1);
    let (mut rewritten, mut needed) = (line.to_owned(), Vec::<(PathBuf, File)>::new());
    let mut replaced = Vec::new();
    for (spelled, path) in named_scripts(line, repository) {
        let folder = own_folder(&path);
        let beside = folder.iter().flat_map(|folder| {
            repository.files_below(folder).into_iter().map(|below| folder.join(below))
        });
        let files: Vec<_> = std::iter::once(path.clone())
            .chain(beside)
            .filter_map(|path| Some((repository.file(&path)?, path)))
            .map(|(file, path)| (path, file))
            .collect();
        let is_edited = |(at, file): &(PathBuf, File)| {
            (*at == path || is_script(at) || file.executable) && !is_same(view, at, file)
        };
        // A new module beside a script can take the place of a library.
        let is_added = |folder: &Path| {
            let names = view.names(folder).unwrap_or_default();
            let mut paths = names.iter().map(|name| folder.join(OsStr::from_bytes(name)));
            paths.any(|new| is_script(&new) && files.iter().all(|(at, _)| *at != new))
        };
        if (files.iter().any(is_edited) || folder.is_some_and(is_added))
            && !replaced.contains(&spelled)
        {
            let copy = copies.join(&path);
            let copy = format!("{up}{}", copy.to_string_lossy().trim_start_matches('/'));
            let lead = copy.strip_suffix(&spelled).unwrap_or(&copy);
            rewritten = rewritten.replace(&spelled, &format!("{lead}{spelled}"));
            needed.extend(files);
            replaced.push(spelled);
        }
    }
    (rewritten, needed)
}

/// Each script of the base that the line runs: the end of the word that names it, and its path.
fn named_scripts(line: &str, repository: &Repository<'_>) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for command in words::commands(line) {
        let words = command.unwrapped();
        let program = words.first().map_or("", |word| words::program_name(word));
        let is_runner = RUNNERS.contains(&program);
        for (index, word) in words.iter().enumerate() {
            let Some((spelled, path, file)) = locate(word, repository) else { continue };
            let is_set_up = own_folder(&path).is_some() && (file.executable || is_script(&path));
            if (index == 0 && word.contains('/')) || (is_runner && is_script(&path)) || is_set_up {
                found.push((spelled.to_owned(), path));
                break;
            }
        }
    }
    found
}

fn locate<'w>(word: &'w str, repository: &Repository<'_>) -> Option<(&'w str, PathBuf, File)> {
    let root = format!("{}/", repository.root().display());
    let spelled = match word.strip_prefix(&root) {
        Some(below) => below,
        // A variable or a command that gives the project's folder.
        None if word.starts_with('$') => word.split_once('/')?.1,
        None => Some(word).filter(|word| !word.starts_with('/'))?,
    };
    let spelled = spelled.trim_start_matches("./");
    let is_own = !spelled.contains("..") && !spelled.contains("node_modules/");
    let paths = repository.along(spelled).into_iter().rev().filter(|_| is_own);
    paths
        .filter_map(|path| Some((repository.file(&path)?, path)))
        .next()
        .map(|(file, path)| (spelled, path, file))
}

/// A script's folder, if that holds only set-up, as `.claude/hooks` does.
fn own_folder(script: &Path) -> Option<&Path> {
    let folder = script.parent()?;
    let in_tools_folder = folder.parent()?.iter().any(|part| part.as_bytes().starts_with(b"."));
    (in_tools_folder && !folder.ends_with("bin")).then_some(folder)
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
}

/// Whether the view has this file. One behind a link counts as changed.
fn is_same(view: &Tree, path: &Path, file: &File) -> bool {
    let Ok(Some(theirs)) = view.file(path) else { return false };
    let executable = theirs.metadata().is_ok_and(|it| it.permissions().mode() & 0o100 != 0);
    let mut content = Vec::new();
    theirs.take(file.content.len() as u64 + 1).read_to_end(&mut content).is_ok()
        && content == file.content
        && executable == file.executable
}
