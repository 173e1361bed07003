//! A person's yes or no to a command or a host. A yes is checked whole before anything changes.

use super::save::Draft;
use super::{entry, hosts, missing};
use crate::control::{self, Request};
use crate::declined::Asked;
use crate::history::{Progress, Step};
use crate::stored::StoredJob;
use pinion_error::Error;
use pinion_gate::Host;
use pinion_gate::plan::{ShellCommand, Stage};
use pinion_store::log::Event;
use pinion_store::{Level, Record};

/// Opens the plan's file, if the approval is to be saved there.
pub type Saving<'a, 'b> = Option<&'b dyn Fn() -> Result<Draft<'a>, Error>>;

pub struct CommandApproval<'a> {
    call: u64,
    pub wanted: ShellCommand,
    /// What the job's own plan lacks.
    amendment: Option<ShellCommand>,
    /// The plan's file, if it changes.
    pub draft: Option<Draft<'a>>,
}

impl<'a> CommandApproval<'a> {
    pub fn prepare(
        job: &Record,
        step: &Step,
        hosts: &[Host],
        saving: Saving<'a, '_>,
    ) -> Result<Self, Error> {
        let (call, wanted) = (step.number, entry(step, &job.site().root, hosts)?);
        let amendment = match saving {
            Some(_) if job.is_applied() => None,
            _ => amendment(job, &wanted)?,
        };
        let mut draft = saving.map(|open| open()).transpose()?;
        if let Some(draft) = &mut draft {
            if draft.holds_secret(job, &wanted)? {
                return Err(Error::new(format!(
                    "call {call} seems to hold a secret, so nothing was approved or saved"
                ))
                .with_help(
                    "leave out --save, or keep the secret in a variable that `secrets` names",
                ));
            }
            draft.add(&wanted)?;
        }
        Ok(Self { call, wanted, amendment, draft: draft.filter(Draft::changes_anything) })
    }

    pub fn widens(&self) -> bool {
        self.amendment.is_some() || self.draft.is_some()
    }

    pub fn carry_out(&self, job: &mut Record) -> Result<(), Error> {
        self.draft.as_ref().map(Draft::save).transpose()?;
        if self.widens() {
            job.log()?.append(&Event::Approve {
                call: self.call,
                command: &self.wanted.run,
                cwd: self.wanted.cwd.as_deref(),
                hosts: &self.wanted.hosts,
                saved: self.draft.is_some(),
            })?;
        }
        self.amendment.clone().map_or(Ok(()), |command| job.approve(command))
    }
}

/// An approval that could have no effect is refused.
fn amendment(job: &Record, wanted: &ShellCommand) -> Result<Option<ShellCommand>, Error> {
    if job.is_applied() {
        return Err(Error::new(format!("job {} has been applied, and is closed", job.name()))
            .with_help("add --save to keep the command for new jobs"));
    }
    if job.level() == Level::Landlock && !job.is_remote() && !wanted.hosts.is_empty() {
        return Err(Error::new("the job's sandbox level, landlock, gives no command the network")
            .with_help("leave out --host, or start a new job with --sandbox namespaces"));
    }
    let gate = job.gate()?;
    let lacks = match gate.plan().stage {
        Stage::Read | Stage::Write => "runs no commands",
        Stage::DryRun if !wanted.hosts.is_empty() => "gives no command the network",
        _ => return missing(gate.plan(), gate.root(), wanted),
    };
    Err(Error::new(format!("the job's stage {lacks}"))
        .with_help("raise `stage` in the plan, pin it, and start a new job"))
}

pub struct HostApproval<'a> {
    hosts: Vec<Host>,
    /// Those that the job's own plan lacks.
    missing: Vec<Host>,
    is_saved: bool,
    /// The plan's file, if it changes.
    pub draft: Option<Draft<'a>>,
}

impl<'a> HostApproval<'a> {
    /// Without a job, it is only for the plan's file.
    pub fn prepare(
        job: Option<&Record>,
        hosts: &[Host],
        saving: Saving<'a, '_>,
    ) -> Result<Self, Error> {
        let missing = job.map_or(Ok(Vec::new()), |job| hosts::missing(job, hosts))?;
        let mut draft = saving.map(|open| open()).transpose()?;
        if let Some(draft) = &mut draft {
            hosts.iter().try_for_each(|host| draft.add_host(host))?;
        }
        let (is_saved, draft) = (draft.is_some(), draft.filter(Draft::changes_anything));
        Ok(Self { hosts: hosts.into(), missing, is_saved, draft })
    }

    pub fn widens(&self) -> bool {
        !self.missing.is_empty() || self.draft.is_some()
    }

    pub fn carry_out(&self, job: Option<&mut Record>) -> Result<(), Error> {
        self.draft.as_ref().map(Draft::save).transpose()?;
        let Some(job) = job.filter(|_| self.widens()) else { return Ok(()) };
        job.log()?.append(&Event::ApproveHosts { hosts: &self.hosts, saved: self.is_saved })?;
        job.amend_live(|_, approved| approved.hosts.extend_from_slice(&self.missing))
    }
}

/// Blocks a call that waits, now.
pub fn refuse_call(job: &Record, step: &Step) -> Result<(), Error> {
    if step.progress() != Progress::Waiting {
        return Err(Error::new(format!(
            "call {} of job {} does not wait",
            step.number,
            job.name()
        ))
        .with_help("`pinion approve` lists the calls that do"));
    }
    job.log()?.append(&Event::Refuse { call: Some(step.number), hosts: &[] })?;
    control::tell(job.dir(), &Request::Decline(Asked::Call(step.number)));
    Ok(())
}

/// Ends the connections that wait for `hosts`, and lets no more wait until the job stops.
pub fn refuse_hosts(job: &Record, hosts: &[Host]) -> Result<(), Error> {
    let gate = job.gate()?;
    if let Some(open) = hosts.iter().find(|host| gate.plan().network.hosts.contains(host)) {
        return Err(Error::new(format!("{open} is open to job {} already", job.name()))
            .with_help("a refusal takes no host away; `pinion kill` stops the job"));
    }
    job.log()?.append(&Event::Refuse { call: None, hosts })?;
    for host in hosts {
        control::tell(job.dir(), &Request::Decline(Asked::Host(host.clone())));
    }
    Ok(())
}
