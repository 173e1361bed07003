//! From a proposal to the gate's decision, and the events that record it.

use crate::backend::{Backend, Problem};
use crate::proposal::{ClientUse, Effect, Proposal};
use crate::state::JobState;
use pinion_gate::plan::Stage;
use pinion_gate::{Call, ClientTool, Decision, Gate, ProjectPath, Reason, Refusal, Tool};
use pinion_store::log::{By, CallEvent, Log, Subject};

/// How far back the log is searched for an unlisted command. One that runs must not wait long.
const WINDOW_IF_STOPPED: u64 = 8 << 20;
const WINDOW_IF_RUN: u64 = 64 << 10;

pub struct Judgement<'a> {
    pub decision: Decision,
    /// One, unless a client's tool amounts to several calls or is only announced.
    pub events: Vec<CallEvent<'a>>,
}

pub fn judge<'a>(
    state: &JobState,
    backend: &'a impl Backend,
    proposal: &'a Proposal,
) -> Result<Judgement<'a>, Problem> {
    let gate = state.gate();
    let subject = match proposal {
        Proposal::Client(tool_use) => return judge_for_client(&gate, backend, tool_use),
        Proposal::Call(call) | Proposal::DryRun(call) | Proposal::Denied { call, .. } => {
            Subject::Call { call, by: None, client_tool: None }
        }
        Proposal::AsLanded(call, _) => {
            Subject::Call { call, by: Some(By::DoneWhen), client_tool: None }
        }
        Proposal::Repository { script, cwd, .. } => {
            let call = Call::shell_in(script, Some(String::from_utf8_lossy(cwd).into()));
            Subject::PersonsCommand { call, by: By::Repository, hosts: &[] }
        }
        Proposal::Invalid { text, .. } => Subject::Text { text },
        Proposal::Person { script, cwd, hosts } => {
            let call = Call::shell_in(script, Some(String::from_utf8_lossy(cwd).into()));
            Subject::PersonsCommand { call, by: By::Person, hosts }
        }
    };
    let decision = decide(&gate, proposal);
    let seen_in = origin(state.log(), proposal, &decision);
    Ok(Judgement {
        events: vec![CallEvent::new(subject, &decision, seen_in, backend.host())],
        decision,
    })
}

/// For a proposal that Pinion carries out.
pub fn decide(gate: &Gate, proposal: &Proposal) -> Decision {
    match proposal {
        Proposal::Call(call) | Proposal::AsLanded(call, _) => gate.decide(call),
        Proposal::DryRun(call) => {
            let mut plan = gate.plan().clone();
            plan.stage = plan.stage.min(Stage::DryRun);
            Gate::new(plan, gate.root()).with_plan_file(gate.plan_file().cloned()).decide(call)
        }
        Proposal::Invalid { reason, rule, .. } => refuse(*reason, rule),
        Proposal::Person { script, cwd, hosts } => match ProjectPath::new(cwd.clone()) {
            Some(cwd) => Decision::Permit(gate.persons_command(script.clone(), cwd, hosts.clone())),
            None => refuse(Reason::OutsideProject, "the project's root"),
        },
        Proposal::Repository { script, cwd, is_server } => match ProjectPath::new(cwd.clone()) {
            Some(cwd) => gate.decide_repository_program(script, cwd, *is_server),
            None => refuse(Reason::OutsideProject, "the project's root"),
        },
        Proposal::Denied { rule, .. } => refuse(Reason::ClientRule, rule),
        Proposal::Client(_) => refuse(Reason::BadCall, "the client carries this out"),
    }
}

/// The client acts as soon as it hears yes, so each permit's conditions are checked before that.
fn judge_for_client<'a>(
    gate: &Gate,
    backend: &'a impl Backend,
    ClientUse { tool, input, effect, areas }: &'a ClientUse,
) -> Result<Judgement<'a>, Problem> {
    let as_sent = |decision| {
        let subject = Subject::ClientTool { tool, args: input };
        Judgement {
            events: vec![CallEvent::new(subject, &decision, None, backend.host())],
            decision,
        }
    };
    let calls = match effect {
        Effect::NoCall(kind) => return Ok(as_sent(gate.decide_client_tool(tool, *kind))),
        Effect::AlsoNamed(other) => {
            let name = if gate.plan().client.names(tool) { tool } else { other };
            return Ok(as_sent(gate.decide_client_tool(name, ClientTool::Unknown)));
        }
        Effect::Unreadable { reason, rule } => return Ok(as_sent(refuse(*reason, rule))),
        Effect::OwnFile(call) => match gate.decide_clients_file(call) {
            Some(decision) => return Ok(as_sent(decision)),
            None => std::slice::from_ref(call),
        },
        Effect::Calls(calls) | Effect::Announced(calls) => calls,
    };
    let (mut events, mut last) = (Vec::new(), None);
    for (index, call) in calls.iter().enumerate() {
        let outside = areas.get(index).and_then(|&area| gate.decide_outside(call, area?));
        let decision = match outside.unwrap_or_else(|| gate.decide(call)) {
            Decision::Permit(permit) => match backend.check_for_client(&permit) {
                Ok(()) => Decision::Permit(permit),
                Err(Problem::Refused(refusal)) => Decision::Refuse(refusal),
                Err(problem) => return Err(problem),
            },
            Decision::Refuse(refusal) => Decision::Refuse(refusal),
            _ => refuse(Reason::NotInPlan, "shell.unlisted: a hook cannot wait"),
        };
        let subject = Subject::Call { call, by: None, client_tool: Some(tool) };
        let event = CallEvent::new(subject, &decision, None, backend.host());
        if matches!(decision, Decision::Refuse(_)) {
            return Ok(Judgement { decision, events: vec![event] });
        }
        events.extend((!matches!(effect, Effect::Announced(_))).then_some(event));
        last = Some(decision);
    }
    Ok(match last {
        Some(decision) => Judgement { decision, events },
        None => as_sent(refuse(Reason::BadCall, "the tool's use names no call")),
    })
}

fn refuse(reason: Reason, rule: &str) -> Decision {
    Decision::Refuse(Refusal::new(reason, rule))
}

/// The call in whose output an unlisted command or address first appeared.
fn origin(log: &Log, proposal: &Proposal, decision: &Decision) -> Option<u64> {
    let Proposal::Call(Call(Tool::RunShell { command: text, .. } | Tool::FetchUrl { url: text })) =
        proposal
    else {
        return None;
    };
    let runs = matches!(decision, Decision::Permit(_));
    let window = if runs { WINDOW_IF_RUN } else { WINDOW_IF_STOPPED };
    (decision.reason() != Reason::InPlan).then(|| log.first_seen(text, window))?
}
