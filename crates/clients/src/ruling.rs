//! The part of a hook's verdict that is the same with a cell and without.

use crate::{Client, Intent, Payload, Reply};
use pinion_gate::{Call, Gate, Reason, Refusal, Tool};
use pinion_job::log::{Log, MAX_TEXT};
use pinion_job::{Answer, ClientUse, log_verdict};
use serde_json::json;
use std::path::Path;

/// Whoever knows the files and runs the commands.
pub(crate) trait Ground {
    fn shell(&self, payload: &Payload, call: Call) -> Reply;
    fn own(&self, tool_use: &ClientUse<'_>) -> Answer;
}

pub(crate) fn rule(
    client: Client,
    payload: &Payload,
    gate: &Gate,
    log: &Log,
    ground: &impl Ground,
) -> Reply {
    let tool = payload.tool_name.as_str();
    let as_sent = |verdict: Result<&str, &Refusal>| {
        Reply::of(&log_verdict(log, json!({ "tool": tool, "args": payload.tool_input }), verdict))
    };
    let (calls, repeats) = match client.intent(payload) {
        Err(refusal) => return as_sent(Err(&refusal)),
        Ok(Intent::Harmless) => return as_sent(Ok("a tool without side effects")),
        Ok(Intent::Question) => {
            return match as_sent(Ok("a question to the person")) {
                Reply::Allow => Reply::Abstain,
                reply => reply,
            };
        }
        Ok(Intent::Unknown) if gate.plan().client.names(tool) => {
            return as_sent(Ok("client.tools"));
        }
        Ok(Intent::Unknown) => {
            return as_sent(Err(&Refusal::new(Reason::UnknownTool, "client.tools")));
        }
        Ok(Intent::Shell(call)) => return ground.shell(payload, call),
        Ok(Intent::Own(calls)) => (calls, false),
        Ok(Intent::Announced(calls)) => (calls, true),
    };
    if let [call] = &calls[..]
        && let Some((path, writing)) = target(call)
        && gate.decide(call).reason() == Reason::OutsideProject
        && client.keeps(payload, Path::new(path), writing)
    {
        return as_sent(Ok("the client's own files"));
    }
    match Reply::of(&ground.own(&ClientUse { tool, calls: &calls, repeats })) {
        // The person has told the client to change nothing yet, and a yes would overrule that.
        Reply::Allow
            if payload.permission_mode.as_deref() == Some("plan")
                && calls.iter().filter_map(target).any(|(_, writing)| writing) =>
        {
            Reply::Abstain
        }
        reply => reply,
    }
}

fn target(call: &Call) -> Option<(&str, bool)> {
    match &call.0 {
        Tool::ReadFile { path, .. }
        | Tool::ListDir { path }
        | Tool::Search { path: Some(path), .. } => Some((path, false)),
        Tool::WriteFile { path, .. } | Tool::EditFile { path, .. } => Some((path, true)),
        _ => None,
    }
}

/// Logs and blocks input that is no payload.
pub(crate) fn refuse(log: &Log, input: &[u8], refusal: &Refusal) -> Reply {
    let text = String::from_utf8_lossy(&input[..input.len().min(MAX_TEXT)]);
    Reply::of(&log_verdict(log, json!({ "text": text }), Err(refusal)))
}
