//! Hides credentials in the folders that a plan lets in from outside the project.

use crate::error::Step;
use crate::mirror::{Mirror, make_folder};
use crate::survey::holds_secret;
use pinion_detect::{holds_login, is_settings_file, is_store};
use pinion_error::{Context, Error};
use pinion_fs::{FOLDER, Name, is_gone, names};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{
    Entry, Secrecy, built_in, is_dependency_folder, named_in_folders, well_known_names,
};
use rustix::fs::{CWD, Mode};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The parts of an installed toolchain.
const INSTALLED: [&str; 17] = [
    "bin",
    "sbin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "man",
    "pkgs",
    "envs",
    "conda-meta",
    "src",
    "pkg",
    "test",
    "api",
    "misc",
    "doc",
];

/// Builds a layer of whiteouts at `mask` for all in `source` that is on the built-in list.
/// `spelled` is the folder's path as the plan has it, before links were resolved. If there is
/// nothing to hide, this makes nothing and gives false.
pub fn mask_outside(source: &Path, spelled: &Path, mask: &Path) -> Result<bool, Error> {
    let secrets = find_secrets(source, spelled).context(Step("search", source))?;
    if secrets.is_empty() {
        return Ok(false);
    }
    pinion_fs::remove_tree(mask).context(Step("remove", mask))?;
    make_folder(mask, &rustix::fs::stat(source).context(Step("read", source))?)
        .context(Step("create", mask))?;
    let mirror = Mirror { from: source, to: mask };
    secrets.iter().try_for_each(|path| mirror.whiteout(path)).context(Step("write", mask))?;
    Ok(true)
}

/// What [`mask_outside`] would hide, relative to `source`.
pub fn secrets_outside(source: &Path, spelled: &Path) -> Result<Vec<PathBuf>, Error> {
    let secrets = find_secrets(source, spelled).context(Step("search", source))?;
    Ok(secrets.iter().map(|path| path.as_path().into()).collect())
}

/// Where a login would put a credential that `source` does not have yet, relative to it: at its
/// top, and in the tools' own folders there.
pub fn secrets_to_come(source: &Path, spelled: &Path) -> Vec<PathBuf> {
    let names = [source, spelled].map(|path| path.file_name().unwrap_or_default().as_bytes());
    let mut paths: BTreeSet<PathBuf> =
        names.into_iter().flat_map(well_known_names).map(PathBuf::from).collect();
    for folder in named_in_folders().map(|(folder, _)| folder).collect::<BTreeSet<_>>() {
        if source.join(folder).symlink_metadata().is_ok_and(|found| found.is_dir()) {
            paths.extend(
                well_known_names(folder.as_bytes()).map(|name| Path::new(folder).join(name)),
            );
        }
    }
    // What is there already has been judged, and may be harmless.
    let is_absent = |path: &PathBuf| {
        source.join(path).symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    paths.into_iter().filter(is_absent).collect()
}

/// Whether a single file is on the built-in list, by its own name or that of a link's target.
pub fn is_secret_file(path: &Path) -> bool {
    let names = [Some(path.to_owned()), path.canonicalize().ok()];
    names.iter().flatten().any(|name| match built_in(&rootless(name), Entry::File) {
        Secrecy::ByContent => holds_secret(CWD, path),
        Secrecy::Open if is_settings_file(name) => {
            pinion_fs::read_start(CWD, path, 1 << 20).is_ok_and(|text| holds_login(&text))
        }
        secrecy => secrecy == Secrecy::Hidden,
    })
}

fn find_secrets(source: &Path, spelled: &Path) -> io::Result<Vec<ProjectPath>> {
    let root = File::open(source)?;
    let mut bases = vec![rootless(spelled), rootless(source)];
    bases.dedup();
    // A source that is itself in a package store has only its own files judged.
    let in_store = bases.iter().any(|base| {
        let mut pairs = base.parts().zip(base.parts().skip(1));
        pairs.any(|(parent, name)| is_store(parent, name))
    });
    let (mut secrets, mut waiting) = (Vec::new(), vec![ProjectPath::root()]);
    while let Some(folder) = waiting.pop() {
        let open = match rustix::fs::openat(&root, folder.as_path(), FOLDER, Mode::empty()) {
            Ok(open) => open,
            Err(error) => match io::Error::from(error) {
                error if is_gone(&error) => continue,
                // It cannot be searched, yet a file in it could be opened by name.
                error if error.kind() == ErrorKind::PermissionDenied && !folder.is_root() => {
                    secrets.push(folder);
                    continue;
                }
                error => return Err(error),
            },
        };
        let names = names(&open)?;
        let spellings: Vec<_> =
            bases.iter().filter_map(|base| base.join(folder.as_bytes())).collect();
        let packages =
            if in_store { Packages::All } else { Packages::of(&names, folder.is_root()) };
        for name in &names {
            let Some(path) = folder.join(&name.bytes) else { continue };
            let entry = if name.kind.is_dir() { Entry::Folder } else { Entry::File };
            let mut full = spellings.iter().filter_map(|folder| folder.join(&name.bytes));
            let secret = full.any(|full| match built_in(&full, entry) {
                Secrecy::ByContent => holds_secret(&open, &name.bytes[..]),
                secrecy => secrecy == Secrecy::Hidden,
            });
            if secret {
                secrets.push(path);
            } else if entry == Entry::Folder
                && !spellings.iter().any(|parent| packages.include(parent.name(), &name.bytes))
            {
                waiting.push(path);
            }
        }
    }
    Ok(secrets)
}

/// Which of a folder's subfolders hold packages, going by what else is in it.
#[derive(PartialEq, Eq)]
enum Packages {
    All,
    Installed,
    Named,
}

impl Packages {
    fn of(names: &[Name], is_source: bool) -> Self {
        let has = |wanted: &str| names.iter().any(|name| name.bytes == wanted.as_bytes());
        let go_build_cache = has("README") && has("00") && has("ff");
        // `~/.cache` may be tagged as a whole, and tools keep tokens below it.
        let tagged = has("CACHEDIR.TAG") && (!is_source || has("sdists-v9") || has("archive-v0"));
        if tagged || go_build_cache || has("pyvenv.cfg") {
            Self::All
        } else if has("conda-meta")
            || (has("bin") && has("lib") && ["include", "VERSION", "release"].into_iter().any(has))
        {
            Self::Installed
        } else {
            Self::Named
        }
    }

    fn include(&self, parent: &[u8], name: &[u8]) -> bool {
        let among = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
        let parent = parent.strip_prefix(b".").unwrap_or(parent);
        *self == Self::All
            // `~/.local` looks like a toolchain, but its `share` holds keyrings.
            || (*self == Self::Installed && among(&INSTALLED) && (parent, name) != (b"local", b"share"))
            || is_dependency_folder(name)
            || (parent == b"git" && among(&["objects", "refs", "logs"]))
            || is_store(parent, name)
    }
}

fn rootless(path: &Path) -> ProjectPath {
    path.components().fold(ProjectPath::root(), |so_far, part| match part {
        Component::Normal(name) => so_far.join(name.as_bytes()).unwrap_or(so_far),
        Component::ParentDir => so_far.parent().unwrap_or_default(),
        _ => so_far,
    })
}
