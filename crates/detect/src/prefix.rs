//! Telling an installation by its shape.

use crate::Project;
use crate::files::{children, name, read};
use crate::policy::{is_broad, is_system};
use crate::tools::among;
use std::path::{Path, PathBuf};

/// What marks a folder as one installed toolchain, or as a version manager's own.
const MARKS: &str = "conda-meta pyvenv.cfg lib/node_modules lib/rustlib lib/ruby pkg/tool \
    lib/jvm.cfg jre/lib Cellar shims";
/// The folders of a prefix, as `--prefix` lays them out.
pub const PARTS: &str = "bin sbin lib lib64 libexec include share";

pub fn is_installation(folder: &Path) -> bool {
    MARKS.split_ascii_whitespace().any(|mark| folder.join(mark).exists()) || is_python(folder)
}

fn is_python(prefix: &Path) -> bool {
    prefix.join("bin/python3").is_file()
        && children(&prefix.join("lib")).any(|entry| entry.path().join("os.py").is_file())
}

fn above<'a>(project: &Project, path: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors().take_while(|up| !is_broad(project, up) && !is_system(up))
}

/// The outermost installation that `path` is part of.
pub fn installation<'a>(project: &Project, path: &'a Path) -> Option<&'a Path> {
    above(project, path).filter(|up| is_installation(up)).last()
}

/// The folder above the `bin`, `lib` or `include` that holds `path`, if it has another such part.
pub fn plain_prefix<'a>(project: &Project, path: &'a Path) -> Option<&'a Path> {
    let parts = above(project, path).filter(|up| among(PARTS, name(up)));
    parts.filter_map(Path::parent).find(|prefix| {
        let present = PARTS.split(' ').filter(|part| prefix.join(part).is_dir());
        !is_broad(project, prefix) && present.count() > 1
    })
}

/// What to show so that the program, library or folder at `path` works.
pub fn whole(project: &Project, path: &Path) -> Vec<PathBuf> {
    let packages = || above(project, path).filter(|up| up.ends_with("node_modules")).last();
    if let Some(root) = installation(project, path).or_else(packages) {
        return vec![root.into()];
    }
    if let Some(prefix) = plain_prefix(project, path) {
        // The rest of a checkout, such as one of dotfiles, is the user's own business.
        return match prefix.join(".git").exists() {
            true => PARTS.split(' ').map(|part| prefix.join(part)).collect(),
            false => vec![prefix.into()],
        };
    }
    // An archive that was unpacked, like `tool-1.2/tool` or `tool-1.2/bin/tool`.
    let stem = name(path).split(['.', '-']).next().unwrap_or_default().to_lowercase();
    let is_named = |up: &&Path| stem.len() > 2 && name(up).to_lowercase().contains(&stem);
    let unpacked = above(project, path).skip(1).take(2).find(is_named).filter(|_| path.is_file());
    vec![unpacked.unwrap_or(path).into()]
}

/// The Python that a virtual environment stands on. A project can write anything in `pyvenv.cfg`,
/// so only a real installation is believed.
pub fn base_python(environment: &Path) -> Vec<PathBuf> {
    let config = read(&environment.join("pyvenv.cfg"));
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    let bin = pairs.find(|(key, _)| key.trim() == "home").map(|(_, bin)| Path::new(bin.trim()));
    let named = bin.and_then(Path::parent).filter(|it| it.is_absolute()).map(Path::to_owned);
    let program = environment.join("bin/python").canonicalize().ok().filter(|_| named.is_some());
    let linked = program.and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    named.into_iter().chain(linked).filter(|prefix| is_python(prefix)).collect()
}
