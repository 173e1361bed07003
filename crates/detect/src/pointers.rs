//! What a project points to outside itself, by its manifests, links, path files and programs.
//!
//! The project may be anyone's. So a path is taken only if it looks like what a build needs, and
//! never if it may be private.

use crate::files::{children, hops, is_archive, is_code, is_link, name, read};
use crate::needs::NeedSource;
use crate::policy::{self, holds_private, is_always_shown, is_broad, is_personal, looks_private};
use crate::search::Search;
use crate::tools::among;
use crate::{mentions, prefix, programs};
use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

const MANIFESTS: &str = "package.json pnpm-workspace.yaml deno.json tsconfig*.json \
    pyproject.toml setup.py setup.cfg tox.ini pytest.ini Pipfile requirements*.txt .pdm-python \
    environment.yml Cargo.toml go.mod go.work Gemfile *.gemspec pom.xml *.gradle *.gradle.kts \
    build.sbt Makefile GNUmakefile makefile *.mk CMakeLists.txt CMakeCache.txt CMake*Presets.json \
    meson.build .pre-commit-config.yaml";
/// Settings that name paths, by their folder.
const SETTINGS: [&str; 2] = [".cargo/config.toml", ".bundle/config"];
const PATH_FILES: &str = "*.pth *.egg-link __editable__*_finder.py";
const MAX_DEPTH: usize = 5;
/// How many named paths are looked at, and how many of them are taken.
const MAX_NAMED: usize = 5000;
const MAX_TAKEN: usize = 100;

/// Whether what the project points to goes into the plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointers {
    /// A person is told of each.
    Followed,
    Ignored,
}

/// How a path is named. A manifest's text has many that mean nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
enum By {
    Text,
    Link,
}

struct Walk<'s, 'a> {
    search: &'s mut Search<'a>,
    pointers: Pointers,
    waiting: VecDeque<(PathBuf, usize)>,
    /// The names of the project's entries, and its manifests' text with its packages' names.
    names: HashSet<String>,
    text: String,
    judged: HashSet<PathBuf>,
    taken: usize,
}

/// Looks at up to `entries` of the project, the topmost first.
pub fn add(search: &mut Search<'_>, pointers: Pointers, mut entries: usize) {
    let root = search.project.root.clone();
    let (names, text, judged) = Default::default();
    let waiting = [(root.clone(), 0)].into();
    let mut walk = Walk { search, pointers, waiting, names, text, judged, taken: 0 };
    for hook in children(&root.join(".git/hooks")).map(|entry| entry.path()) {
        if hook.extension().is_none() {
            walk.program(&hook);
        }
    }
    // A tool can bring a file above the project, and that file a package of another language.
    for _ in 0..2 {
        while let Some((folder, depth)) = walk.waiting.pop_front().filter(|_| entries > 0) {
            entries = entries.saturating_sub(walk.folder(&folder, depth, entries));
        }
        walk.search.add_tools_for(&walk.names, &walk.text);
        for lead in std::mem::take(&mut walk.search.leads) {
            if lead.is_dir() { walk.environment(&lead) } else { walk.manifest(&lead) }
        }
    }
}

impl Walk<'_, '_> {
    /// Says how many entries it looked at.
    fn folder(&mut self, folder: &Path, depth: usize, room: usize) -> usize {
        let entries: Vec<_> = children(folder).take(room).collect();
        let has = |wanted: &str| entries.iter().any(|entry| entry.file_name() == wanted);
        if has("pyvenv.cfg") || has("conda-meta") {
            self.search.add_base_of(folder, &NeedSource::Tool("a virtual environment"));
            self.environment(folder);
            return entries.len();
        }
        for entry in &entries {
            let path = entry.path();
            let (name, is_folder) = (name(&path), entry.file_type().is_ok_and(|it| it.is_dir()));
            self.names.insert(name.into());
            if is_link(entry) {
                self.link(&path);
            } else if name == "node_modules" {
                self.packages(&path);
            } else if is_folder {
                if depth < MAX_DEPTH && !among(".git target __pycache__ .*_cache .next", name) {
                    self.waiting.push_back((path, depth + 1));
                }
            } else if among(MANIFESTS, name) || SETTINGS.iter().any(|it| path.ends_with(it)) {
                self.manifest(&path);
            } else if !name.contains('.') || name.ends_with(".so") {
                self.program(&path);
            }
        }
        entries.len()
    }

