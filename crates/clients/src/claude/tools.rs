//! Claude Code's tools.

use crate::payload::{Intent, Payload, own, read};
use crate::profile::OWN_TMP;
use pinion_gate::{Call, Refusal, Tool};
use serde_json::{Number, Value};
use std::path::Path;

pub fn intent(payload: &Payload) -> Result<Intent, Refusal> {
    let shell = |background: Option<bool>| {
        let milliseconds = payload.tool_input.get("timeout").and_then(Value::as_u64);
        Ok(Intent::Shell(Call(Tool::RunShell {
            command: payload.text("command")?.into(),
            cwd: Some(payload.cwd.clone()),
            timeout_seconds: milliseconds
                .filter(|&asked| asked > 0)
                .map(|asked| Number::from(asked.div_ceil(1000))),
            background,
        })))
    };
    match payload.tool_name.as_str() {
        "Bash" => shell(payload.flag("run_in_background")),
        // Its other form opens a WebSocket.
        "Monitor" if !payload.tool_input.contains_key("ws") => shell(Some(true)),
        "Read" => Ok(own(read(payload.path("file_path")?))),
        "Write" => payload.write("file_path", "content"),
        "Edit" | "MultiEdit" => payload.edit("file_path", "old_string", "new_string"),
        "NotebookEdit" => payload.edit("notebook_path", "cell_id", "new_source"),
        "Glob" => payload.glob("path"),
        "Grep" => payload.search("path"),
        "LSP" => Ok(own(read(payload.path("filePath")?))),
        "WebFetch" => Ok(own(Tool::FetchUrl { url: payload.text("url")?.into() })),
        // A subagent's own calls come to the hook, unless it runs elsewhere.
        "Agent" | "Task" if payload.optional("isolation")?.is_none() => Ok(Intent::Harmless),
        // By a name or an address, it could reach a conversation outside the job.
        "SendMessage" if payload.optional("to")?.is_some_and(is_subagents_id) => {
            Ok(Intent::Harmless)
        }
        "SubagentHandback" => Ok(Intent::Harmless),
        "TodoWrite" | "TaskCreate" | "TaskGet" | "TaskUpdate" | "TaskList" | "TaskOutput"
        | "TaskStop" | "BashOutput" | "KillShell" | "ToolSearch" | "Skill" | "StructuredOutput"
        | "ReportFindings" | "ReadNotifications" | "ScheduleWakeup" | "CronList" | "ListAgents" => {
            Ok(Intent::Harmless)
        }
        "AskUserQuestion" | "EnterPlanMode" | "ExitPlanMode" | "ProposeGoal" => {
            Ok(Intent::Question)
        }
        _ => Ok(Intent::Unknown),
    }
}

fn is_subagents_id(to: &str) -> bool {
    to.strip_prefix('a')
        .is_some_and(|id| id.len() == 16 && id.bytes().all(|it| it.is_ascii_hexdigit()))
}

/// A transcript is `STATE/projects/PROJECT/SESSION.jsonl`.
pub fn keeps(transcript: &Path, path: &Path, writing: bool) -> Option<bool> {
    let project = transcript.parent()?;
    let state = project.parent()?.parent()?;
    let notes = path.starts_with(state.join("plans")) || path.starts_with(project.join("memory"));
    let in_tmp = ["/tmp", OWN_TMP].iter().find_map(|tmp| path.strip_prefix(tmp).ok()?.to_str());
    let outputs = path.starts_with(transcript.with_extension(""))
        || in_tmp.is_some_and(|below| below.starts_with("claude-"));
    Some(notes || (!writing && (outputs || path.starts_with(state.join("skills")))))
}
