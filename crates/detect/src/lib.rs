//! Finds what a project needs, and starts no program itself. Internal to Pinion.
//!
//! The project may be anyone's, and `init` pins the result. So hosts come only from the user's own
//! configuration, and commands only from fixed lists.

mod hint;
mod languages;
mod mirrors;
mod registries;
mod toolchains;

pub use hint::hint;
pub use registries::{Registries, registries};

use pinion_gate::ProjectPath;
use pinion_gate::plan::quoted;
use pinion_gate::plan::{RegistryKind, Unlisted};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Where a project is on this machine.
pub struct Project {
    /// Free of links.
    pub root: PathBuf,
    pub cwd: ProjectPath,
    pub home: PathBuf,
    /// Pinion's state folder, free of links.
    pub state: PathBuf,
}

#[derive(Default)]
struct Needs {
    allow: Vec<String>,
    outside: BTreeSet<PathBuf>,
    cache: BTreeSet<PathBuf>,
    env: BTreeSet<&'static str>,
    /// Each install command, with the hosts that are configured for it.
    installs: Vec<(RegistryKind, String, BTreeSet<String>)>,
}

/// The text of a plan for the project as it stands on this machine.
pub fn plan_text(project: &Project, unlisted: Unlisted) -> String {
    plan_text_with(project, unlisted, &Registries::default())
}

/// Like [`plan_text`], with `registries` in place of the grants for their install commands.
pub fn plan_text_with(project: &Project, unlisted: Unlisted, registries: &Registries) -> String {
    let mut needs = Needs::default();
    toolchains::add(project, &mut needs);
    languages::add(project, &mut needs);
    let served = needs.installs.extract_if(.., |(kind, ..)| registries.kinds.contains(kind));
    needs.allow.extend(served.map(|(_, run, _)| run));
    needs.cache.retain(|path| toolchains::may_show(project, path));
    needs.outside.retain(|path| toolchains::may_show(project, path));
    let outermost = |paths: &BTreeSet<PathBuf>, caches: &BTreeSet<PathBuf>| {
        let covered = |path: &Path| {
            path.ancestors().any(|up| caches.contains(up) || up != path && paths.contains(up))
        };
        let paths = paths.iter().filter(|path| !covered(path));
        list(paths.filter_map(|path| toolchains::spell(project, path)).collect::<BTreeSet<_>>())
    };
    // Open-ended work touches manifests and documents too, and a file tool cannot ask.
    let write = if unlisted == Unlisted::Contain {
        [".".into()].into()
    } else {
        languages::sources(&project.root)
    };
    let mut text = format!(
        "# What an agent may do here. What is not listed is not allowed.\n\
         # After an edit, run `pinion pin`.\nversion = 1\n\n[files]\n\
         # File tools write only here. What a command changes elsewhere is held at `pinion apply`,\n\
         # as lockfiles, CI settings and deletions are anywhere.\nwrite = {}\n\
         # A file that you changed too is merged, unless the edits overlap.\nmerge = true\n\
         # Visible read-only, besides the system's programs.\noutside = {}\n\
         # Writable copies, thrown away with the job.\ncache = {}\n\n[shell]\n\
         # Exact commands. There are no patterns.\nallow = {}\n\
         # Any other command: block, ask, dry-run, or contain (it runs in the job, offline).\n\
         unlisted = {}\n\
         # The only variables passed on, besides PATH, locale and terminal.\nenv = {}\n",
        list(write),
        outermost(&needs.outside, &needs.cache),
        outermost(&needs.cache, &BTreeSet::new()),
        list(&needs.allow),
        serde_json::json!(unlisted),
        list(&needs.env),
    );
    for (_, run, hosts) in &needs.installs {
        let run = quoted(run);
        text += &match hosts.is_empty() {
            true => format!(
                "\n# To allow installs, name your registry's hosts and uncomment this.\n\
                 # [[shell.command]]\n# run = {run}\n# hosts = [\"registry.example.com\"]\n"
            ),
            false => format!(
                "\n# Only this command reaches these hosts, which your own configuration names.\n\
                 # A host with a private address also needs network.resolve.\n\
                 [[shell.command]]\nrun = {run}\nhosts = {}\n",
                list(hosts)
            ),
        };
    }
    if !registries.kinds.is_empty() {
        text += "\n# Any command may install from these, and nothing can be sent to them. To be offered\n\
                 # no release of the last days, add `min_age_days = 3` to a table.";
    }
    text + &registries.text
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| quoted(item.as_ref())).collect();
    let line = items.join(", ");
    if line.len() < 80 { format!("[{line}]") } else { format!("[\n  {},\n]", items.join(",\n  ")) }
}

/// The start of a regular file; empty for anything else.
fn read(path: &Path) -> String {
    let bytes = pinion_fs::read_start(rustix::fs::CWD, path, 1 << 20).unwrap_or_default();
    pinion_gate::plan::tidy(&String::from_utf8_lossy(&bytes)).into_owned()
}

fn children(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

fn env_paths(name: &str) -> Vec<PathBuf> {
    let value = std::env::var_os(name).unwrap_or_default();
    std::env::split_paths(&value).filter(|path| path.is_absolute()).collect()
}