    fn manifest(&mut self, file: &Path) {
        let text = read(file);
        // Cargo and Bundler count from the folder that holds their own.
        let is_settings = SETTINGS.iter().any(|it| file.ends_with(it));
        let folder = file.ancestors().nth(1 + usize::from(is_settings)).unwrap_or(file);
        for path in mentions::paths(&text, folder, &self.search.project.home) {
            self.judge(&path, file, By::Text);
        }
        if self.text.len() < 4 << 20 {
            self.text += &text;
        }
    }

    fn link(&mut self, link: &Path) {
        if self.pointers == Pointers::Followed {
            hops(link).iter().for_each(|target| self.judge(target, link, By::Link));
        }
    }

    fn program(&mut self, program: &Path) {
        if self.pointers == Pointers::Followed {
            let loaded = programs::loads(program, &self.search.project.home);
            loaded.iter().for_each(|path| self.judge(path, program, By::Text));
        }
    }

    fn packages(&mut self, folder: &Path) {
        for entry in children(folder).take(MAX_NAMED) {
            let path = entry.path();
            self.text.extend([" ", name(&path)]);
            if is_link(&entry) {
                self.link(&path);
            } else if name(&path).starts_with('@') && folder.ends_with("node_modules") {
                self.packages(&path);
            }
        }
    }

    fn environment(&mut self, root: &Path) {
        let folders = children(&root.join("lib")).map(|it| it.path().join("site-packages"));
        for file in folders.flat_map(|folder| children(&folder)).map(|entry| entry.path()) {
            self.text.extend([" ", name(&file)]);
            if among(PATH_FILES, name(&file)) {
                self.manifest(&file);
            }
        }
    }

    fn judge(&mut self, path: &Path, source: &Path, by: By) {
        let project = self.search.project;
        let is_new =
            |judged: &mut HashSet<PathBuf>| judged.len() < MAX_NAMED && judged.insert(path.into());
        if self.pointers == Pointers::Ignored
            || path.starts_with(&project.root)
            || is_always_shown(path)
            || !is_new(&mut self.judged)
        {
            return;
        }
        let Ok(real) = path.canonicalize() else { return };
        if real.starts_with(&project.root) || self.search.add_tools_holding(path) {
            return;
        }
        let spelled = source.strip_prefix(&project.root).map(|it| it.display().to_string());
        let why =
            NeedSource::Named(spelled.ok().or(policy::spell(project, source)).unwrap_or_default());
        let installation = prefix::installation(project, path);
        let package = installation.or_else(|| package(self.search, path));
        let Some(root) = package.or(Some(path).filter(|_| by == By::Link)) else { return };
        let Ok(real) = root.canonicalize() else { return };
        let is_private = |path: &Path| {
            installation.is_none() && looks_private(project, path)
                || package.is_none() && is_personal(project, path)
        };
        if is_private(root)
            || is_private(&real)
            || holds_private(&real)
            || !policy::may_show(project, root)
            || self.taken == MAX_TAKEN
        {
            return drop(self.search.needs.left_out.insert(root.into(), why));
        }
        if !root.ancestors().any(|up| self.search.needs.outside.contains_key(up)) {
            self.taken += 1;
            self.search.show(root, &why);
            self.search.add_base_of(root, &why);
            if root.is_file() && among(MANIFESTS, name(root)) {
                self.manifest(root);
            } else if installation.is_none() && package.is_some() {
                self.waiting.push_back((root.into(), MAX_DEPTH - 2));
            }
        }
    }
}

/// The prefix, workspace or package that `path` is part of, or the archive or manifest that it is.
fn package<'p>(search: &Search<'_>, path: &'p Path) -> Option<&'p Path> {
    let is_source = |path: &Path| {
        among(MANIFESTS, name(path))
            || is_code(path)
            || is_archive(path)
            || name(path).contains(".so.")
    };
    let holds_source = |entry: std::fs::DirEntry| {
        is_source(&entry.path()) || entry.path().join("__init__.py").exists()
    };
    // A member takes settings and packages from its workspace.
    let is_workspace = |folder: &&Path| {
        read(&folder.join("Cargo.toml")).contains("[workspace")
            || read(&folder.join("package.json")).contains("\"workspaces\"")
            || folder.join("pnpm-workspace.yaml").exists()
    };
    if is_broad(search.project, path) {
        return None;
    }
    let is_package =
        if path.is_dir() { children(path).take(500).any(holds_source) } else { is_source(path) };
    let mut above = path.ancestors().take_while(|up| !is_broad(search.project, up));
    let own = || is_package.then(|| above.find(is_workspace).unwrap_or(path));
    prefix::plain_prefix(search.project, path).or_else(own)
}
