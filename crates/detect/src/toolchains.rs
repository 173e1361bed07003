//! The user's own programs: folders on PATH, where their links lead, and toolchains' homes.

use super::{Needs, children, env_paths, read};
use crate::Project;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::HostPath;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /proc /sys /dev /run";
const MANAGERS: &str = ".rustup .pyenv .nvm .volta .asdf .rbenv .sdkman .bun .deno .fnm mise";
/// What marks the folder above a `bin` as one installed toolchain.
const PREFIX_MARKS: &str =
    "conda-meta pyvenv.cfg lib/node_modules lib/rustlib pkg/tool lib/jvm.cfg";
const HOMES: &str = "RUSTUP_HOME PYENV_ROOT NVM_DIR VOLTA_HOME GOROOT VIRTUAL_ENV CONDA_PREFIX \
    JAVA_HOME UV_PYTHON_INSTALL_DIR";
const SETTINGS: &str = "CI RUSTUP_TOOLCHAIN RUSTFLAGS PYENV_VERSION GOFLAGS GOTOOLCHAIN";

pub fn add(project: &Project, needs: &mut Needs) {
    let home = &project.home;
    needs.env.extend(SETTINGS.split(' ').filter(|name| std::env::var_os(name).is_some()));
    for name in HOMES.split(' ') {
        for path in env_paths(name) {
            needs.env.insert(name);
            needs.outside.insert(path);
        }
    }
    let cargo = cargo_home(project);
    for folder in env_paths("PATH").into_iter().filter(|folder| !in_project(project, folder)) {
        if folder.starts_with(&cargo) || folder.join("rustup").exists() {
            add_rust(project, needs);
        }
        if folder == home.join(".local/bin") {
            needs.outside.insert(home.join(".local/lib"));
        }
        if is_system(&folder) && folder != Path::new("/usr/local/bin") {
            continue;
        }
        needs.outside.insert(install_root(project, &folder));
        let links = children(&folder).filter(|e| e.file_type().is_ok_and(|kind| kind.is_symlink()));
        let targets = links.filter_map(|link| link.path().canonicalize().ok());
        needs.outside.extend(targets.filter(|t| t.is_file()).map(|t| install_root(project, &t)));
    }
    let mut environments: Vec<_> = needs.outside.iter().cloned().collect();
    environments.extend([".venv", "venv", "env", ".env"].map(|name| project.root.join(name)));
    for environment in environments {
        needs.outside.extend(base_python(project, &environment));
    }
}

pub fn cargo_home(project: &Project) -> PathBuf {
    env_paths("CARGO_HOME").pop().unwrap_or_else(|| project.home.join(".cargo"))
}

pub fn add_rust(project: &Project, needs: &mut Needs) {
    needs.cache.insert(cargo_home(project));
    needs.env.extend(env_paths("CARGO_HOME").first().map(|_| "CARGO_HOME"));
    if env_paths("RUSTUP_HOME").is_empty() {
        needs.outside.insert(project.home.join(".rustup"));
    }
}

/// A project can write anything in `pyvenv.cfg`, so only a real installation is believed.
fn base_python(project: &Project, environment: &Path) -> Vec<PathBuf> {
    let config = read(&environment.join("pyvenv.cfg"));
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    let bin = pairs.find(|(key, _)| key.trim() == "home").map(|(_, bin)| Path::new(bin.trim()));
    let Some(prefix) = bin.and_then(Path::parent).filter(|p| p.is_absolute() && is_python(p))
    else {
        return Vec::new();
    };
    let spellings = [Some(prefix.into()), prefix.canonicalize().ok()].into_iter().flatten();
    spellings.map(|prefix: PathBuf| install_root(project, &prefix)).collect()
}

fn is_python(prefix: &Path) -> bool {
    prefix.join("bin/python3").is_file()
        && children(&prefix.join("lib")).any(|entry| entry.path().join("os.py").is_file())
}

/// The installation that `path` is part of, or else just `path`.
pub fn install_root(project: &Project, path: &Path) -> PathBuf {
    let named = |folder: &&Path, names: &str| names.split(' ').any(|name| folder.ends_with(name));
    let is_prefix = |folder: &&Path| {
        PREFIX_MARKS.split(' ').any(|mark| folder.join(mark).exists()) || is_python(folder)
    };
    let candidates = || path.ancestors().take_while(|up| !is_broad(project, up) && !is_system(up));
    let root = candidates().filter(|up| named(up, MANAGERS)).last();
    let root = root.or_else(|| candidates().filter(is_prefix).last());
    root.or_else(|| candidates().filter(|up| named(up, "node_modules")).last())
        .unwrap_or(path)
        .into()
}

fn is_system(path: &Path) -> bool {
    SYSTEM.split(' ').any(|folder| path.starts_with(folder))
}

fn in_project(project: &Project, path: &Path) -> bool {
    path.starts_with(&project.root)
        || path.canonicalize().is_ok_and(|p| p.starts_with(&project.root))
}

fn is_broad(project: &Project, path: &Path) -> bool {
    let real_home = project.home.canonicalize().unwrap_or_default();
    let wide = [".local/share", ".config", ".cache"];
    [&project.home, &real_home]
        .iter()
        .any(|home| wide.iter().any(|w| home.join(w).starts_with(path)))
        || [&project.root, &project.state].iter().any(|own| own.starts_with(path))
        || path == Path::new("/tmp")
}

/// Whether the path exists, needs listing, and is fit to be shown to a job.
pub fn may_show(project: &Project, path: &Path) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    let entry = if real.is_dir() { Entry::Folder } else { Entry::File };
    let secret = |path: &Path| {
        let path = ProjectPath::root().resolve(Path::new("/"), path.as_os_str().as_bytes());
        path.is_none_or(|path| hidden::built_in(&path, entry) == Secrecy::Hidden)
    };
    (real.is_dir() || real.is_file())
        && !is_system(path)
        && !in_project(project, path)
        && !real.starts_with(&project.state)
        && [path, &real].iter().all(|path| !is_broad(project, path) && !secret(path))
}

/// The path as a plan writes it, if it can.
pub fn spell(project: &Project, path: &Path) -> Option<String> {
    let path =
        path.strip_prefix(&project.home).map_or(path.into(), |rest| Path::new("~").join(rest));
    HostPath::try_from(path.to_str()?.to_owned()).ok().map(String::from)
}
