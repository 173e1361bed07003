//! pi's tools.

use crate::payload::{Intent, Payload, glob_base, own, read};
use crate::targets::place;
use pinion_gate::{Call, Refusal, Tool};
use serde_json::{Number, Value};

pub fn intent(payload: &Payload) -> Result<Intent, Refusal> {
    let text = |key| payload.text(key).map(String::from);
    let file = || path(payload, payload.text("path")?);
    let folder = || path(payload, payload.optional("path")?.unwrap_or_default());
    Ok(match payload.tool_name.as_str() {
        "bash" => {
            let seconds = payload.tool_input.get("timeout").and_then(Value::as_f64);
            Intent::Shell(Call(Tool::RunShell {
                command: text("command")?,
                cwd: Some(payload.cwd.clone()),
                timeout_seconds: seconds
                    .filter(|&asked| asked > 0.0)
                    .map(|asked| Number::from(asked.ceil() as u64)),
                background: None,
            }))
        }
        "read" => own(read(file()?)),
        "write" => own(Tool::WriteFile { path: file()?, text: text("content")? }),
        "edit" => {
            let edits = payload.tool_input.get("edits").and_then(Value::as_array);
            let all = |key: &str| {
                let parts = edits.into_iter().flatten().filter_map(|edit| edit[key].as_str());
                parts.collect::<Vec<_>>().join("\n")
            };
            own(Tool::EditFile { path: file()?, old: all("oldText"), new: all("newText") })
        }
        "find" => own(Tool::ListDir { path: glob_base(&folder()?, &text("pattern")?)? }),
        "grep" => own(Tool::Search { pattern: text("pattern")?, path: Some(folder()?) }),
        "ls" => own(Tool::ListDir { path: folder()? }),
        // A script has no files or network of its own, and its calls come to the extension.
        "codemode" | "tool_search" => Intent::Harmless,
        _ => Intent::Unknown,
    })
}

/// pi drops a leading `@`, and reads typographic spaces as plain ones.
fn path(payload: &Payload, spelled: &str) -> Result<String, Refusal> {
    let is_space =
        |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    place(payload, &spelled.strip_prefix('@').unwrap_or(spelled).replace(is_space, " "))
}
