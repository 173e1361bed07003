//! The gate's yes, with the restrictions that come with it.

use crate::plan::{EnvName, ShellCommand};
use crate::{Host, PathPattern, ProjectPath, Reason, Verdict};
use std::time::Duration;

/// Leave to carry out one call. Only the gate can build one, and it cannot be serialised.
#[derive(Debug)]
pub struct Permit {
    pub(crate) verdict: Verdict,
    pub(crate) reason: Reason,
    pub(crate) rule: String,
    pub(crate) action: Action,
}

impl Permit {
    /// The rule that decided.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    #[doc(hidden)]
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    #[doc(hidden)]
    pub fn reason(&self) -> Reason {
        self.reason
    }

    #[doc(hidden)]
    pub fn action(&self) -> &Action {
        &self.action
    }
}

/// What a permit allows. Paths are judged by their text: whoever follows a link must put the
/// path it leads to before [`Gate::check_path`](crate::Gate::check_path).
#[derive(Debug)]
pub enum Action {
    Read {
        path: ProjectPath,
        offset: Option<u64>,
        limit: Option<u64>,
    },
    List {
        path: ProjectPath,
    },
    Search {
        pattern: String,
        path: ProjectPath,
    },
    Write {
        path: ProjectPath,
        text: String,
    },
    Edit {
        path: ProjectPath,
        old: String,
        new: String,
    },
    /// With `only_if_new`, the file must be one that the job made.
    Delete {
        path: ProjectPath,
        only_if_new: bool,
    },
    Run(Command),
    ReadProcess(u64),
    StopProcess(u64),
    /// The address that `host` resolves to must still be checked.
    Fetch {
        url: url::Url,
        host: Host,
    },
    /// A tool of the client's own that touches nothing of the project.
    ClientTool,
}

/// A command as it will run.
#[derive(Clone, Debug)]
pub struct Command {
    /// For `sh -c`. Of a listed command, this is built from the plan's own words.
    pub script: String,
    pub cwd: ProjectPath,
    pub timeout: Duration,
    /// Whether the call set `timeout`, rather than leaving it to the plan.
    pub timeout_asked: bool,
    pub background: bool,
    /// Whether an agent may type into it. Any program may run what it reads, so that is unlisted work.
    pub takes_input: bool,
    pub keep: Keep,
    pub grant: Option<Grant>,
}

/// What becomes of a command's changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    InJob,
    Nothing,
}

/// Hosts or secrets for one exact command.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub hosts: Vec<Host>,
    pub secrets: Vec<EnvName>,
    /// The command is refused if the job touched any of these.
    pub unchanged: Vec<PathPattern>,
}

impl Grant {
    pub(crate) fn of(entry: &ShellCommand) -> Option<Self> {
        let unchanged = match &entry.unchanged {
            Some(listed) => listed.clone(),
            None if entry.secrets.is_empty() => Vec::new(),
            None => PathPattern::try_from(".".to_owned()).into_iter().collect(),
        };
        entry.has_grant().then(|| Self {
            hosts: entry.hosts.clone(),
            secrets: entry.secrets.clone(),
            unchanged,
        })
    }
}
