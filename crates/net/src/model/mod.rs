//! Model APIs: one conversation, spoken as Chat Completions, Responses or Messages.

mod anthropic;
mod client;
mod endpoint;
mod failure;
mod openai;
mod responses;

pub use client::{Client, Notice};
pub use endpoint::{Api, Endpoint};
pub use failure::ModelError;

use serde_json::{Map, Value};

/// All that a request holds.
#[derive(Clone, Debug, Default)]
pub struct Chat {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug)]
pub enum Message {
    User(String),
    /// A turn of the model. Each call is kept with its result, as every API refuses one alone.
    Turn {
        words: Words,
        calls: Vec<(ToolCall, ToolResult)>,
    },
}

/// What a model wrote beside its calls.
#[derive(Clone, Debug, Default)]
pub struct Words {
    pub text: String,
    /// Something before this turn has changed since. Anthropic then refuses the turn's thinking.
    pub follows_an_edit: bool,
    /// Messages and Responses: the whole turn as it came, which they want back in that order.
    parts: Vec<Value>,
    /// Chat Completions: the fields of reasoning as they came.
    reasoning: Map<String, Value>,
}

impl Words {
    /// The turn as it came, if its parts of the type `kind` are still exactly `calls`.
    fn parts_with(
        &self,
        calls: &[(ToolCall, ToolResult)],
        kind: &str,
        id_key: &str,
    ) -> Option<&[Value]> {
        let sent = self.parts.iter().filter(|part| part["type"] == kind);
        let kept = calls.iter().map(|(call, _)| Some(call.id.as_str()));
        sent.map(|part| part[id_key].as_str()).eq(kept).then_some(&self.parts)
    }
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    id: String,
    pub name: String,
    /// JSON, if the model got it right.
    pub arguments: String,
    /// A signature that some servers put on a call, and want back.
    extra: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub words: Words,
    /// Empty unless the turn is whole: a cut-off call can read as another, valid one.
    pub calls: Vec<ToolCall>,
    pub end: End,
    /// Read and written. Estimated from the sizes if the server does not say.
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum End {
    #[default]
    Whole,
    /// By a token limit, or for a reason that is not known to be harmless.
    Cut,
    Refused,
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn sum(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
}
