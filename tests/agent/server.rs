//! A model server that follows a script. Like the real ones, it refuses a call without its result.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    OpenAi,
    Responses,
    Anthropic,
}

pub const APIS: [Api; 3] = [Api::OpenAi, Api::Responses, Api::Anthropic];

#[derive(Clone)]
pub enum Step {
    Say(&'static str),
    /// Words, and calls as `pinion calls` takes them.
    Calls(String, Vec<Value>),
    /// A call that is valid as it stands, in a turn that hit the token limit.
    Cut(Value),
    Refuse,
    Raw(u16, String),
    Hang,
}

pub fn one(call: Value) -> Step {
    Step::Calls(String::new(), vec![call])
}

pub struct Request {
    pub head: String,
    pub body: Value,
}

pub struct Server {
    api: Api,
    url: String,
    pub requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    /// The last step is repeated for ever.
    pub fn start(api: Api, steps: Vec<Step>) -> Self {
        Self::answering(api, move |at, _| steps[at.min(steps.len() - 1)].clone())
    }

    pub fn answering(api: Api, script: impl Fn(usize, &Value) -> Step + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            let mut hung = Vec::new();
            for (at, mut stream) in listener.incoming().flatten().enumerate() {
                let request = read(&stream);
                let step = match is_paired(api, &request.body) {
                    true => script(at, &request.body),
                    false => Step::Raw(400, "a call and its result do not pair up".into()),
                };
                seen.lock().unwrap().push(request);
                let Some((status, body)) = reply(api, at, step) else {
                    hung.push(stream);
                    continue;
                };
                let head = "Connection: close\r\nRetry-After: 0\r\nContent-Length";
                let _ =
                    write!(stream, "HTTP/1.1 {status} X\r\n{head}: {}\r\n\r\n{body}", body.len());
            }
        });
        Self { api, url, requests }
    }

    pub fn flags(&self) -> [&str; 6] {
        let api = match self.api {
            Api::OpenAi => "openai",
            Api::Responses => "responses",
            Api::Anthropic => "anthropic",
        };
        ["--api", api, "--model", "scripted", "--base-url", &self.url]
    }

    /// Each request's messages, as text.
    pub fn heard(&self) -> Vec<String> {
        self.requests.lock().unwrap().iter().map(|it| messages(&it.body).to_string()).collect()
    }
}

pub fn messages(request: &Value) -> &Value {
    request.get("input").unwrap_or(&request["messages"])
}

fn read(stream: &TcpStream) -> Request {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    Request { head, body }
}

fn is_paired(api: Api, body: &Value) -> bool {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    if api == Api::Responses {
        let ids = |kind| {
            let items = list(&body["input"]).into_iter().filter(move |item| item["type"] == kind);
            items.map(|item| item["call_id"].clone())
        };
        return ids("function_call").eq(ids("function_call_output"));
    }
    let mut open = Vec::new();
    for message in list(&body["messages"]) {
        let parts =
            if api == Api::OpenAi { vec![message.clone()] } else { list(&message["content"]) };
        let results = parts.iter().map(|part| part.get("tool_call_id").or(part.get("tool_use_id")));
        for result in results {
            if result != (!open.is_empty()).then(|| open.remove(0)).as_ref() {
                return false;
            }
        }
        let calls = list(&message["tool_calls"]).into_iter().chain(parts);
        open.extend(calls.filter_map(|call| call.get("id").cloned()));
    }
    open.is_empty()
}

fn reply(api: Api, at: usize, step: Step) -> Option<(u16, String)> {
    let (text, calls, [finish, stop]) = match step {
        Step::Say(text) => (text.into(), Vec::new(), ["stop", "end_turn"]),
        Step::Calls(text, calls) => (text, calls, ["tool_calls", "tool_use"]),
        Step::Cut(call) => (String::new(), vec![call], ["length", "max_tokens"]),
        Step::Refuse => (String::new(), Vec::new(), ["content_filter", "refusal"]),
        Step::Raw(status, body) => return Some((status, body)),
        Step::Hang => return None,
    };
    let calls = calls
        .iter()
        .enumerate()
        .map(|(n, call)| (format!("id_{at}_{n}"), &call["tool"], &call["args"]));
    let body = if api == Api::OpenAi {
        let calls = calls.map(|(id, name, args)| {
            json!({ "id": id, "type": "function", "function": { "name": name, "arguments": args.to_string() } })
        });
        let message =
            json!({ "role": "assistant", "content": text, "tool_calls": calls.collect::<Value>() });
        json!({
            "choices": [{ "index": 0, "message": message, "finish_reason": finish }],
            "usage": { "prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100 },
        })
    } else if api == Api::Responses {
        let calls = calls.map(|(id, name, args)| {
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": args.to_string() })
        });
        let content = [json!({ "type": "output_text", "text": text })];
        let said = json!({ "type": "message", "role": "assistant", "content": content });
        let (status, reason) = match finish {
            "length" => ("incomplete", Some("max_output_tokens")),
            "content_filter" => ("incomplete", Some(finish)),
            _ => ("completed", None),
        };
        json!({
            "status": status, "error": null, "incomplete_details": { "reason": reason },
            "output": std::iter::once(said).chain(calls).collect::<Value>(),
            "usage": { "input_tokens": 90, "output_tokens": 10, "total_tokens": 100 },
        })
    } else {
        let calls = calls.map(
            |(id, name, args)| json!({ "type": "tool_use", "id": id, "name": name, "input": args }),
        );
        let content: Value =
            [json!({ "type": "text", "text": text })].into_iter().chain(calls).collect();
        json!({
            "type": "message", "role": "assistant", "content": content, "stop_reason": stop,
            "usage": { "input_tokens": 30, "cache_read_input_tokens": 60, "output_tokens": 10 },
        })
    };
    Some((200, body.to_string()))
}
