//! Anthropic's Messages.

use super::{Chat, End, Message, Reply, ToolCall, ToolResult, Words, sum, text_of};
use serde_json::{Value, json};

pub const VERSION: &str = "2023-06-01";

/// The API wants a limit. A reply this long still arrives within one request's time.
const MAX_TOKENS: u32 = 16_384;

pub fn request(model: &str, chat: &Chat) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, block| match turns.last_mut() {
        Some((last, blocks)) if *last == role => blocks.push(block),
        _ => turns.push((role, vec![block])),
    };
    for message in &chat.messages {
        match message {
            Message::User(text) => add("user", json!({ "type": "text", "text": text })),
            Message::Turn { words, calls } => {
                blocks(words, calls).into_iter().for_each(|block| add("assistant", block));
                for (call, result) in calls {
                    let block = json!({
                        "type": "tool_result", "tool_use_id": call.id,
                        "content": result.text, "is_error": result.is_error,
                    });
                    add("user", block);
                }
            }
        }
    }
    // Every request repeats the last, so the server is asked to keep it.
    if let Some(last) = turns.last_mut().and_then(|(_, blocks)| blocks.last_mut()) {
        last["cache_control"] = json!({ "type": "ephemeral" });
    }
    let messages = turns.iter().map(|(role, blocks)| json!({ "role": role, "content": blocks }));
    let tools = chat.tools.iter().map(|tool| {
        json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema })
    });
    json!({
        "model": model, "max_tokens": MAX_TOKENS, "system": chat.system,
        "tools": tools.collect::<Value>(), "messages": messages.collect::<Value>(),
    })
}

/// Thinking is signed together with its place in the turn, and with all that came before.
fn blocks(words: &Words, calls: &[(ToolCall, ToolResult)]) -> Vec<Value> {
    let mut blocks = match words.parts_with(calls, "tool_use", "id") {
        Some(blocks) if !words.follows_an_edit => blocks.to_vec(),
        _ => {
            let calls = calls.iter().map(|(call, _)| {
                let input: Value = serde_json::from_str(&call.arguments).unwrap_or(json!({}));
                json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": input })
            });
            [json!({ "type": "text", "text": words.text })].into_iter().chain(calls).collect()
        }
    };
    // A blank text block is refused.
    blocks.retain(|block| block["text"].as_str().is_none_or(|text| !text.trim().is_empty()));
    blocks
}

pub fn reply(body: &Value) -> Option<Reply> {
    let blocks = body["content"].as_array()?;
    let (mut words, mut calls) = (Words { parts: blocks.clone(), ..Words::default() }, Vec::new());
    for block in blocks {
        match block["type"].as_str()? {
            "text" => words.text += &text_of(&block["text"]),
            "tool_use" => calls.push(ToolCall {
                id: text_of(&block["id"]),
                name: text_of(&block["name"]),
                arguments: block["input"].to_string(),
                extra: None,
            }),
            _ => {}
        }
    }
    let end = match body["stop_reason"].as_str() {
        Some("tool_use") if calls.is_empty() => End::Cut,
        Some("end_turn" | "tool_use") => End::Whole,
        Some("refusal") => End::Refused,
        _ => End::Cut,
    };
    let counts =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
    Some(Reply { words, calls, end, tokens: sum(&body["usage"], &counts) })
}
