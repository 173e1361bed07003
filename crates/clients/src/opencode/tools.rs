//! OpenCode's tools.

use crate::payload::{Intent, Payload, glob_base, own, read};
use crate::targets::{file, folder, patch};
use pinion_gate::{Call, Refusal, Tool};

pub fn intent(payload: &Payload) -> Result<Intent, Refusal> {
    let text = |key| payload.text(key).map(String::from);
    Ok(match payload.tool_name.as_str() {
        "bash" => {
            Intent::Shell(Call::shell_in(payload.text("command")?, Some(payload.cwd.clone())))
        }
        "read" => own(read(file(payload, "filePath")?)),
        "write" => {
            own(Tool::WriteFile { path: file(payload, "filePath")?, text: text("content")? })
        }
        "edit" => own(Tool::EditFile {
            path: file(payload, "filePath")?,
            old: text("oldString")?,
            new: text("newString")?,
        }),
        "apply_patch" => patch(payload, "patchText")?,
        "glob" => {
            own(Tool::ListDir { path: glob_base(&folder(payload, "path")?, &text("pattern")?)? })
        }
        "grep" => {
            own(Tool::Search { pattern: text("pattern")?, path: Some(folder(payload, "path")?) })
        }
        "webfetch" => own(Tool::FetchUrl { url: text("url")? }),
        // A subagent's own calls come to the plugin. `invalid` only reports a malformed call.
        "invalid" | "skill" | "task" | "todowrite" => Intent::Harmless,
        "plan_exit" | "question" => Intent::Question,
        _ => Intent::Unknown,
    })
}
