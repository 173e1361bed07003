//! The part of a client's environment that the plan lets a job have.

use pinion_gate::Plan;
use pinion_gate::plan::HostPath;
use std::ffi::OsString;

/// Taken by each client for itself, so that a shared supervisor holds nothing else.
#[derive(Clone, Default)]
pub struct Caller {
    /// For every command.
    pub env: Vec<(OsString, OsString)>,
    /// Each only for the commands that list it, or for the proxy.
    pub secrets: Vec<(OsString, OsString)>,
    /// For every command that has no grant.
    pub ungranted_env: Vec<(OsString, OsString)>,
    /// Shown like `files.outside`, if this caller starts the job's cells.
    pub outside: Vec<HostPath>,
    /// Unlisted ones that say where tools are. They tell what the plan lacks, until it lists them.
    pub unlisted: Vec<(OsString, OsString)>,
}

impl Caller {
    pub fn of_this_process(plan: &Plan) -> Self {
        Self::new(plan, std::env::vars_os())
    }

    pub fn new(plan: &Plan, environment: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut caller = Self::default();
        for (name, value) in environment {
            let Some(text) = name.to_str() else { continue };
            let granted = plan.shell.command.iter().flat_map(|command| &command.secrets);
            let mut secrets = granted.chain(plan.network.proxy_variables().map(|(_, name)| name));
            if secrets.any(|secret| **secret == *text) {
                caller.secrets.push((name, value));
            } else if is_basic(text) || plan.shell.env.iter().any(|listed| **listed == *text) {
                caller.env.push((name, value));
            } else if pinion_detect::is_tool_variable(text, &value) {
                caller.unlisted.push((name, value));
            }
        }
        caller
    }
}

/// PATH, locale and terminal. `LC_` names are spelled out, as ssh users tunnel secrets in others.
fn is_basic(name: &str) -> bool {
    const LOCALE: &str = "ALL ADDRESS COLLATE CTYPE IDENTIFICATION MEASUREMENT MESSAGES MONETARY \
                          NAME NUMERIC PAPER TELEPHONE TIME";
    match name.strip_prefix("LC_") {
        Some(part) => LOCALE.split(' ').any(|known| known == part),
        None => {
            matches!(name, "PATH" | "LANG" | "LANGUAGE" | "TZ" | "TERM" | "COLORTERM" | "NO_COLOR")
        }
    }
}
