//! Chat Completions, as OpenAI and most local servers speak it.

use super::{Chat, End, Message, Reply, ToolCall, Words, sum, text_of};
use serde_json::{Value, json};

/// Servers that send one of these with a call want it back.
const REASONING: [&str; 2] = ["reasoning_content", "reasoning_details"];

/// It sets no token limit and no temperature, since models disagree on the keys for them.
pub fn request(model: &str, chat: &Chat) -> Value {
    let mut messages = vec![json!({ "role": "system", "content": chat.system })];
    for message in &chat.messages {
        match message {
            Message::User(text) => {
                match messages.last_mut().filter(|last| last["role"] == "user") {
                    // Some chat templates refuse two of one role in a row.
                    Some(last) => {
                        last["content"] = format!("{}\n\n{text}", text_of(&last["content"])).into()
                    }
                    None => messages.push(json!({ "role": "user", "content": text })),
                }
            }
            Message::Turn { words, calls } => {
                let mut turn = json!({ "role": "assistant", "content": words.text });
                if !(words.follows_an_edit && is_signed_by_anthropic(words)) {
                    words.reasoning.iter().for_each(|(key, value)| turn[key] = value.clone());
                }
                if !calls.is_empty() {
                    turn["tool_calls"] = calls.iter().map(|(call, _)| spell(call)).collect();
                }
                messages.push(turn);
                messages.extend(calls.iter().map(|(call, result)| {
                    json!({ "role": "tool", "tool_call_id": call.id, "content": result.text })
                }));
            }
        }
    }
    let tools = chat.tools.iter().map(|tool| {
        let function =
            json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema });
        json!({ "type": "function", "function": function })
    });
    let mut request = json!({ "model": model, "messages": messages });
    // Some servers refuse an empty list.
    if !chat.tools.is_empty() {
        request["tools"] = tools.collect();
    }
    request
}

/// Behind a router. Other providers' reasoning does not depend on earlier turns, and must stay.
fn is_signed_by_anthropic(words: &Words) -> bool {
    let details = words.reasoning.get("reasoning_details").and_then(Value::as_array);
    details.into_iter().flatten().any(|it| text_of(&it["format"]).starts_with("anthropic"))
}

fn spell(call: &ToolCall) -> Value {
    let function = json!({ "name": call.name, "arguments": call.arguments });
    let mut spelled = json!({ "id": call.id, "type": "function", "function": function });
    if let Some(extra) = &call.extra {
        spelled["extra_content"] = extra.clone();
    }
    spelled
}

pub fn reply(body: &Value) -> Option<Reply> {
    let choice = &body["choices"][0];
    let message = choice.get("message").filter(|message| message.is_object())?;
    let refusal = message["refusal"].as_str().filter(|text| !text.is_empty());
    let end = match choice["finish_reason"].as_str() {
        _ if refusal.is_some() => End::Refused,
        Some("stop" | "tool_calls" | "eos" | "eos_token") => End::Whole,
        Some("content_filter") => End::Refused,
        _ => End::Cut,
    };
    let text = match (refusal, &message["content"]) {
        (Some(refusal), _) => refusal.into(),
        (None, Value::Array(parts)) => parts.iter().map(|part| text_of(&part["text"])).collect(),
        (None, content) => text_of(content),
    };
    let calls = match &message["tool_calls"] {
        Value::Null => Vec::new(),
        calls => calls.as_array()?.iter().map(read_call).collect(),
    };
    let lost = calls.is_empty() && choice["finish_reason"] == "tool_calls";
    let end = if lost && refusal.is_none() { End::Cut } else { end };
    let sent = REASONING.into_iter().filter(|key| !message[key].is_null());
    let reasoning = sent.map(|key| (key.into(), message[key].clone())).collect();
    Some(Reply {
        words: Words { text, reasoning, ..Words::default() },
        calls,
        end,
        tokens: sum(&body["usage"], &["prompt_tokens", "completion_tokens"])
            .max(sum(&body["usage"], &["total_tokens"])),
    })
}

fn read_call(call: &Value) -> ToolCall {
    let arguments = match &call["function"]["arguments"] {
        Value::String(text) => text.clone(),
        // Some local servers send the object itself.
        other => other.to_string(),
    };
    let (id, name) = (text_of(&call["id"]), text_of(&call["function"]["name"]));
    ToolCall { id, name, arguments, extra: call.get("extra_content").cloned() }
}
