//! Codex's tools.

use super::patch::{self, Operation};
use crate::payload::{Intent, Payload, own, read};
use pinion_gate::{Call, Refusal, Tool};

const NAMESPACES: [&str; 3] = ["collaboration", "multi_agent_v1", "clock"];
/// A subagent's own calls come to the hook.
const HARMLESS: [&str; 19] = [
    "update_plan",
    "tool_search",
    "spawn_agent",
    "send_input",
    "send_message",
    "send_message_to_user_async",
    "wait",
    "wait_agent",
    "resume_agent",
    "close_agent",
    "list_agents",
    "list_agent_models",
    "followup_task",
    "interrupt_agent",
    "get_goal",
    "create_goal",
    "update_goal",
    "sleep",
    "curr_time",
];

pub fn intent(payload: &Payload) -> Result<Intent, Refusal> {
    if payload.tool_input.get("environment_id").is_some_and(|id| !id.is_null()) {
        return Ok(Intent::Unknown);
    }
    // A hook gets a tool's namespace and name run together.
    let name = payload.tool_name.as_str();
    let bare = NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace));
    if HARMLESS.contains(&bare.unwrap_or(name)) {
        return Ok(Intent::Harmless);
    }
    match name {
        "Bash" => {
            let command = payload.text("command")?;
            match patch::in_heredoc(command) {
                // Codex starts no shell for this, and asks again as `apply_patch`.
                Some(patch) => calls(payload, patch).map(Intent::Announced),
                None => Ok(Intent::Shell(Call::shell_in(command, Some(payload.cwd.clone())))),
            }
        }
        "apply_patch" => calls(payload, payload.text("command")?).map(Intent::Own),
        "view_image" => Ok(own(read(payload.place(payload.text("path")?)))),
        "request_user_input" | "request_user_input_async" => Ok(Intent::Question),
        _ => Ok(Intent::Unknown),
    }
}

pub fn calls(payload: &Payload, patch: &str) -> Result<Vec<Call>, Refusal> {
    let call = |touch: patch::Touch<'_>| {
        let path = payload.place(touch.path);
        Call(match touch.operation {
            Operation::Add => Tool::WriteFile { path, text: touch.body },
            Operation::Update => Tool::EditFile { path, old: String::new(), new: touch.body },
            Operation::Delete => Tool::DeleteFile { path },
        })
    };
    Ok(patch::touches(patch)?.into_iter().map(call).collect())
}
