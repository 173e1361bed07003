//! The hook without `wrap`: it judges and logs, and the client acts on the project itself.

use crate::backend::ClientBackend;
use crate::client::Client;
use crate::hook::{self, Step};
use crate::payload::Payload;
use crate::reply::Reply;
use pinion_error::Error;
use pinion_gate::{Call, Refusal, Tool, shell};
use pinion_job::{Caller, Effect, JobState, Pipeline};
use pinion_store::Record;
use std::path::{Path, PathBuf};

/// `payload` is what [`Client::parse`] made of `input`.
pub fn judge_unwrapped(
    client: Client,
    input: &[u8],
    payload: &Result<Payload, Refusal>,
    record: Record,
) -> Result<Reply, Error> {
    let gate = record.gate()?;
    let caller = Caller::of_this_process(gate.plan());
    let state = JobState::open(record, gate, &caller)?;
    let backend = ClientBackend::new(state.gate());
    let pipeline = Pipeline::new(state, backend);
    Ok(match payload {
        Ok(payload) => match hook::judge(client, payload, &pipeline, |_| Default::default()) {
            Step::Reply(reply) => reply,
            Step::Shell(call) => judge_command(payload, call, &pipeline),
        },
        Err(refusal) => hook::refuse(input, refusal, &pipeline),
    })
}

/// What runs is the plan's own words, in the plan's own folder.
fn judge_command(payload: &Payload, call: Call, pipeline: &Pipeline<ClientBackend>) -> Reply {
    let reply = hook::propose(payload, Effect::Calls(vec![call.clone()]), pipeline);
    let (Reply::Allow, Some(permitted), Tool::RunShell { command, cwd, .. }) =
        (&reply, pipeline.backend().take_command(), &call.0)
    else {
        return reply;
    };
    let folder = pipeline.state().gate().root().join(permitted.cwd.as_path());
    let (folder, script): (PathBuf, _) = (folder.components().collect(), permitted.script);
    let script = match cwd.as_deref().map(Path::new) == Some(&folder) {
        true if script == *command => return Reply::Allow,
        true => script,
        false => format!("(cd {} || exit\n{script}\n)", shell::quote(&folder.to_string_lossy())),
    };
    let mut input = payload.tool_input.clone();
    input.insert("command".into(), script.into());
    Reply::Rewrite(input)
}
