//! OpenAI's Responses, with nothing stored on the server.

use super::{Chat, End, Message, Reply, ToolCall, Words, sum, text_of};
use serde_json::{Value, json};

pub fn request(model: &str, chat: &Chat) -> Value {
    let mut input = Vec::new();
    for message in &chat.messages {
        match message {
            Message::User(text) => input.push(json!({ "role": "user", "content": text })),
            Message::Turn { words, calls } => {
                if let Some(items) = words.parts_with(calls, "function_call", "call_id") {
                    input.extend_from_slice(items);
                } else {
                    // An item that has the server's id is refused without the reasoning before it.
                    let said = json!({ "role": "assistant", "content": words.text });
                    input.extend((!words.text.is_empty()).then_some(said));
                    input.extend(calls.iter().map(|(call, _)| {
                        json!({
                            "type": "function_call", "call_id": call.id,
                            "name": call.name, "arguments": call.arguments,
                        })
                    }));
                }
                input.extend(calls.iter().map(|(call, result)| {
                    json!({ "type": "function_call_output", "call_id": call.id, "output": result.text })
                }));
            }
        }
    }
    // Strict schemas cannot have optional arguments.
    let tools = chat.tools.iter().map(|tool| {
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.schema, "strict": false,
        })
    });
    json!({
        "model": model, "instructions": chat.system, "tools": tools.collect::<Value>(),
        "input": input, "store": false, "include": ["reasoning.encrypted_content"],
    })
}

pub fn reply(body: &Value) -> Option<Reply> {
    let items = body["output"].as_array()?;
    let (mut text, mut calls, mut refused) = (String::new(), Vec::new(), false);
    for item in items {
        match item["type"].as_str()? {
            "message" => {
                for part in item["content"].as_array()? {
                    refused |= part["type"] == "refusal";
                    text += &text_of(part.get("text").unwrap_or(&part["refusal"]));
                }
            }
            "function_call" => calls.push(ToolCall {
                id: text_of(&item["call_id"]),
                name: text_of(&item["name"]),
                arguments: text_of(&item["arguments"]),
                extra: None,
            }),
            _ => {}
        }
    }
    let is_whole = |item: &Value| item["status"].as_str().is_none_or(|it| it == "completed");
    let end = if refused || body["incomplete_details"]["reason"] == "content_filter" {
        End::Refused
    } else if body["status"] == "completed" && items.iter().all(is_whole) {
        End::Whole
    } else {
        End::Cut
    };
    let words = Words { text, parts: items.clone(), ..Words::default() };
    Some(Reply {
        words,
        calls,
        end,
        tokens: sum(&body["usage"], &["input_tokens", "output_tokens"]),
    })
}
