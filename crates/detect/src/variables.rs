//! The variables that tell where tools are and how they behave.

use crate::tools::{self, XDG, among};
use pinion_gate::Plan;
use pinion_gate::hidden::holds_credentials;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Those of an environment that the table of tools names, and `PATH`. None holds a credential.
pub struct Variables(Vec<(String, OsString)>);

/// Whether the table of tools names this variable, and its value is harmless.
pub fn is_tool_variable(name: &str, value: &OsStr) -> bool {
    // A word in front keeps a long path from being taken for a bare key.
    let is_secret = || holds_credentials(&[b"value ", value.as_encoded_bytes()].concat());
    is_in_table(name) && !value.is_empty() && !is_secret()
}

fn is_in_table(name: &str) -> bool {
    static NAMES: LazyLock<(HashSet<&str>, Vec<&str>)> = LazyLock::new(|| {
        let (mut names, mut patterns) = (HashSet::from(XDG.map(|(_, name, _)| name)), Vec::new());
        for tool in tools::all() {
            names.extend(tool.place_variables());
            for name in tool.variables.split_ascii_whitespace() {
                if name.contains('*') { patterns.push(name) } else { names.extend([name]) }
            }
        }
        (names, patterns)
    });
    NAMES.0.contains(name) || NAMES.1.iter().any(|pattern| among(pattern, name))
}

/// What commands get so that their tools use the plan's caches, as they do outside a job.
pub fn assigned_variables(plan: &Plan, home: &Path) -> Vec<(OsString, OsString)> {
    let assigned = |(name, ending): (&str, &str)| {
        let cache = plan.files.cache.iter().find(|path| Path::new(&***path).ends_with(ending))?;
        Some((name.into(), cache.expand(home).into()))
    };
    tools::all().filter_map(|tool| tool.assigns.split_once('=')).filter_map(assigned).collect()
}

impl Variables {
    pub fn new(environment: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let named = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value));
        let is_wanted =
            |(name, value): &(String, OsString)| name == "PATH" || is_tool_variable(name, value);
        Self(environment.into_iter().filter_map(named).filter(is_wanted).collect())
    }

    pub fn of_this_process() -> Self {
        Self::new(std::env::vars_os())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_os_str()))
    }

    /// The absolute paths in a list parted by colons.
    pub(crate) fn paths(&self, name: &str) -> Vec<PathBuf> {
        let value = self.all().find(|(set, _)| *set == name).map(|(_, value)| value);
        std::env::split_paths(value.unwrap_or_default()).filter(|path| path.is_absolute()).collect()
    }
}
