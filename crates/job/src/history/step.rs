//! One call of a log, with its result.

use pinion_gate::text::{escape_line, plural};
use serde_json::Value;

/// Where a result holds what a tool or a command gave back.
pub const OUTPUTS: [&str; 3] = ["stdout", "stderr", "text"];
/// Above this many bytes, padding could hide a part of a command from a quick look.
const LONG: usize = 400;

pub struct Step {
    pub number: u64,
    pub call: Value,
    /// Null until the call has ended.
    pub result: Value,
    pub(super) progress: Progress,
    pub(super) is_orphan: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    Blocked,
    /// Nothing kept it from running. It may still have failed.
    Permitted,
}

impl Step {
    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// Whether its command may be running now, in the foreground or the background.
    pub fn may_be_running(&self) -> bool {
        let goes_on = self.result.is_null() || self.result["running"] == true;
        self.progress == Progress::Permitted
            && goes_on
            && !self.is_orphan
            && self.command().is_some()
    }

    /// The verdict that held in the end, in one word.
    pub fn verdict(&self) -> &'static str {
        match (self.progress, self.call["verdict"].as_str()) {
            (Progress::Blocked, _) => "block",
            (Progress::Waiting, _) => "ask",
            (_, Some("ask")) => "approved",
            (_, Some("allow")) => "allow",
            (_, Some("dry-run")) => "dry-run",
            (_, Some("contain")) => "contain",
            _ => "unknown",
        }
    }

    /// The call's event, with the verdict, reason and rule that held in the end.
    pub fn settled(&self) -> Value {
        let mut call = self.call.clone();
        if self.progress() == Progress::Blocked && call["verdict"] != "block" {
            call["verdict"] = "block".into();
            if self.result["status"] == "blocked" {
                call["reason"] = self.result["reason"].clone();
                call["rule"] = self.result["rule"].clone();
            } else {
                call["rule"] = "the job stopped before it was approved".into();
            }
        }
        call
    }

    /// The line of a `run_shell` call, as the log has it.
    pub fn command(&self) -> Option<&str> {
        self.call["args"]["command"].as_str().filter(|_| self.call["tool"] == "run_shell")
    }

    /// Whether a quick look could misread the command. Once escaped, a typed `\n` and a real line
    /// break look alike.
    pub fn is_easily_misread(&self) -> bool {
        self.command().is_some_and(|line| line.len() > LONG || line.contains('\n'))
    }

    /// The command's, as `9 bytes, 2 line breaks`.
    pub fn size(&self) -> String {
        let line = self.command().unwrap_or_default();
        let breaks = plural(line.matches('\n').count(), "line break");
        format!("{}, {breaks}", plural(line.len(), "byte"))
    }

    pub(super) fn shortened(mut self, kept_bytes: usize) -> Self {
        shorten(&mut self.result, OUTPUTS, kept_bytes);
        if self.progress == Progress::Permitted
            && let Some(args) = self.call.get_mut("args")
        {
            shorten(args, ["text", "old", "new"], kept_bytes);
        }
        self
    }
}

/// The tool of a logged call and what it was aimed at, escaped.
pub fn subject(call: &Value) -> String {
    // A person's own step reads as it was typed, if that hides no argument.
    let count = call["args"].as_object().map(|args| args.len());
    match (call["tool"].as_str(), count, call["args"]["call"].as_u64()) {
        (Some("sync"), Some(0), _) => "sync".into(),
        (Some("rewind"), Some(1), Some(number)) => format!("rewind {number}"),
        _ => subject_as_logged(call),
    }
}

/// Like [`subject`], with the arguments of a person's step as JSON.
pub(crate) fn subject_as_logged(call: &Value) -> String {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => escape_line(text),
        other => escape_line(&other.to_string()),
    };
    if call["tool"].is_null() {
        return text(&call["text"]);
    }
    let args = &call["args"];
    let aims = ["command", "url", "pattern", "path", "process"].map(|key| &args[key]);
    let aim = aims.into_iter().find(|value| !value.is_null()).unwrap_or(args);
    let folder = args["cwd"].as_str().filter(|cwd| !cwd.is_empty());
    let folder = folder.map(|cwd| format!("  (in {})", escape_line(cwd))).unwrap_or_default();
    format!("{} {}{folder}", text(&call["tool"]), text(aim))
}

/// Keeps the head and the tail of each text.
fn shorten(fields: &mut Value, keys: [&str; 3], kept_bytes: usize) {
    for key in keys {
        if let Some(Value::String(text)) = fields.get_mut(key)
            && text.len() > kept_bytes
        {
            let head = text.floor_char_boundary(kept_bytes / 2);
            let tail = text.ceil_char_boundary(text.len() - kept_bytes / 2);
            *text =
                format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..]);
        }
    }
}
