//! What a call comes back with.

use crate::reason::ReasonCode;
use pinion_gate::Reason;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Blocked,
    #[default]
    Error,
    Timeout,
}

/// One line of `pinion calls`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Value>,
    pub status: Status,
    /// The call's number in the log; 0 if it could not be logged, and so did not run.
    pub call: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<ReasonCode>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    /// The file has bytes that are not UTF-8, which `text` shows as U+FFFD.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_utf8: Option<bool>,
    /// Entries as in `diff --json`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub would_change: Option<Vec<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub denied_hosts: Option<Vec<String>>,
    /// Why the proxy refused a request, or did not offer a release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Vec<String>>,
}

impl Answer {
    pub fn ok() -> Self {
        Self { status: Status::Ok, ..Self::default() }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::ok() }
    }

    /// A fixed sentence and a code, and nothing of the call.
    pub fn blocked(reason: Reason) -> Self {
        Self {
            status: Status::Blocked,
            ..Self::error(ReasonCode::Blocked(reason), reason.sentence())
        }
    }

    pub fn error(reason: ReasonCode, message: impl ToString) -> Self {
        Self::default().failed(Status::Error, reason, message)
    }

    /// The reason as it is spelled, or nothing.
    pub fn reason_word(&self) -> String {
        self.reason.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// Visits every text that a job could have shaped.
    pub fn for_each_text(&mut self, mut visit: impl FnMut(&mut String)) {
        let texts = [&mut self.text, &mut self.stdout, &mut self.stderr, &mut self.message];
        let lists = self.denied_hosts.iter_mut().chain(&mut self.notes).flatten();
        texts.into_iter().flatten().chain(lists).for_each(&mut visit);
        let changes = self.would_change.iter_mut().flatten().filter_map(Value::as_object_mut);
        for field in changes.flat_map(|change| change.values_mut()) {
            if let Value::String(text) = field {
                visit(text);
            }
        }
    }

    /// The same output, with a failure's status.
    pub fn failed(self, status: Status, reason: ReasonCode, message: impl ToString) -> Self {
        Self { status, reason: Some(reason), message: Some(message.to_string()), ..self }
    }
}
