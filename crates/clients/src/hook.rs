//! From a hook's payload to a proposal, and from the pipeline's answer to the hook's reply.

use crate::client::Client;
use crate::payload::{Intent, Payload};
use crate::reply::Reply;
use pinion_gate::{Area, Call, ClientTool, Refusal, Tool};
use pinion_job::{Attachment, Backend, Caller, ClientUse, Effect, Pipeline, Proposal};
use serde_json::{Map, Value};
use std::path::Path;

/// What is left to do for a payload.
pub(crate) enum Step {
    Reply(Reply),
    /// A command, whose way depends on whether the client is wrapped.
    Shell(Call),
}

/// What is known of the places outside the project that a tool use names. Without `wrap`, nothing.
#[derive(Default)]
pub(crate) struct Outside {
    /// For each call.
    pub areas: Vec<Option<Area>>,
    /// The tool's input, if the client must find a path under another name.
    pub input: Option<Map<String, Value>>,
    /// Commands can write there, so its name does not make a file the client's own.
    pub is_the_jobs: bool,
}

pub(crate) fn judge(
    client: Client,
    payload: &Payload,
    pipeline: &Pipeline<impl Backend>,
    locate: impl FnOnce(&[Call]) -> Outside,
) -> Step {
    let intent = client.intent(payload);
    let outside = match &intent {
        Ok(Intent::Own(calls) | Intent::Announced(calls)) => locate(calls),
        _ => Outside::default(),
    };
    let effect = match intent {
        Ok(Intent::Shell(call)) => return Step::Shell(call),
        Ok(Intent::Harmless) => Effect::NoCall(ClientTool::Harmless),
        Ok(Intent::Question) => Effect::NoCall(ClientTool::Question),
        Ok(Intent::Unknown) => match client.other_name(payload) {
            Some(name) => Effect::AlsoNamed(name),
            None => Effect::NoCall(ClientTool::Unknown),
        },
        Ok(Intent::Announced(calls)) => Effect::Announced(calls),
        Ok(Intent::Own(calls)) => match &calls[..] {
            [call] if !outside.is_the_jobs && is_clients_file(client, payload, call) => {
                Effect::OwnFile(call.clone())
            }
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
    Step::Reply(match propose_in(payload, effect, outside.areas, pipeline) {
        Reply::Allow if is_up_to_the_person => Reply::Abstain,
        Reply::Allow => outside.input.map_or(Reply::Allow, Reply::Rewrite),
        reply => reply,
    })
}

pub(crate) fn propose(
    payload: &Payload,
    effect: Effect,
    pipeline: &Pipeline<impl Backend>,
) -> Reply {
    propose_in(payload, effect, Vec::new(), pipeline)
}

fn propose_in(
    payload: &Payload,
    effect: Effect,
    areas: Vec<Option<Area>>,
    pipeline: &Pipeline<impl Backend>,
) -> Reply {
    let (tool, input) = (payload.tool_name.clone(), payload.tool_input.clone());
    submit(&Proposal::Client(ClientUse { tool, input, effect, areas }), pipeline)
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
pub(crate) fn target(call: &Call) -> Option<(&str, bool)> {
    match &call.0 {
        Tool::ReadFile { path, .. }
        | Tool::ListDir { path }
        | Tool::Search { path: Some(path), .. } => Some((path, false)),
        Tool::WriteFile { path, .. } | Tool::EditFile { path, .. } | Tool::DeleteFile { path } => {
            Some((path, true))
        }
        _ => None,
    }
}
