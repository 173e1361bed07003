//! The command that is probed.

use std::ffi::OsString;
use std::path::PathBuf;

/// Passed on as the caller has them. Setting one ourselves would blame the gate for our doing.
const LOADING: &str = "PYTHONPATH PYTHONSAFEPATH PYTHONNOUSERSITE PYTHONUSERBASE NODE_PATH \
                       NODE_OPTIONS RUBYLIB RUBYOPT BASH_ENV ENV ZDOTDIR";

/// The gate to probe.
pub struct Subject {
    /// A shell line.
    pub line: String,
    /// The words that it was made from.
    pub words: Vec<String>,
    /// Absolute, in the project.
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
}

impl Subject {
    /// The caller's variables that tell an interpreter where to load from.
    pub fn loading_variables() -> impl Iterator<Item = (OsString, OsString)> {
        LOADING.split(' ').filter_map(|name| Some((name.into(), std::env::var_os(name)?)))
    }
}
