//! A hook's answer, before it is put in a client's words. Pure.

use pinion_gate::Reason;
use pinion_store::{Answer, Status};
use serde_json::{Map, Value};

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

    /// For when there is no verdict. `error` must hold nothing of the call.
    pub fn failure(error: &pinion_error::Error) -> Self {
        // A plan's error goes on to quote the plan.
        let headline = error.cause().lines().next().unwrap_or_default();
        let cause = pinion_gate::text::escape_line(headline);
        Self::Deny(format!(
            "Pinion could not judge this call, so it is blocked: {cause}. Only a person can put that right."
        ))
    }
}

/// Why a call did not run to its end, for the agent.
pub(crate) fn explain(answer: &Answer) -> String {
    let what = if answer.status == Status::Blocked { "Blocked by Pinion" } else { "Pinion" };
    format!("{what} ({}): {}", answer.reason_word(), answer.message.as_deref().unwrap_or_default())
}
