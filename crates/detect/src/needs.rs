//! What was found, and why each thing is needed.

use crate::Project;
use crate::policy::{may_show, spell};
use pinion_gate::plan::RegistryKind;
use pinion_gate::text::escape_line;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NeedSource {
    Tool(&'static str),
    /// This program, or folder of programs, is found by `PATH`.
    Program(String),
    Variable(String),
    /// This file of the project's, or of a package that it uses, names it.
    Named(String),
}

impl std::fmt::Display for NeedSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let text = match self {
            Self::Tool(name) => format!("{name} uses it"),
            Self::Program(name) => format!("{name}, on PATH, needs it"),
            Self::Variable(name) => format!("${name} names it"),
            Self::Named(file) => format!("{file} points to it"),
        };
        f.write_str(&escape_line(&text))
    }
}

#[derive(Default)]
pub struct Needs {
    pub allow: Vec<String>,
    pub outside: BTreeMap<PathBuf, NeedSource>,
    pub cache: BTreeMap<PathBuf, NeedSource>,
    pub env: BTreeMap<String, NeedSource>,
    /// What is wanted, but may be private.
    pub left_out: BTreeMap<PathBuf, NeedSource>,
    /// Each install command, with the hosts that are configured for it.
    pub installs: Vec<(RegistryKind, String, BTreeSet<String>)>,
}

impl Needs {
    /// Drops what may not be shown, and what lies in another entry.
    pub fn settle(&mut self, project: &Project) {
        for paths in [&mut self.cache, &mut self.outside] {
            paths.retain(|path, _| may_show(project, path) && spell(project, path).is_some());
        }
        let (caches, outside) = (self.cache.clone(), self.outside.clone());
        let lies_in = |path: &Path, list: &BTreeMap<PathBuf, NeedSource>, skip: usize| {
            let real = |path: &Path| path.canonicalize().unwrap_or_default();
            // A link in a listed folder may lead out of it.
            let holds = |up: &Path| list.contains_key(up) && real(path).starts_with(real(up));
            path.ancestors().skip(skip).any(holds)
        };
        self.left_out.retain(|path, _| !lies_in(path, &caches, 0) && !lies_in(path, &outside, 0));
        self.cache.retain(|path, _| !lies_in(path, &caches, 1));
        self.outside.retain(|path, _| !lies_in(path, &caches, 0) && !lies_in(path, &outside, 1));
    }
}
