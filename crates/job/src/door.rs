//! The one path of every call, local or remote: gate, log, act, log.

use crate::log::Log;
use crate::{Answer, Attachment, Nudge, Proposal, Status};
use pinion_gate::plan::Stage;
use pinion_gate::{Call, Decision, Gate, Permit, ProjectPath, Reason, Refusal, Tool, Verdict};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How far back the log is searched for an unlisted command. One that runs must not wait long.
const WINDOW_IF_STOPPED: u64 = 8 << 20;
const WINDOW_IF_RUN: u64 = 64 << 10;

pub(crate) struct Door<'a> {
    pub log: &'a Log,
    pub host: &'a str,
    pub gate: Arc<Gate>,
    /// The gate with what a person has approved since, unless the job has stopped.
    pub current: &'a dyn Fn() -> Option<Arc<Gate>>,
}

/// What came of a call, and the rule that refused it, if one did.
pub(crate) struct Done {
    pub answer: Answer,
    pub rule: Option<String>,
}

impl Door<'_> {
    /// `act` gets the call's number, and its permit or the refusal that ended a wait for approval.
    pub fn pass(
        self,
        proposal: &Proposal,
        attachment: Attachment<'_>,
        act: impl FnOnce(Result<Permit, Refusal>, u64) -> Done,
    ) -> Answer {
        let Self { log, host, gate, current } = self;
        let decision = decide(&gate, proposal);
        let call = match log.append_call(describe(log, host, proposal, &decision)) {
            Ok(call) => call,
            Err(error) => return Answer::error("log", format!("The call did not run: {error}")),
        };
        let started = Instant::now();
        let permit = match decision {
            Decision::Permit(permit) => Ok(permit),
            Decision::Refuse(refusal) => {
                return Answer { call, ..Answer::blocked(refusal.reason()) };
            }
            _ => ask(gate, current, proposal, attachment)
                .and_then(|permit| log.append_permit(call, permit)),
        };
        let Done { answer, rule } = act(permit, call);
        let answer = Answer { call, ..answer };
        let mut fields = json!(answer);
        fields["rule"] = json!(rule);
        fields["ms"] = json!(started.elapsed().as_millis() as u64);
        match log.append("result", fields) {
            Ok(()) => answer,
            Err(error) => answer.failed(Status::Error, "log", format!("The call ran, but {error}")),
        }
    }
}

/// The fields of a call's event.
fn describe(log: &Log, host: &str, proposal: &Proposal, decision: &Decision) -> Value {
    let (verdict, reason, rule) = match decision {
        Decision::Permit(permit) => (permit.verdict(), permit.reason(), permit.rule()),
        Decision::Refuse(refusal) => (Verdict::Block, refusal.reason(), refusal.rule()),
        _ => (Verdict::Ask, Reason::NotInPlan, "shell.unlisted"),
    };
    let mut fields = match proposal {
        Proposal::Call(call) | Proposal::DryRun(call) => json!(call),
        Proposal::AsLanded(call, _) => {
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

/// Waits until a person has added the command to the plan.
fn ask(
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

fn decide(gate: &Gate, proposal: &Proposal) -> Decision {
    match proposal {
        Proposal::Call(call) | Proposal::AsLanded(call, _) => gate.decide(call),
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
