//! A model on loopback that makes scripted tool calls, in four APIs' streaming formats.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// What the model says after its last step.
const LAST_WORDS: &str = "ALL-STEPS-DONE";

/// One tool call. A string as input is Codex's free-form kind.
#[derive(Clone, Debug)]
pub struct Step {
    pub tool: String,
    pub input: Value,
}

impl Step {
    /// `"$SESSION"` stands for the number that Codex last gave a command that runs on.
    fn resolved(&self, results: &[String]) -> Self {
        let mut step = self.clone();
        if let Some(session) = step.input.get_mut("session_id").filter(|it| *it == "$SESSION") {
            let after = results.iter().rev().find_map(|it| it.split_once("session ID "));
            let digits = after.and_then(|(_, it)| it.split(|c: char| !c.is_ascii_digit()).next());
            *session = json!(digits.and_then(|it| it.parse::<u32>().ok()).unwrap_or(0));
        }
        step
    }
}

pub struct Model {
    pub url: String,
    /// Each request's head, in lower case, and its body.
    requests: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Model {
    pub fn start(steps: Vec<Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = Arc::clone(&model.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (steps, requests) = (steps.clone(), Arc::clone(&requests));
                std::thread::spawn(move || serve(&stream, &steps, &requests));
            }
        });
        model
    }

    pub fn requests(&self) -> Vec<(String, Value)> {
        self.requests.lock().unwrap().clone()
    }

    /// What came back for each step, as JSON text.
    pub fn results(&self) -> Vec<String> {
        let all = self.requests().into_iter().map(|(_, body)| results(&body));
        all.max_by_key(Vec::len).unwrap_or_default()
    }

    pub fn was_told(&self, text: &str) -> bool {
        self.requests().iter().any(|(_, body)| body.to_string().contains(text))
    }
}

fn results(value: &Value) -> Vec<String> {
    let kinds = ["tool_result", "function_call_output", "custom_tool_call_output"];
    match value {
        Value::Object(fields)
            if fields.contains_key("functionResponse")
                || value["role"] == "tool"
                || kinds.iter().any(|kind| value["type"] == *kind) =>
        {
            vec![value.to_string()]
        }
        Value::Object(fields) => fields.values().flat_map(results).collect(),
        Value::Array(items) => items.iter().flat_map(results).collect(),
        _ => Vec::new(),
    }
}

fn serve(
    mut stream: &TcpStream,
    steps: &[Step],
    requests: &Mutex<Vec<(String, Value)>>,
) -> Option<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();

    let done = results(&body).len();
    // A request without tools is a side question, such as for a title.
    let offered = [&body["tools"], &body["input"][0]["tools"]];
    let has_tools = offered.iter().any(|tools| tools.as_array().is_some_and(|it| !it.is_empty()));
    let step = steps.get(done).filter(|_| has_tools);
    let step = step.map(|step| step.resolved(&results(&body)));
    let step = step.as_ref();
    let (id, target) = (format!("call_{done}"), head.split(' ').nth(1)?);
    let events = match target.split('?').next()? {
        "/v1/messages" => anthropic(step, &id),
        "/v1/responses" => openai(step, &id),
        "/v1/chat/completions" => chat(step, &id),
        path if path.ends_with(":streamgeneratecontent") => gemini(step),
        _ => Vec::new(),
    };
    requests.lock().unwrap().push((head.clone(), body));
    let status = if events.is_empty() { "404 Not Found" } else { "200 OK" };
    write!(
        stream,
        "HTTP/1.1 {status}\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"
    )
    .ok()?;
    for event in events {
        let name =
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        stream.write_all(format!("{name}data: {event}\n\n").as_bytes()).ok()?;
    }
    Some(())
}

fn anthropic(step: Option<&Step>, id: &str) -> Vec<Value> {
    let (block, delta, stop) = match step {
        Some(step) => (
            json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": step.tool, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": step.input.to_string() }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": LAST_WORDS }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn openai(step: Option<&Step>, id: &str) -> Vec<Value> {
    let item = match step {
        Some(Step { tool, input: Value::String(input) }) => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": tool, "input": input })
        }
        Some(Step { tool, input }) => {
            // An MCP server's tools are in a namespace, written here before a dot.
            let (namespace, name) =
                tool.split_once('.').map_or((None, &**tool), |(a, b)| (Some(a), b));
            json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "id": "msg", "content": [{ "type": "output_text", "text": LAST_WORDS }] })
        }
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ]
}

fn chat(step: Option<&Step>, id: &str) -> Vec<Value> {
    let (delta, stop) = match step {
        Some(Step { tool, input }) => {
            let function = json!({ "name": tool, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        None => (json!({ "role": "assistant", "content": LAST_WORDS }), "stop"),
    };
    let usage = json!({ "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 });
    let choices = json!([{ "index": 0, "delta": delta, "finish_reason": stop }]);
    vec![
        json!({ "id": id, "object": "chat.completion.chunk", "model": "scripted", "choices": choices, "usage": usage }),
    ]
}

fn gemini(step: Option<&Step>) -> Vec<Value> {
    let part = step.map_or(
        json!({ "text": LAST_WORDS }),
        |step| json!({ "functionCall": { "name": step.tool, "args": step.input } }),
    );
    vec![
        json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] }),
    ]
}
