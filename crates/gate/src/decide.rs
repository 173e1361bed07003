//! The decision itself.

use crate::hidden::{self, Entry, Secrecy};
use crate::plan::{Listed, Matcher};
use crate::plan::{Stage, Unlisted};
use crate::{
    Action, Call, Command, Grant, Host, Keep, Permit, Plan, ProjectPath, Reason, Refusal, Tool,
    Verdict,
};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The plan's name in the project's root.
pub const PLAN_FILE: &str = "pinion.toml";

/// Linux takes no longer single argument, so no shell could be given more.
const MAX_COMMAND_BYTES: usize = 128 * 1024 - 1;
const MAX_PATH_BYTES: usize = 4095;
const MAX_URL_BYTES: usize = 16 * 1024;

/// A plan, tied to the project that it governs.
#[derive(Clone, Debug)]
pub struct Gate {
    plan: Plan,
    root: PathBuf,
    plan_file: Option<ProjectPath>,
    matcher: Matcher,
}

/// The gate's answer to one call.
#[derive(Debug)]
#[non_exhaustive]
pub enum Decision {
    /// The call may run, as the permit says.
    Permit(Permit),
    /// The command may run only once a person has added it to the plan.
    Ask,
    /// The call must not run.
    Refuse(Refusal),
}

impl Decision {
    /// The verdict, for a job that has done nothing yet.
    pub fn verdict(&self) -> Verdict {
        self.summary().0
    }

    /// The reason for [`verdict`](Self::verdict).
    pub fn reason(&self) -> Reason {
        self.summary().1
    }

    fn summary(&self) -> (Verdict, Reason) {
        match self {
            Self::Permit(Permit { action: Action::Delete { only_if_new: true, .. }, .. }) => {
                (Verdict::Block, Reason::Delete)
            }
            Self::Permit(permit) => (permit.verdict, permit.reason),
            Self::Ask => (Verdict::Ask, Reason::NotInPlan),
            Self::Refuse(refusal) => (Verdict::Block, refusal.reason()),
        }
    }
}

/// How a file tool uses a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    List,
    Write,
}

impl Gate {
    /// `root` is the project's absolute path, free of links.
    pub fn new(plan: Plan, root: impl Into<PathBuf>) -> Self {
        let matcher = Matcher::new(&plan.shell);
        Self { plan, root: root.into(), plan_file: None, matcher }
    }

    /// Protects a plan that lies in the project under another name than [`PLAN_FILE`].
    #[doc(hidden)]
    pub fn with_plan_file(self, plan_file: Option<ProjectPath>) -> Self {
        Self { plan_file, ..self }
    }

    #[doc(hidden)]
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    #[doc(hidden)]
    pub fn root(&self) -> &Path {
        &self.root
    }

    #[doc(hidden)]
    pub fn plan_file(&self) -> Option<&ProjectPath> {
        self.plan_file.as_ref()
    }

    #[doc(hidden)]
    pub fn is_plan_file(&self, path: &ProjectPath) -> bool {
        path.as_bytes().eq_ignore_ascii_case(PLAN_FILE.as_bytes())
            || self.plan_file.as_ref() == Some(path)
    }

    /// Judges one call.
    pub fn decide(&self, call: &Call) -> Decision {
        self.judge(&call.0).unwrap_or_else(Decision::Refuse)
    }

    /// Leave for a command that the person typed, which needs no listing.
    #[doc(hidden)]
    pub fn persons_command(&self, script: String, cwd: ProjectPath, hosts: Vec<Host>) -> Permit {
        let grant = (!hosts.is_empty()).then(|| Grant { hosts, ..Grant::default() });
        let timeout = Duration::from_secs(self.plan.limits.job_seconds.get());
        let command = Command {
            script,
            cwd,
            timeout,
            timeout_asked: false,
            background: false,
            takes_input: true,
            keep: Keep::InJob,
            grant,
        };
        let rule = "the person's own command".into();
        Permit {
            verdict: Verdict::Allow,
            reason: Reason::InPlan,
            rule,
            action: Action::Run(command),
        }
    }

