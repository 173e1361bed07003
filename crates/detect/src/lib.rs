//! Finds what a project needs, and starts no program itself. Internal to Pinion.
//!
//! The project may be anyone's, and `init` pins the result. So hosts come only from the user's own
//! configuration, and commands only from fixed lists.

mod advice;
mod files;
mod hint;
mod indexes;
mod ini;
mod lacks;
mod languages;
mod logins;
mod mentions;
mod mirrors;
mod needs;
mod places;
mod pointers;
mod policy;
mod prefix;
mod programs;
mod registries;
mod search;
mod tools;
mod variables;

pub use advice::{Adviser, Outcome, is_advice, is_guess};
pub use hint::hint;
pub use lacks::Lack;
pub use policy::holds_login;
pub use registries::{Registries, registries};
pub use tools::{is_settings_file, is_store};
pub use variables::{Variables, assigned_variables, is_tool_variable};

use files::{children, read};
use needs::{NeedSource, Needs};
use pinion_gate::plan::{Unlisted, quoted};
use pinion_gate::text::escape_line;
use pinion_gate::{Plan, ProjectPath};
use pointers::Pointers;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// How many of a project's entries are looked at for a plan that is kept, and in passing.
const THOROUGH: usize = 50_000;
const GLANCE: usize = 1000;

/// Where a project is on this machine.
pub struct Project {
    /// Free of links.
    root: PathBuf,
    cwd: ProjectPath,
    home: PathBuf,
    real_home: PathBuf,
    /// Pinion's state folder, free of links.
    state: PathBuf,
}

impl Project {
    /// `root` and `state` are free of links.
    pub fn new(root: PathBuf, cwd: ProjectPath, home: PathBuf, state: PathBuf) -> Self {
        let real_home = home.canonicalize().unwrap_or_else(|_| home.clone());
        Self { root, cwd, home, real_home, state }
    }

    fn real_home(&self) -> &Path {
        &self.real_home
    }
}

/// A plan, and what its reader should be told. Each line is safe to print.
pub struct Detected {
    pub text: String,
    /// What the plan shows because the project points to it: the path, and why.
    pub named: Vec<(String, String)>,
    /// What is wanted but may be private: the path, and why it is wanted.
    pub left_out: Vec<(String, String)>,
}

fn find(project: &Project, variables: &Variables, pointers: Pointers, entries: usize) -> Needs {
    let mut search = search::Search::new(project, variables);
    search.add_environment();
    pointers::add(&mut search, pointers, entries);
    search.needs.settle(project);
    search.needs
}

/// What `init` would list on this machine, and the plan does not.
pub fn lacks(project: &Project, plan: &Plan) -> Vec<Lack> {
    let needs = find(project, &Variables::of_this_process(), Pointers::Followed, THOROUGH);
    lacks::among_needs(project, plan, &needs)
}

/// The text of a plan that nobody will read, so nothing that the project points to is in it.
pub fn plan_text(project: &Project, unlisted: Unlisted) -> String {
    let needs = find(project, &Variables::of_this_process(), Pointers::Ignored, GLANCE);
    write(project, needs, unlisted, &Registries::default())
}

/// A plan for a person to read, with `registries` in place of the grants for their install commands.
pub fn plan(project: &Project, unlisted: Unlisted, registries: &Registries) -> Detected {
    let needs = find(project, &Variables::of_this_process(), Pointers::Followed, THOROUGH);
    let told = |(path, why): (&PathBuf, &NeedSource)| {
        let path = policy::spell(project, path).unwrap_or_else(|| path.display().to_string());
        (escape_line(&path), why.to_string())
    };
    let named = needs.outside.iter().filter(|(_, why)| matches!(why, NeedSource::Named(_)));
    Detected {
        named: named.map(told).collect(),
        left_out: needs.left_out.iter().map(told).collect(),
        text: write(project, needs, unlisted, registries),
    }
}

fn write(
    project: &Project,
    mut needs: Needs,
    unlisted: Unlisted,
    registries: &Registries,
) -> String {
    languages::add(project, &mut needs);
    let served = needs.installs.extract_if(.., |(kind, ..)| registries.kinds.contains(kind));
    needs.allow.extend(served.map(|(_, run, _)| run));
    needs.settle(project);
    let spelled = |paths: &BTreeMap<PathBuf, NeedSource>| {
        list(paths.keys().filter_map(|path| policy::spell(project, path)).collect::<BTreeSet<_>>())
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
        spelled(&needs.outside),
        spelled(&needs.cache),
        list(&needs.allow),
        serde_json::json!(unlisted),
        list(needs.env.keys()),
    );
    for (_, run, hosts) in &needs.installs {
        let run = quoted(run);
        text += &match hosts.is_empty() {
            true => format!(
                "\n# To let any command install, run `pinion init --installs`. To let only this one,\n\
                 # name your registry's hosts and uncomment it.\n\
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
    text + &registries.text_beyond(&[])
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| quoted(item.as_ref())).collect();
    let line = items.join(", ");
    if line.len() < 80 { format!("[{line}]") } else { format!("[\n  {},\n]", items.join(",\n  ")) }
}

fn cargo_home(project: &Project) -> PathBuf {
    env_paths("CARGO_HOME").pop().unwrap_or_else(|| project.home.join(".cargo"))
}

/// Cargo's `config` or `credentials`. It prefers the name without an ending.
fn cargo_file(project: &Project, name: &str) -> toml::Table {
    let texts = ["", ".toml"].map(|end| read(&cargo_home(project).join(format!("{name}{end}"))));
    texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default().parse().unwrap_or_default()
}

fn env_paths(name: &str) -> Vec<PathBuf> {
    let value = std::env::var_os(name).unwrap_or_default();
    std::env::split_paths(&value).filter(|path| path.is_absolute()).collect()
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}
