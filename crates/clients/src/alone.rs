//! The hook without `wrap`: it judges and logs, and the client acts on the project itself.

use crate::ruling::{self, Ground};
use crate::{Client, Payload, Reply};
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::{
    Access, Action, Call, Gate, Permit, ProjectPath, Reason, Refusal, Tool, Verdict, shell,
};
use pinion_job::log::Log;
use pinion_job::{Answer, ClientUse};
use rustix::fs::{Mode, OFlags};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// `payload` is what [`Client::parse`] made of `input`.
pub fn judge_alone(
    client: Client,
    input: &[u8],
    payload: &Result<Payload, Refusal>,
    gate: &Gate,
    log: &Log,
) -> Reply {
    match payload {
        Ok(payload) => ruling::rule(client, payload, gate, log, &Project { gate, log }),
        Err(refusal) => ruling::refuse(log, input, refusal),
    }
}

struct Project<'a> {
    gate: &'a Gate,
    log: &'a Log,
}

impl Ground for Project<'_> {
    fn shell(&self, payload: &Payload, call: Call) -> Reply {
        let mut rebuilt = None;
        let calls = std::slice::from_ref(&call);
        let tool_use = ClientUse { tool: &payload.tool_name, calls, repeats: false };
        let answer = tool_use.judge(self.gate, self.log, |permit| match permit.action() {
            Action::Run(command)
                if permit.verdict() == Verdict::Allow && command.grant.is_none() =>
            {
                self.follow(&command.cwd, Access::List)?;
                rebuilt = Some((command.script.clone(), command.cwd.clone()));
                Ok(())
            }
            _ => Err(Refusal::new(Reason::NeedsWrap, permit.rule())),
        });
        let (Reply::Allow, Some((script, folder)), Tool::RunShell { command, cwd, .. }) =
            (Reply::of(&answer), rebuilt, &call.0)
        else {
            return Reply::of(&answer);
        };
        // What runs is the plan's own words, in the plan's own folder.
        let folder: PathBuf = self.gate.root().join(folder.as_path()).components().collect();
        let script = match cwd.as_deref().map(Path::new) == Some(&folder) {
            true if script == *command => return Reply::Allow,
            true => script,
            false => {
                format!("(cd {} || exit\n{script}\n)", shell::quote(&folder.to_string_lossy()))
            }
        };
        let mut input = payload.tool_input.clone();
        input.insert("command".into(), script.into());
        Reply::Rewrite(input)
    }

    fn own(&self, tool_use: &ClientUse<'_>) -> Answer {
        tool_use.judge(self.gate, self.log, |permit| self.vet(permit))
    }
}

impl Project<'_> {
    fn vet(&self, permit: &Permit) -> Result<(), Refusal> {
        match permit.action() {
            Action::Read { path, .. } | Action::Search { path, .. } => {
                self.follow(path, Access::Read)
            }
            Action::List { path } => self.follow(path, Access::List),
            // With no view, every file is the project's.
            Action::Delete { only_if_new: true, .. } => {
                Err(Refusal::new(Reason::Delete, "files.delete"))
            }
            Action::Write { path, .. }
            | Action::Edit { path, .. }
            | Action::Delete { path, .. } => self.follow(path, Access::Write),
            Action::Fetch { .. } => Ok(()),
            Action::Run(_) | Action::ReadProcess(_) | Action::StopProcess(_) => {
                Err(Refusal::new(Reason::NeedsWrap, permit.rule()))
            }
        }
    }

    /// Puts the place that `path` leads to before the gate.
    fn follow(&self, path: &ProjectPath, access: Access) -> Result<(), Refusal> {
        let root = self.gate.root();
        let real = resolve(root.into(), path.as_path(), &mut { MAX_LINKS });
        let inside = real.as_ref().and_then(|real| real.strip_prefix(root).ok());
        let path =
            inside.and_then(|inside| ProjectPath::new(inside.as_os_str().as_bytes())).ok_or_else(
                || Refusal::new(Reason::OutsideProject, "a link leads out of the project"),
            )?;
        self.gate.check_path(&path, access)?;
        let named = || self.gate.plan().files.write.iter().any(|pattern| pattern.names(&path));
        if access == Access::Write && pinion_changes::is_sensitive(&path) && !named() {
            return Err(Refusal::new(
                Reason::NeedsWrap,
                "a sensitive path, and no apply to hold it",
            ));
        }
        let by_content =
            hidden::secrecy(&self.gate.plan().files, &path, Entry::File) == Secrecy::ByContent;
        if by_content && holds_credentials(&root.join(path.as_path())) {
            return Err(Refusal::new(Reason::Hidden, "the built-in list"));
        }
        Ok(())
    }
}

/// Follows every link below `real`. Parts that do not exist stay as they are spelled.
fn resolve(mut real: PathBuf, path: &Path, links_left: &mut u32) -> Option<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            part => {
                real.push(part);
                if let Ok(target) = real.read_link() {
                    *links_left = links_left.checked_sub(1)?;
                    real.pop();
                    real = resolve(real, &target, links_left)?;
                }
            }
        }
    }
    Some(real)
}

fn holds_credentials(path: &Path) -> bool {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
    let mut text = Vec::new();
    if let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) {
        let _ = std::fs::File::from(file).take(1 << 20).read_to_end(&mut text);
    }
    hidden::holds_credentials(&text)
}