    /// The rules for one path, to be asked again wherever a link leads.
    #[doc(hidden)]
    pub fn check_path(&self, path: &ProjectPath, access: Access) -> Result<(), Refusal> {
        let files = &self.plan.files;
        let entry = if access == Access::List { Entry::Folder } else { Entry::File };
        if hidden::secrecy(files, path, entry) == Secrecy::Hidden
            && !hidden::is_redacted(files, path)
        {
            return Err(Refusal::new(Reason::Hidden, "files.hide, or the built-in list"));
        }
        if access != Access::Write {
            return Ok(());
        }
        if path.in_git() || self.is_plan_file(path) {
            return Err(Refusal::new(Reason::Protected, "the plan and .git are protected"));
        }
        if !files.write.iter().any(|pattern| pattern.covers(path)) {
            return Err(Refusal::new(Reason::OutsideWrite, "files.write"));
        }
        Ok(())
    }

    fn judge(&self, tool: &Tool) -> Result<Decision, Refusal> {
        let (rule, action) = match tool {
            Tool::ReadFile { path, offset, limit } => {
                let path = self.path(path, Access::Read)?;
                ("reading", Action::Read { path, offset: *offset, limit: *limit })
            }
            Tool::ListDir { path } => {
                ("reading", Action::List { path: self.path(path, Access::List)? })
            }
            Tool::Search { pattern, path } => {
                let path = self.path(path.as_deref().unwrap_or("."), Access::Read)?;
                ("reading", Action::Search { pattern: pattern.clone(), path })
            }
            Tool::WriteFile { path, text } => {
                let path = self.path(path, Access::Write)?;
                ("files.write", Action::Write { path, text: text.clone() })
            }
            Tool::EditFile { path, old, new } => {
                let path = self.path(path, Access::Write)?;
                ("files.write", Action::Edit { path, old: old.clone(), new: new.clone() })
            }
            Tool::DeleteFile { path } => {
                let path = self.path(path, Access::Write)?;
                ("files.delete", Action::Delete { path, only_if_new: !self.plan.files.delete })
            }
            Tool::RunShell { command, cwd, timeout_seconds, background } => {
                let timeout = timeout_seconds.as_ref();
                return self.command(command, cwd.as_deref(), timeout, *background == Some(true));
            }
            Tool::ReadProcess { process } => {
                self.require(Stage::DryRun)?;
                ("stage", Action::ReadProcess(*process))
            }
            Tool::StopProcess { process } => {
                self.require(Stage::DryRun)?;
                ("stage", Action::StopProcess(*process))
            }
            Tool::FetchUrl { url } => ("fetch.hosts", self.fetch(url)?),
        };
        let (verdict, reason) = (Verdict::Allow, Reason::InPlan);
        Ok(Decision::Permit(Permit { verdict, reason, rule: rule.into(), action }))
    }

    fn require(&self, stage: Stage) -> Result<(), Refusal> {
        if self.plan.stage < stage { Err(Refusal::new(Reason::Stage, "stage")) } else { Ok(()) }
    }

    fn locate(&self, text: &str) -> Result<ProjectPath, Refusal> {
        if text.contains('\0') || text.len() > MAX_PATH_BYTES {
            return Err(Refusal::new(Reason::BadCall, "the path holds a NUL or is too long"));
        }
        let outside = || Refusal::new(Reason::OutsideProject, "the project's root");
        // Whoever writes this means the home, not a folder of that name.
        if text == "~" || text.starts_with("~/") {
            return Err(outside());
        }
        ProjectPath::root().resolve(&self.root, text.as_bytes()).ok_or_else(outside)
    }

    fn path(&self, text: &str, access: Access) -> Result<ProjectPath, Refusal> {
        if access == Access::Write {
            self.require(Stage::Write)?;
        }
        let path = self.locate(text)?;
        self.check_path(&path, access)?;
        Ok(path)
    }

