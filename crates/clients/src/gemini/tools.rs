//! Gemini CLI's tools.

use crate::payload::{Intent, Payload, bad, glob_base, own, read};
use pinion_gate::{Call, Refusal, Tool};
use std::path::Path;

const MAX_TARGETS: usize = 1000;

pub fn intent(payload: &Payload) -> Result<Intent, Refusal> {
    match payload.tool_name.as_str() {
        "run_shell_command" => Ok(Intent::Shell(Call(Tool::RunShell {
            command: payload.text("command")?.into(),
            cwd: Some(payload.folder("dir_path")?),
            timeout_seconds: None,
            background: payload.flag("is_background"),
        }))),
        "read_file" => Ok(own(read(payload.path("file_path")?))),
        "read_many_files" => {
            let patterns = payload.tool_input.get("include").and_then(|list| list.as_array());
            several(patterns.into_iter().flatten().map(|pattern| {
                let pattern = pattern.as_str().ok_or_else(|| bad("`include` holds no string"))?;
                Ok(match pattern.contains(['*', '?', '[', '{', '(']) {
                    true => Tool::ListDir { path: glob_base(&payload.cwd, pattern)? },
                    false => read(payload.place(pattern)),
                })
            }))
        }
        "write_file" => payload.write("file_path", "content"),
        "replace" => payload.edit("file_path", "old_string", "new_string"),
        "glob" => payload.glob("dir_path"),
        "grep_search" | "search_file_content" => payload.search("dir_path"),
        "list_directory" => Ok(own(Tool::ListDir { path: payload.folder("dir_path")? })),
        "web_fetch" => {
            let texts = [payload.optional("prompt")?, payload.optional("url")?];
            let found = texts.into_iter().flatten().flat_map(urls);
            several(found.map(|url| Ok(Tool::FetchUrl { url: url.into() })))
        }
        "write_todos"
        | "update_topic"
        | "complete_task"
        | "invoke_agent"
        | "activate_skill"
        | "get_internal_docs"
        | "list_background_processes"
        | "read_background_output" => Ok(Intent::Harmless),
        "tracker_create_task"
        | "tracker_update_task"
        | "tracker_get_task"
        | "tracker_list_tasks"
        | "tracker_add_dependency"
        | "tracker_visualize" => Ok(Intent::Harmless),
        "ask_user" | "enter_plan_mode" | "exit_plan_mode" => Ok(Intent::Question),
        _ => Ok(Intent::Unknown),
    }
}

fn several(tools: impl Iterator<Item = Result<Tool, Refusal>>) -> Result<Intent, Refusal> {
    let calls: Vec<_> =
        tools.take(MAX_TARGETS + 1).map(|tool| tool.map(Call)).collect::<Result<_, _>>()?;
    match calls.len() {
        1..=MAX_TARGETS => Ok(Intent::Own(calls)),
        _ => Err(bad(format!("the call names no target, or over {MAX_TARGETS}"))),
    }
}

/// Every address in prose: each word that has `://`, without the punctuation around it.
fn urls(prose: &str) -> impl Iterator<Item = &str> {
    prose.split_whitespace().filter(|word| word.contains("://")).map(|word| {
        word.trim_start_matches(['(', '<', '[', '"', '\'', '`'])
            .trim_end_matches([')', '>', ']', '"', '\'', '`', '.', ',', ';', '!', '?'])
    })
}

/// A transcript is `STATE/tmp/PROJECT/chats/SESSION.jsonl`.
pub fn keeps(transcript: &Path, path: &Path, writing: bool) -> Option<bool> {
    let project = transcript.parent().filter(|chats| chats.ends_with("chats"))?.parent()?;
    let state = project.parent()?.parent()?;
    let skills = [state.join("skills"), state.with_file_name(".agents/skills")];
    let Ok(below) = path.strip_prefix(project) else {
        return Some(!writing && skills.iter().any(|folder| path.starts_with(folder)));
    };
    Some(!writing || below.iter().any(|part| part == "plans" || part == "memory"))
}
