//! The one path of every call: gate, log, act, log.

use super::grant::View;
use super::{Supervisor, Work};
use crate::log::Log;
use crate::tools::{Files, Problem};
use crate::{Answer, Attachment, Caller, Error, Nudge, Proposal, Status, locked};
use pinion_gate::plan::Stage;
use pinion_gate::{
    Action, Call, Decision, Gate, Permit, ProjectPath, Reason, Refusal, Tool, Verdict,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

/// How far back the log is searched for an unlisted command. One that runs must not wait long.
const WINDOW_IF_STOPPED: u64 = 8 << 20;
const WINDOW_IF_RUN: u64 = 64 << 10;

impl Supervisor {
    pub fn submit(
        &self,
        caller: &Caller,
        proposal: &Proposal,
        attachment: Attachment<'_>,
    ) -> Answer {
        self.check_time();
        let gate = self.gate();
        let decision = decide(&gate, proposal);
        let call = match self.log.append_call(describe(&self.log, &self.host, proposal, &decision))
        {
            Ok(call) => call,
            Err(error) => return Answer::error("log", format!("The call did not run: {error}")),
        };
        let started = Instant::now();
        let permit = match decision {
            Decision::Permit(permit) => Ok(permit),
            Decision::Refuse(refusal) => {
                return Answer { call, ..Answer::blocked(refusal.reason()) };
            }
            _ => {
                let current = || (!self.is_stopped()).then(|| self.gate());
                ask(gate, current, proposal, attachment)
                    .and_then(|permit| self.log.append_permit(call, permit))
            }
        };
        let outcome = match self.why_stopped() {
            None => {
                permit.map_err(Problem::from).and_then(|permit| match (proposal, permit.action()) {
                    (Proposal::AsLanded(_), Action::Run(command)) => {
                        self.run_apart(command, View::AsLanded, call, caller, attachment)
                    }
                    _ => self.carry_out(&permit, call, caller, attachment),
                })
            }
            Some(_) => Ok(Answer::default()),
        };
        let (answer, rule) = match outcome {
            Ok(answer) => (answer, None),
            Err(Problem::Refused(refusal)) => {
                (Answer::blocked(refusal.reason()), Some(refusal.rule().to_owned()))
            }
            Err(Problem::Failed(reason, message)) => {
                (Answer::error(reason, self.masker().mask_str(&message)), None)
            }
        };
        let answer = match self.why_stopped() {
            Some((status, reason, message)) => {
                Answer { exit_code: None, ..answer }.failed(status, reason, message)
            }
            None => answer,
        };
        let answer = Answer { call, ..answer };
        let mut fields = json!(answer);
        fields["rule"] = json!(rule);
        fields["ms"] = json!(started.elapsed().as_millis() as u64);
        match self.log.append("result", fields) {
            Ok(()) => answer,
            Err(error) => answer.failed(Status::Error, "log", format!("The call ran, but {error}")),
        }
    }

    fn why_stopped(&self) -> Option<(Status, &'static str, String)> {
        let stop = locked(&self.stopped).clone()?;
        Some(match stop.reason {
            "limit" => (Status::Timeout, "limit", stop.message),
            _ => (Status::Error, "killed", stop.message),
        })
    }

    /// Nothing acts for a call but this, and this takes nothing but a permit.
    fn carry_out(
        &self,
        permit: &Permit,
        call: u64,
        caller: &Caller,
        attachment: Attachment<'_>,
    ) -> Result<Answer, Problem> {
        match permit.action() {
            Action::Read { path, offset, limit } => {
                self.with_files(|files| files.read(path, *offset, *limit))
            }
            Action::List { path } => self.with_files(|files| files.list(path)),
            Action::Search { pattern, path } => {
                self.with_files(|files| files.search(pattern, path))
            }
            Action::Write { path, text } => self.with_files(|files| files.write(path, text)),
            Action::Edit { path, old, new } => self.with_files(|files| files.edit(path, old, new)),
            Action::Delete { path, only_if_new } => {
                self.with_files(|files| files.delete(path, *only_if_new))
            }
            Action::Run(command) => self.run(command, call, caller, attachment),
            Action::ReadProcess(process) => self.read_process(*process),
            Action::StopProcess(process) => self.stop_process(*process),
            Action::Fetch { url, host } => {
                match pinion_net::fetch(&self.route, url, host, &self.gate().plan().limits) {
                    Ok(page) => Ok(Answer {
                        truncated: Some(page.truncated),
                        ..Answer::text(self.masker().mask_str(&page.text))
                    }),
                    Err(error) => Err(error.refusal().map_or_else(
                        || Problem::Failed("fetch", error.to_string()),
                        Problem::Refused,
                    )),
                }
            }
        }
    }

    pub(crate) fn with_files<T>(
        &self,
        tool: impl FnOnce(&Files<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let _turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let work = self.work()?;
        work.catch_up()?;
        self.files(&work, tool)
    }

    pub(super) fn files<T>(
        &self,
        work: &Work,
        tool: impl FnOnce(&Files<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let top = work.cell.tree(&self.record.site().root).map_err(Error::from)?;
        tool(&Files { top, gate: &self.gate(), workspace: &work.workspace, masker: &self.masker() })
    }
}

/// The fields of a call's event.
pub(crate) fn describe(log: &Log, host: &str, proposal: &Proposal, decision: &Decision) -> Value {
    let (verdict, reason, rule) = match decision {
        Decision::Permit(permit) => (permit.verdict(), permit.reason(), permit.rule()),
        Decision::Refuse(refusal) => (Verdict::Block, refusal.reason(), refusal.rule()),
        _ => (Verdict::Ask, Reason::NotInPlan, "shell.unlisted"),
    };
    let mut fields = match proposal {
        Proposal::Call(call) | Proposal::DryRun(call) => json!(call),
        Proposal::AsLanded(call) => {
            let mut fields = json!(call);
            fields["by"] = "done_when".into();
            fields
        }
        Proposal::Invalid { text, .. } => json!({ "text": text }),
        Proposal::Person { script, cwd, hosts } => {
            let args = json!({ "command": script, "cwd": String::from_utf8_lossy(cwd) });
            json!({ "tool": "run_shell", "args": args, "by": "person", "hosts": hosts })
        }
    };
    if let Proposal::Call(Call(Tool::RunShell { command: text, .. } | Tool::FetchUrl { url: text })) =
        proposal
        && reason != Reason::InPlan
    {
        let stopped = matches!(verdict, Verdict::Block | Verdict::Ask);
        fields["seen_in"] =
            json!(log.first_seen(text, if stopped { WINDOW_IF_STOPPED } else { WINDOW_IF_RUN }));
    }
    for (key, value) in [
        ("verdict", json!(verdict)),
        ("reason", json!(reason)),
        ("rule", json!(rule)),
        ("host", json!(host)),
    ] {
        fields[key] = value;
    }
    fields
}

/// Waits until a person has added the command to the plan. `current` gives the job's gate, unless
/// the job has stopped.
pub(crate) fn ask(
    mut gate: Arc<Gate>,
    current: impl Fn() -> Option<Arc<Gate>>,
    proposal: &Proposal,
    attachment: Attachment<'_>,
) -> Result<Permit, Refusal> {
    let (started, patience) =
        (Instant::now(), Duration::from_secs(gate.plan().limits.ask_seconds.get()));
    while started.elapsed() < patience
        && let Some(now) = current()
    {
        let mut fds: Vec<_> =
            attachment.nudges.iter().map(|nudges| PollFd::new(nudges, PollFlags::IN)).collect();
        let nudged = poll(&mut fds, Some(&Timespec { tv_sec: 0, tv_nsec: 25_000_000 })) == Ok(1);
        if nudged
            && !matches!(
                attachment.nudges.map(|nudges| nudges.receive()),
                Some(Ok((Nudge::Resized, _)))
            )
        {
            return Err(Refusal::new(Reason::NotInPlan, "the caller stopped waiting for approval"));
        }
        if !Arc::ptr_eq(&gate, &now) {
            gate = now;
            if let Decision::Permit(permit) = decide(&gate, proposal) {
                return Ok(permit);
            }
        }
    }
    Err(Refusal::new(Reason::NotInPlan, "not approved within limits.ask_seconds"))
}

pub(crate) fn decide(gate: &Gate, proposal: &Proposal) -> Decision {
    match proposal {
        Proposal::Call(call) | Proposal::AsLanded(call) => gate.decide(call),
        Proposal::DryRun(call) => {
            let mut plan = gate.plan().clone();
            plan.stage = plan.stage.min(Stage::DryRun);
            Gate::new(plan, gate.root()).with_plan_file(gate.plan_file().cloned()).decide(call)
        }
        Proposal::Invalid { reason, rule, .. } => Decision::Refuse(Refusal::new(*reason, rule)),
        Proposal::Person { script, cwd, hosts } => match ProjectPath::new(cwd.clone()) {
            Some(cwd) => Decision::Permit(gate.persons_command(script.clone(), cwd, hosts.clone())),
            None => Decision::Refuse(Refusal::new(Reason::OutsideProject, "the project's root")),
        },
    }
}
