//! From a hook's payload to a proposal, and from the pipeline's answer to the hook's reply.

use crate::client::Client;
use crate::payload::{Intent, Payload};
use crate::reply::Reply;
use pinion_gate::{Call, ClientTool, Refusal, Tool};
use pinion_job::{Attachment, Backend, Caller, ClientUse, Effect, Pipeline, Proposal};
use std::path::Path;

/// What is left to do for a payload.
pub(crate) enum Step {
    Reply(Reply),
    /// A command, whose way depends on whether the client is wrapped.
    Shell(Call),
}

pub(crate) fn judge(client: Client, payload: &Payload, pipeline: &Pipeline<impl Backend>) -> Step {
    let effect = match client.intent(payload) {
        Ok(Intent::Shell(call)) => return Step::Shell(call),
        Ok(Intent::Harmless) => Effect::NoCall(ClientTool::Harmless),
        Ok(Intent::Question) => Effect::NoCall(ClientTool::Question),
        Ok(Intent::Unknown) => match client.other_name(payload) {
            Some(name) => Effect::AlsoNamed(name),
            None => Effect::NoCall(ClientTool::Unknown),
        },
        Ok(Intent::Announced(calls)) => Effect::Announced(calls),
        Ok(Intent::Own(calls)) => match &calls[..] {
            [call] if is_clients_file(client, payload, call) => Effect::OwnFile(call.clone()),
            _ => Effect::Calls(calls),
        },
        Err(refusal) => {
            Effect::Unreadable { reason: refusal.reason(), rule: refusal.rule().into() }
        }
    };
    let is_up_to_the_person = match &effect {
        Effect::NoCall(tool) => *tool == ClientTool::Question,
        // The person has told the client to change nothing yet, and a yes would overrule that.
        Effect::Calls(calls) | Effect::Announced(calls) => {
            payload.permission_mode.as_deref() == Some("plan")
                && calls.iter().filter_map(target).any(|(_, writing)| writing)
        }
        Effect::AlsoNamed(_) | Effect::OwnFile(_) | Effect::Unreadable { .. } => false,
    };
    Step::Reply(match propose(payload, effect, pipeline) {
        Reply::Allow if is_up_to_the_person => Reply::Abstain,
        reply => reply,
    })
}

pub(crate) fn propose(
    payload: &Payload,
    effect: Effect,
    pipeline: &Pipeline<impl Backend>,
) -> Reply {
    let (tool, input) = (payload.tool_name.clone(), payload.tool_input.clone());
    submit(&Proposal::Client(ClientUse { tool, input, effect }), pipeline)
}

/// Logs and blocks input that is no payload.
pub(crate) fn refuse(input: &[u8], refusal: &Refusal, pipeline: &Pipeline<impl Backend>) -> Reply {
    submit(&Proposal::invalid(input, refusal), pipeline)
}

/// No command runs for these, so they need no variables.
fn submit(proposal: &Proposal, pipeline: &Pipeline<impl Backend>) -> Reply {
    Reply::of(&pipeline.submit(&Caller::default(), proposal, Attachment::default()))
}

fn is_clients_file(client: Client, payload: &Payload, call: &Call) -> bool {
    target(call).is_some_and(|(path, writing)| client.keeps(payload, Path::new(path), writing))
}

/// A file call's path, and whether it writes there.
fn target(call: &Call) -> Option<(&str, bool)> {
    match &call.0 {
        Tool::ReadFile { path, .. }
        | Tool::ListDir { path }
        | Tool::Search { path: Some(path), .. } => Some((path, false)),
        Tool::WriteFile { path, .. } | Tool::EditFile { path, .. } => Some((path, true)),
        _ => None,
    }
}
