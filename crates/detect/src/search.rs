//! The user's own tools: those of the table, the programs on `PATH`, and what variables name.

use crate::files::{children, hops, is_link, name, read};
use crate::needs::{NeedSource, Needs};
use crate::places::{Located, Place};
use crate::policy::{holds_login, is_always_shown, is_of_a_service, is_system};
use crate::tools::{self, Tool, among};
use crate::variables::Variables;
use crate::{Project, mentions, prefix, programs};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// How many programs are read, and how many entries of one store of installations.
const MAX_PROGRAMS: usize = 2000;
const MAX_INSTALLATIONS: usize = 500;

pub struct Search<'a> {
    pub project: &'a Project,
    pub needs: Needs,
    variables: &'a Variables,
    tools: Rc<[Located]>,
    tools_added: HashSet<&'static str>,
    /// Programs that were read, and installations that were looked into.
    seen: HashSet<PathBuf>,
    /// Python environments and files above the project, which may point further.
    pub leads: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub fn new(project: &'a Project, variables: &'a Variables) -> Self {
        let tools = tools::all().map(|tool| Located::new(tool, &project.home, variables)).collect();
        let (needs, tools_added, seen, leads) = Default::default();
        Self { project, needs, variables, tools, tools_added, seen, leads }
    }

    /// The tools that would serve any project.
    pub fn add_environment(&mut self) {
        let (variables, folders) = (self.variables, self.variables.paths("PATH"));
        for tool in Rc::clone(&self.tools).iter() {
            let on_path = |program: &str| folders.iter().any(|it| it.join(program).is_file());
            let has_own_home = tool.tool.outside.starts_with('.')
                && tool.home.as_ref().is_some_and(|home| home.variable.is_some());
            if has_own_home || tool.tool.programs.split_ascii_whitespace().any(on_path) {
                self.add_tool(tool);
            }
            for (name, value) in variables.all().filter(|(it, _)| among(tool.tool.variables, it)) {
                self.add_variable(name, &value.to_string_lossy(), tool.tool.name);
            }
        }
        for folder in folders.iter().filter(|folder| !folder.starts_with(&self.project.root)) {
            self.add_program_folder(folder);
        }
        // The loader finds these for every program.
        for list in children(Path::new("/etc/ld.so.conf.d")).map(|entry| read(&entry.path())) {
            let folders = list.lines().map(Path::new).filter(|it| it.is_absolute());
            for folder in folders.filter(|folder| !is_always_shown(folder)) {
                self.add_path(folder, &NeedSource::Tool("the loader"));
            }
        }
    }

    /// The tools that a project's file names and manifests' text speak for.
    pub fn add_tools_for(&mut self, names: &HashSet<String>, text: &str) {
        for located in Rc::clone(&self.tools).iter() {
            let has = |file: &str| match file.contains('*') {
                true => names.iter().any(|name| among(file, name)),
                false => names.contains(file),
            };
            let mentions = |words: &str| words.split_whitespace().any(|word| text.contains(word));
            let Tool { files, words, unless, .. } = located.tool;
            if (files.split_ascii_whitespace().any(has) || mentions(words)) && !mentions(unless) {
                self.add_tool(located);
            }
        }
    }

    fn add_variable(&mut self, name: &str, value: &str, tool: &'static str) {
        self.needs.env.insert(name.into(), NeedSource::Tool(tool));
        let (project, why) = (self.project, NeedSource::Variable(name.into()));
        let paths = mentions::paths(&value.replace(':', "\n"), &project.root, &project.home);
        for path in paths.iter().filter(|path| name != "SHELL" && path.exists()) {
            self.add_program(path, &why);
        }
    }

    fn add_program_folder(&mut self, folder: &Path) {
        let is_own = !is_system(folder);
        if !is_own && folder != Path::new("/usr/local/bin") {
            return;
        }
        let spelled = crate::policy::spell(self.project, folder).unwrap_or_default();
        self.add_path(folder, &NeedSource::Program(spelled));
        // A version manager's programs lead nowhere but into its own folders.
        let is_managed = self.tools.iter().any(|tool| tool.holds(self.project, folder));
        let local = self.project.home.join(".local");
        for entry in children(folder).take(MAX_PROGRAMS) {
            let (program, link) = (entry.path(), is_link(&entry));
            let why = NeedSource::Program(name(&program).into());
            if link || !is_managed {
                self.follow_program(&program, &why);
            }
            // `~/.local` is a prefix, but most of its `share` is other programs' data.
            if folder == local.join("bin") {
                for part in ["lib", "lib64", "libexec"] {
                    self.show(&local.join(part), &why);
                }
            }
        }
    }

    /// One program of `PATH`.
    pub fn add_program_in_folder(&mut self, program: &Path, why: &NeedSource) {
        self.add_path(program.parent().unwrap_or(program), why);
        self.follow_program(program, why);
    }

    /// A program or folder, with what it leads to.
    fn add_program(&mut self, path: &Path, why: &NeedSource) {
        self.add_path(path, why);
        self.follow_program(path, why);
    }

    fn follow_program(&mut self, program: &Path, why: &NeedSource) {
        if self.seen.len() > MAX_PROGRAMS || !self.seen.insert(program.into()) {
            return;
        }
        let next = match hops(program).into_iter().next() {
            Some(target) if target.is_file() => vec![target],
            Some(_) => Vec::new(),
            None => programs::loads(program, &self.project.home),
        };
        for path in next.iter().filter(|path| !is_system(path)) {
            self.add_program(path, why);
        }
    }

    /// The whole of the tool or installation that `path` is part of.
    pub fn add_path(&mut self, path: &Path, why: &NeedSource) {
        let is_listed = path.ancestors().any(|up| self.needs.outside.contains_key(up));
        let has_links = || path.canonicalize().is_ok_and(|real| real != path);
        if is_system(path) || path.starts_with(&self.project.root) {
            return;
        }
        if self.add_tools_holding(path) || is_listed && !has_links() {
            return;
        }
        for root in prefix::whole(self.project, path) {
            if !is_of_a_service(&root) || prefix::is_installation(&root) {
                self.show(&root, why);
                self.add_base_of(&root, why);
            }
        }
    }

    /// Whether there is any.
    pub fn add_tools_holding(&mut self, path: &Path) -> bool {
        let tools = Rc::clone(&self.tools);
        // Such as `~/.local/lib`, which several tools name and none owns.
        if path.starts_with(self.project.home.join(".local/lib")) {
            self.show(
                &self.project.home.join(".local/lib"),
                &NeedSource::Program("~/.local/bin".into()),
            );
            return true;
        }
        let holders: Vec<_> = tools.iter().filter(|tool| tool.holds(self.project, path)).collect();
        holders.iter().for_each(|tool| self.add_tool(tool));
        !holders.is_empty()
    }

    pub fn add_base_of(&mut self, environment: &Path, why: &NeedSource) {
        if environment.join("pyvenv.cfg").exists()
            && self.seen.insert(environment.join("pyvenv.cfg"))
        {
            self.leads.push(environment.into());
            prefix::base_python(environment).iter().for_each(|python| self.add_path(python, why));
        }
    }

    pub fn show(&mut self, path: &Path, why: &NeedSource) {
        if crate::policy::may_show(self.project, path) {
            self.needs.outside.entry(path.into()).or_insert_with(|| why.clone());
        }
    }

    fn add_tool(&mut self, located: &Located) {
        if !self.tools_added.insert(located.tool.name) {
            return;
        }
        let why = NeedSource::Tool(located.tool.name);
        for place in &located.outside {
            self.show(&place.path, &why);
        }
        for place in &located.cache {
            self.needs.cache.insert(place.path.clone(), why.clone());
        }
        for place in &located.settings {
            self.add_settings(&place.path, &why);
        }
        for place in located.outside.iter().chain(&located.cache).chain(&located.settings) {
            self.pass_variable_of(place, &why);
        }
        // Such a value is a place in the project, or a switch.
        for (name, _) in self.variables.all().filter(|(_, value)| Path::new(value).is_relative()) {
            if located.tool.place_variables().any(|known| known == name) {
                self.needs.env.insert(name.into(), why.clone());
            }
        }
        let folders = self.project.root.ancestors().skip(1);
        for folder in folders.filter(|folder| folder.parent().is_some()) {
            for path in located.tool.above.split_ascii_whitespace().map(|it| folder.join(it)) {
                if path.exists() {
                    self.add_settings(&path, &why);
                    self.leads.push(path);
                }
            }
        }
        for place in &located.installations {
            self.add_installations(&place.path, &why);
        }
    }

    /// Not if the job could neither find the place nor make it.
    fn pass_variable_of(&mut self, place: &Place, why: &NeedSource) {
        let (project, path) = (self.project, &place.path);
        let can_be_made = path.starts_with(&project.home) || path.starts_with(&project.root);
        if let Some(name) = place.variable.filter(|_| can_be_made || path.exists()) {
            self.needs.env.entry(name.into()).or_insert_with(|| why.clone());
        }
    }

    fn add_settings(&mut self, file: &Path, why: &NeedSource) {
        let text = read(file);
        if holds_login(text.as_bytes()) {
            return drop(self.needs.left_out.insert(file.into(), why.clone()));
        }
        // A job has neither the token nor a way to the proxy, and some tools then refuse to start.
        let is_for_the_network = |line: &str| {
            let key = line.split(['=', ' ']).next().unwrap_or_default();
            among("proxy http-proxy https-proxy", key) || line.to_lowercase().contains("authtoken")
        };
        if !text.lines().any(is_for_the_network) {
            self.show(file, why);
        }
        for path in mentions::paths(&text, file.parent().unwrap_or(file), &self.project.home) {
            if !is_always_shown(&path) && prefix::is_installation(&path) {
                self.add_path(&path, why);
            }
        }
    }

    fn add_installations(&mut self, store: &Path, why: &NeedSource) {
        let (mut waiting, mut room) = (vec![(store.to_owned(), 0)], MAX_INSTALLATIONS);
        while let Some((folder, depth)) = waiting.pop() {
            if folder.join("pyvenv.cfg").exists() {
                // The path files of other projects' environments name those projects.
                let own = name(&self.project.root).to_lowercase();
                if name(&folder).to_lowercase().starts_with(&format!("{own}-")) {
                    self.leads.push(folder.clone());
                }
                prefix::base_python(&folder).iter().for_each(|python| self.add_path(python, why));
            } else if depth < 3 && !folder.join("bin").exists() {
                for entry in children(&folder).take(room) {
                    room -= 1;
                    if is_link(&entry) {
                        let targets = hops(&entry.path()).into_iter();
                        let targets = targets.filter(|target| target.join("bin").is_dir());
                        targets.for_each(|target| self.add_path(&target, why));
                    } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                        waiting.push((entry.path(), depth + 1));
                    }
                }
            }
        }
    }
}
