//! The back end of a hook without `wrap`: the client carries each call out, on the project itself.

use pinion_fs::locked;
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::{Access, Action, Command, Gate, Permit, ProjectPath, Reason, Refusal, Verdict};
use pinion_job::{Backend, Order, Problem};
use pinion_store::{Answer, log};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

/// How much of a file is read to see whether it holds a credential.
const JUDGED_BYTES: u64 = 1 << 20;

pub(crate) struct ClientBackend {
    gate: Arc<Gate>,
    host: String,
    command: Mutex<Option<Command>>,
}

impl Backend for ClientBackend {
    fn host(&self) -> &str {
        &self.host
    }

    fn carry_out(&self, permit: Permit, _: &Order<'_>) -> Result<Answer, Problem> {
        Err(Refusal::new(Reason::NeedsWrap, permit.rule()).into())
    }

    fn check_for_client(&self, permit: &Permit) -> Result<(), Problem> {
        Ok(match permit.action() {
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
            Action::Fetch { .. } | Action::ClientTool => Ok(()),
            Action::Run(command)
                if permit.verdict() == Verdict::Allow && command.grant.is_none() =>
            {
                self.follow(&command.cwd, Access::List)?;
                *locked(&self.command) = Some(command.clone());
                Ok(())
            }
            Action::Run(_) | Action::ReadProcess(_) | Action::StopProcess(_) => {
                Err(Refusal::new(Reason::NeedsWrap, permit.rule()))
            }
        }?)
    }
}

impl ClientBackend {
    pub fn new(gate: Arc<Gate>) -> Self {
        Self { gate, host: log::host_name(), command: Mutex::default() }
    }

    /// The command of the last permit, which the client must run in place of the proposed one.
    pub fn take_command(&self) -> Option<Command> {
        locked(&self.command).take()
    }

    /// Puts the place that `path` leads to before the gate.
    fn follow(&self, path: &ProjectPath, access: Access) -> Result<(), Refusal> {
        let (root, files) = (self.gate.root(), &self.gate.plan().files);
        let real = pinion_fs::real_path(&root.join(path.as_path()));
        let inside = real.as_ref().and_then(|real| real.strip_prefix(root).ok());
        let path =
            inside.and_then(|inside| ProjectPath::new(inside.as_os_str().as_bytes())).ok_or_else(
                || Refusal::new(Reason::OutsideProject, "a link leads out of the project"),
            )?;
        self.gate.check_path(&path, access)?;
        let named = || files.write.iter().any(|pattern| pattern.names(&path));
        if access == Access::Write && pinion_changes::is_sensitive(&path) && !named() {
            let rule = "a sensitive path, and no apply to hold it";
            return Err(Refusal::new(Reason::NeedsWrap, rule));
        }
        // With no view, the client would use the real file.
        let home = std::env::home_dir().unwrap_or_default();
        if access != Access::List && hidden::is_redacted(files, &path)
            || pinion_changes::is_ignored_secret(root, &home, files, &path)
        {
            return Err(Refusal::new(Reason::Hidden, "files.redact, or a credential in it"));
        }
        let start =
            || pinion_fs::read_start(rustix::fs::CWD, root.join(path.as_path()), JUDGED_BYTES);
        if hidden::secrecy(files, &path, Entry::File) == Secrecy::ByContent
            && start().is_ok_and(|start| hidden::holds_credentials(&start))
        {
            return Err(Refusal::new(Reason::Hidden, "the built-in list"));
        }
        Ok(())
    }
}
