//! What a wrapped agent was first asked, which stands in for a task. It is only ever shown.

use pinion_fs::{Tree, Unreadable};
use pinion_job::JobState;
use serde_json::Value;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// A client may write its conversation late, and its first requests may be side questions.
const TRIES: u8 = 8;
const TRANSCRIPT_BYTES: u64 = 2 << 20;
/// How clients open what they add to a conversation in the person's name, besides tags.
const ADDED: [&str; 2] = ["# AGENTS.md instructions", "This is the Gemini CLI."];

pub struct FirstPrompt {
    state: Arc<JobState>,
    /// The client's folder as its cell spells it, and where that really is.
    folder: (PathBuf, PathBuf),
    tries_left: AtomicU8,
}

impl FirstPrompt {
    pub fn new(state: &Arc<JobState>, in_cell: &Path, stored: &Path) -> Self {
        let tries_left = if state.record().prompt().is_some() { 0 } else { TRIES }.into();
        Self { state: Arc::clone(state), folder: (in_cell.into(), stored.into()), tries_left }
    }

    /// A client that is logged in talks to its maker through a tunnel, and only this has the prompt.
    pub fn look_in_transcript(&self, path: &str) {
        self.try_with(|| {
            let below = Path::new(path).strip_prefix(&self.folder.0).ok()?;
            let file = Tree::open(&self.folder.1, Unreadable::Leave).ok()?.file(below).ok()??;
            let mut lines =
                BufReader::new(file.take(TRANSCRIPT_BYTES)).split(b'\n').map_while(Result::ok);
            lines.find_map(|line| first_prompt(&serde_json::from_slice(&line).ok()?))
        });
    }

    /// A request without tools is a side question, such as for a title.
    pub fn look_in_request(&self, body: &[u8]) {
        self.try_with(|| {
            let request: Value = serde_json::from_slice(body).ok()?;
            request["tools"].get(0).and_then(|_| first_prompt(&request))
        });
    }

    fn try_with(&self, find: impl FnOnce() -> Option<String>) {
        if self.tries_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
            && let Some(prompt) = find()
        {
            self.tries_left.store(0, Relaxed);
            // The job works as well without it.
            let _ = self.state.record().note_prompt(&self.state.masker().mask_str(&prompt));
        }
    }
}

/// The first words of the person's, in any of the shapes that conversations are kept in.
fn first_prompt(value: &Value) -> Option<String> {
    let is_persons = value["role"] == "user" || value["type"] == "user";
    match (value, value.get("content").or(value.get("parts")).filter(|_| is_persons)) {
        _ if value["isMeta"] == true => None,
        (_, Some(Value::String(text))) => typed(text),
        (_, Some(Value::Array(parts))) => {
            parts.iter().find_map(|part| typed(part["text"].as_str()?))
        }
        (Value::Object(fields), _) => fields.values().find_map(first_prompt),
        (Value::Array(items), _) => items.iter().find_map(first_prompt),
        _ => None,
    }
}

/// `text` without the tagged blocks that a client puts first.
fn typed(mut text: &str) -> Option<String> {
    let after_block = |text| {
        let (tag, rest) = str::trim_start(text).strip_prefix('<')?.split_once('>')?;
        Some(rest.split_once(&format!("</{}>", tag.split(' ').next()?))?.1)
    };
    while let Some(rest) = after_block(text) {
        text = rest;
    }
    let text = text.trim();
    (!text.is_empty() && !ADDED.iter().any(|start| text.starts_with(start))).then(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::first_prompt;
    use serde_json::json;

    #[test]
    fn what_a_client_adds_is_passed_over() {
        let (added, typed) = ("<context a='1'>\nthe date\n</context>\n", "Fix <b> tags");
        let user = |text: &str| json!({ "role": "user", "content": [{ "text": text }] });
        for conversation in [
            json!({ "type": "user", "message": { "role": "user", "content": typed } }),
            json!([{ "role": "system", "content": "no" }, user(added), user(typed), user("later")]),
            json!([user("# AGENTS.md instructions for /p"), user(&format!("{added}{typed}"))]),
            json!({ "contents": [{ "role": "user", "parts": [{ "text": added }, { "text": typed }] }] }),
        ] {
            assert_eq!(first_prompt(&conversation).as_deref(), Some(typed), "{conversation}");
        }
        assert_eq!(first_prompt(&json!({ "isMeta": true, "message": user("no") })), None);
    }
}
