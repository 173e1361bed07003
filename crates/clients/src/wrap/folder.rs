//! The folder that a command starts in, and the one that it leaves the client's shell in.

use super::SOCKET_FOLDER;
use crate::payload::Payload;
use pinion_gate::plan::Unlisted;
use pinion_gate::shell::{self, Join};
use pinion_gate::{Call, Gate, ProjectPath, Reason, Tool, Verdict};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A shell reads its link as soon as its ticket ends, so older ones are spent.
const KEPT_LINKS: usize = 256;

/// Links beside the calls socket, one for each ticket that moved, which the client's shell follows.
pub struct FolderLinks {
    folder: PathBuf,
    made: std::collections::VecDeque<PathBuf>,
}

impl FolderLinks {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), made: Default::default() }
    }

    /// What follows the ticket in the client's shell.
    pub fn step(ticket: u64) -> String {
        format!(" && {{ cd -P {SOCKET_FOLDER}/{ticket} 2>/dev/null || :; }}")
    }

    /// Without its link, the shell stays where it is.
    pub fn add(&mut self, ticket: u64, target: &Path) {
        let link = self.folder.join(ticket.to_string());
        let _ = std::os::unix::fs::symlink(target, &link);
        self.made.push_back(link);
        if self.made.len() > KEPT_LINKS {
            let _ = self.made.pop_front().map(std::fs::remove_file);
        }
    }
}

/// Whether the command may end in another folder. A wrong yes costs only a longer ticket.
pub fn may_move(call: &Call) -> bool {
    let Tool::RunShell { command, background: None, .. } = &call.0 else { return false };
    let mut words = command.split(|c: char| c.is_whitespace() || ";&|(){}\\".contains(c));
    words.any(|word| ["cd", "pushd", "popd", "source", ".", "eval"].contains(&word))
}

/// Where the client's shell goes, after `call` has succeeded and ended in `reported`.
pub fn destination(gate: &Gate, call: &Call, reported: &Path) -> PathBuf {
    let root = gate.root();
    let mut folder = ProjectPath::root().resolve(root, reported.as_os_str().as_bytes());
    // In a chain of listed commands a `cd` is judged, and not run.
    if let Tool::RunShell { command, .. } = &call.0
        && folder.as_ref().is_some_and(ProjectPath::is_root)
        && gate.decide(call).reason() == Reason::InPlan
    {
        let steps = shell::parse(command).unwrap_or_default();
        let last = steps.iter().rev().take_while(|step| step.join != Join::Or);
        let targets: Vec<_> = last.map_while(shell::Step::cd_target).collect();
        for target in targets.into_iter().rev() {
            folder = folder.and_then(|folder| folder.resolve(root, target.as_bytes()));
        }
    }
    // From any folder outside the project, the client goes back to where it began.
    folder.map_or_else(|| "/".into(), |folder| root.join(folder.as_path()))
}

/// The folder of a line that is only a `cd`, if the plan would not run that in the job. It reaches
/// no further than listing the folder does.
pub fn lone_cd(gate: &Gate, payload: &Payload, call: &Call) -> Option<String> {
    let Tool::RunShell { command, background: None, .. } = &call.0 else { return None };
    let [step] = &shell::parse(command)?[..] else { return None };
    let (target, decision) = (step.cd_target()?, gate.decide(call));
    (decision.reason() == Reason::NotInPlan && decision.verdict() != Verdict::Contain)
        .then(|| payload.place(target))
}

/// A command cannot start outside the project, but where any command may run, it can go there.
pub fn from_the_project(gate: &Gate, call: Call) -> Call {
    let is_outside = gate.plan().shell.unlisted == Unlisted::Contain
        && gate.decide(&call).reason() == Reason::OutsideProject;
    match call.0 {
        Tool::RunShell { command, cwd: Some(cwd), timeout_seconds, background } if is_outside => {
            let command = format!("cd {} || exit; {command}", shell::quote(&cwd));
            Call(Tool::RunShell { command, cwd: None, timeout_seconds, background })
        }
        tool => Call(tool),
    }
}