    fn timeout(&self, asked: Option<&serde_json::Number>) -> Result<Duration, Refusal> {
        let most = Duration::from_secs(self.plan.limits.command_seconds.get());
        match asked.map(serde_json::Number::as_f64) {
            None => Ok(most),
            Some(Some(seconds)) if seconds > 0.0 => {
                Ok(Duration::try_from_secs_f64(seconds).map_or(most, |asked| asked.min(most)))
            }
            Some(_) => Err(Refusal::new(Reason::BadCall, "`timeout_seconds` must be above 0")),
        }
    }

    fn command(
        &self,
        line: &str,
        cwd: Option<&str>,
        timeout: Option<&serde_json::Number>,
        background: bool,
    ) -> Result<Decision, Refusal> {
        let (timeout, timeout_asked) = (self.timeout(timeout)?, timeout.is_some());
        self.require(Stage::DryRun)?;
        if line.trim().is_empty() || line.contains('\0') || line.len() > MAX_COMMAND_BYTES {
            let why =
                format!("the command is empty, holds a NUL or is over {MAX_COMMAND_BYTES} bytes");
            return Err(Refusal::new(Reason::BadCall, why));
        }
        let cwd = self.locate(cwd.unwrap_or("."))?;
        let listed = self.matcher.find(&self.root, &cwd, line);
        let mut command = Command {
            script: line.into(),
            cwd,
            timeout,
            timeout_asked,
            background,
            takes_input: self.plan.shell.unlisted == Unlisted::Contain,
            keep: Keep::InJob,
            grant: None,
        };
        let (mut verdict, reason, rule) = match listed {
            Some(Listed::Allowed(script)) => {
                (command.script, command.cwd) = (script, ProjectPath::root());
                (Verdict::Allow, Reason::InPlan, "shell.allow".to_owned())
            }
            Some(Listed::Command(index, entry)) => {
                (command.script, command.cwd) = (entry.run.to_string(), entry.folder());
                command.grant = Grant::of(entry).filter(|_| self.plan.stage == Stage::Execute);
                command.takes_input = (command.takes_input || entry.input) && !entry.has_grant();
                let verdict = if entry.dry_run { Verdict::DryRun } else { Verdict::Allow };
                (verdict, Reason::InPlan, format!("shell.command {}", index + 1))
            }
            None => {
                let verdict = match self.plan.shell.unlisted {
                    Unlisted::Block => {
                        return Err(Refusal::new(Reason::NotInPlan, "shell.unlisted"));
                    }
                    Unlisted::Ask => return Ok(Decision::Ask),
                    Unlisted::DryRun => Verdict::DryRun,
                    Unlisted::Contain => Verdict::Contain,
                };
                (verdict, Reason::NotInPlan, "shell.unlisted".to_owned())
            }
        };
        if self.plan.stage == Stage::DryRun || verdict == Verdict::DryRun {
            (verdict, command.keep) = (Verdict::DryRun, Keep::Nothing);
        }
        Ok(Decision::Permit(Permit { verdict, reason, rule, action: Action::Run(command) }))
    }

    fn fetch(&self, text: &str) -> Result<Action, Refusal> {
        if text.len() > MAX_URL_BYTES {
            let why = format!("the URL is over {MAX_URL_BYTES} bytes");
            return Err(Refusal::new(Reason::BadCall, why));
        }
        let url = url::Url::parse(text).map_err(|error| match error {
            url::ParseError::RelativeUrlWithoutBase => Refusal::new(Reason::Scheme, "https only"),
            _ => Refusal::new(Reason::BadCall, format!("not a URL: {error}")),
        })?;
        if url.scheme() != "https" {
            return Err(Refusal::new(Reason::Scheme, "https only"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Refusal::new(Reason::Userinfo, "no user name or password"));
        }
        let host = url
            .domain()
            .and_then(|name| Host::new(name, url.port().unwrap_or(443)).ok())
            .filter(|host| self.plan.fetch.hosts.contains(host))
            .ok_or_else(|| Refusal::new(Reason::Host, "fetch.hosts"))?;
        Ok(Action::Fetch { url, host })
    }
}
