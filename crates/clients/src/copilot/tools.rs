//! Copilot CLI's tools. A `PreToolUse` hook gets Claude Code's names for some, with Copilot's input.

use crate::payload::{Intent, Payload, bad, glob_base, own, read};
use crate::targets::{file, folder, patch, place};
use pinion_gate::{Call, Refusal, Tool};
use serde_json::Value;

const MAX_FOLDERS: usize = 1000;

pub fn intent(payload: &Payload) -> Result<Intent, Refusal> {
    let text = |key| payload.text(key).map(String::from);
    let or_empty = |key| payload.optional(key).map(|text| text.unwrap_or_default().to_owned());
    Ok(match payload.tool_name.as_str() {
        "Bash" => Intent::Shell(Call(Tool::RunShell {
            command: text("command")?,
            cwd: Some(payload.cwd.clone()),
            timeout_seconds: None,
            background: (payload.optional("mode")? == Some("async")).then_some(true),
        })),
        "Read" => own(read(file(payload, "path")?)),
        "Write" => {
            own(Tool::WriteFile { path: file(payload, "path")?, text: or_empty("file_text")? })
        }
        // Its `edit` and `apply_patch` share this name.
        "Edit" => match ["path", "input"].map(|key| payload.tool_input.contains_key(key)) {
            [true, false] => own(Tool::EditFile {
                path: file(payload, "path")?,
                old: or_empty("old_str")?,
                new: or_empty("new_str")?,
            }),
            [false, true] => patch(payload, "input")?,
            _ => return Err(bad("the call is neither an edit nor a patch")),
        },
        "Glob" => in_each_folder(payload, |folder| {
            Ok(Tool::ListDir { path: glob_base(&folder, &text("pattern")?)? })
        })?,
        "Grep" => in_each_folder(payload, |folder| {
            Ok(Tool::Search { pattern: text("pattern")?, path: Some(folder) })
        })?,
        "WebFetch" | "web_fetch" => own(Tool::FetchUrl { url: text("url")? }),
        // A subagent's own calls come to the hook. Its SQL cannot open a file.
        "Agent"
        | "list_agents"
        | "read_agent"
        | "write_agent"
        | "list_bash"
        | "read_bash"
        | "stop_bash"
        | "skill"
        | "sql"
        | "session_store_sql"
        | "TodoWrite"
        | "report_intent"
        | "task_complete"
        | "fetch_copilot_cli_documentation" => Intent::Harmless,
        "AskUserQuestion" | "ask_user" | "exit_plan_mode" => Intent::Question,
        _ => Intent::Unknown,
    })
}

fn in_each_folder(
    payload: &Payload,
    tool: impl Fn(String) -> Result<Tool, Refusal>,
) -> Result<Intent, Refusal> {
    let mut folders = match payload.tool_input.get("paths") {
        Some(Value::Array(all)) if all.len() > MAX_FOLDERS => return Err(bad("too many `paths`")),
        Some(Value::Array(all)) => all
            .iter()
            .map(|it| place(payload, it.as_str().ok_or_else(|| bad("`paths` holds no string"))?))
            .collect::<Result<_, _>>()?,
        _ => vec![folder(payload, "paths")?],
    };
    // The name in earlier versions.
    if folders.is_empty() || payload.tool_input.contains_key("path") {
        folders.push(folder(payload, "path")?);
    }
    folders.into_iter().map(|it| tool(it).map(Call)).collect::<Result<_, _>>().map(Intent::Own)
}
