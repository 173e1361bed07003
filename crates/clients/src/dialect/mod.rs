//! Each client's names for its tools, and the words in which it takes a verdict. Pure.

mod claude;
mod codex;
mod gemini;

use crate::{Intent, Payload};
use pinion_gate::{Reason, Refusal};
use pinion_job::{Answer, Status};
use serde_json::{Map, Value, json};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
}

/// A hook's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Allow,
    /// The client does as it would without a hook.
    Abstain,
    /// Allowed, with this input in place of the proposed one.
    Rewrite(Map<String, Value>),
    /// The text reaches the model.
    Deny(String),
}

impl Reply {
    pub fn blocked(reason: Reason) -> Self {
        Self::of(&Answer::blocked(reason))
    }

    pub(crate) fn of(answer: &Answer) -> Self {
        match answer.status {
            Status::Ok => Self::Allow,
            _ => Self::Deny(explain(answer)),
        }
    }

    /// For when there is no verdict. `cause` must hold nothing of the call.
    pub fn failure(cause: &str) -> Self {
        let cause = pinion_gate::text::escape_line(cause.lines().next().unwrap_or_default());
        Self::Deny(format!(
            "Pinion could not judge this call, so it is blocked: {cause}. Only a person can put that right."
        ))
    }
}

/// Why a call did not run to its end, for the agent.
pub(crate) fn explain(answer: &Answer) -> String {
    let what = if answer.status == Status::Blocked { "Blocked by Pinion" } else { "Pinion" };
    let (reason, message) = (answer.reason.as_deref(), answer.message.as_deref());
    format!("{what} ({}): {}", reason.unwrap_or_default(), message.unwrap_or_default())
}

impl Client {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    /// Also the name of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|client| client.name() == name)
    }

    /// The arguments that pick up this conversation, or else the project's last.
    pub fn resume_words(self, session: Option<&str>) -> String {
        match (self, session) {
            (Self::Claude, None) => "--continue".into(),
            (Self::Codex, _) => format!("resume {}", session.unwrap_or("--last")),
            _ => format!("--resume {}", session.unwrap_or("latest")),
        }
    }

    pub(crate) fn event(self) -> &'static str {
        if self == Self::Gemini { "BeforeTool" } else { "PreToolUse" }
    }

    pub fn intent(self, payload: &Payload) -> Result<Intent, Refusal> {
        match self {
            Self::Claude => claude::intent(payload),
            Self::Codex => codex::intent(payload),
            Self::Gemini => gemini::intent(payload),
        }
    }

    /// Whether a path outside the project is one of the client's own notes or saved outputs.
    pub(crate) fn keeps(self, payload: &Payload, path: &Path, writing: bool) -> bool {
        let transcript = Path::new(payload.transcript_path.as_deref().unwrap_or_default());
        let plain = path.components().all(|part| part != std::path::Component::ParentDir);
        let kept = match self {
            Self::Claude => claude::keeps(transcript, path, writing),
            Self::Codex => None,
            Self::Gemini => gemini::keeps(transcript, path, writing),
        };
        plain && transcript.is_absolute() && kept == Some(true)
    }

    /// What the hook prints, which may be nothing.
    pub fn render(self, reply: &Reply) -> String {
        let decide = |decision: &str| json!({ "hookEventName": self.event(), "permissionDecision": decision });
        let specific = match (self, reply) {
            (_, Reply::Abstain) | (Self::Codex | Self::Gemini, Reply::Allow) => {
                return String::new();
            }
            (Self::Gemini, Reply::Deny(why)) => {
                return format!("{}\n", json!({ "decision": "deny", "reason": why }));
            }
            (Self::Gemini, Reply::Rewrite(input)) => {
                json!({ "hookEventName": self.event(), "tool_input": input })
            }
            (Self::Claude, Reply::Allow) => decide("allow"),
            (_, Reply::Deny(why)) => {
                let mut fields = decide("deny");
                fields["permissionDecisionReason"] = json!(why);
                fields
            }
            (_, Reply::Rewrite(input)) => {
                let mut fields = decide("allow");
                fields["updatedInput"] = json!(input);
                fields
            }
        };
        format!("{}\n", json!({ "hookSpecificOutput": specific }))
    }
}
