//! A proposed tool use, always untrusted.

use crate::text::json_fault;
use crate::{Reason, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The longest line that can be a call.
pub const MAX_CALL_BYTES: usize = 16 << 20;

/// A call has about ten. Millions would take gigabytes to read.
const MAX_VALUES: usize = 4096;

/// One proposed tool use. It serialises as `{"tool": ..., "args": {...}}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Call(#[doc(hidden)] pub Tool);

/// The tools and their arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "tool", content = "args", rename_all = "snake_case", deny_unknown_fields)]
pub enum Tool {
    ReadFile {
        path: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        offset: Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        limit: Option<u64>,
    },
    ListDir {
        path: String,
    },
    Search {
        pattern: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        path: Option<String>,
    },
    WriteFile {
        path: String,
        text: String,
    },
    EditFile {
        path: String,
        old: String,
        new: String,
    },
    DeleteFile {
        path: String,
    },
    RunShell {
        command: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        timeout_seconds: Option<serde_json::Number>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        background: Option<bool>,
    },
    ReadProcess {
        process: u64,
    },
    StopProcess {
        process: u64,
    },
    FetchUrl {
        url: String,
    },
}

impl Tool {
    pub const NAMES: [&str; 10] = [
        "read_file",
        "list_dir",
        "search",
        "write_file",
        "edit_file",
        "delete_file",
        "run_shell",
        "read_process",
        "stop_process",
        "fetch_url",
    ];
}

impl Call {
    /// A `run_shell` call in the project's root.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::shell_in(command, None)
    }

    #[doc(hidden)]
    pub fn shell_in(command: impl Into<String>, cwd: Option<String>) -> Self {
        Self(Tool::RunShell {
            command: command.into(),
            cwd,
            timeout_seconds: None,
            background: None,
        })
    }

    /// Reads one line of JSON.
    pub fn parse(line: &str) -> Result<Self, Refusal> {
        Request::parse(line.as_bytes()).call
    }

    /// Builds a call from a tool's name and its arguments.
    #[doc(hidden)]
    pub fn from_parts(tool: &str, mut args: Value) -> Result<Self, Refusal> {
        if !Tool::NAMES.contains(&tool) {
            let why = match Tool::NAMES.iter().find(|name| name.eq_ignore_ascii_case(tool)) {
                Some(name) => format!("a tool's name is in lower case: write `{name}`"),
                None => "no tool has this name".into(),
            };
            return Err(Refusal::new(Reason::UnknownTool, why));
        }
        for (key, value) in args.as_object_mut().ok_or_else(|| bad("`args` must be an object"))? {
            if has_capital(key) {
                return Err(unknown_field(key));
            }
            // JSON Schema counts 20.0 as an integer, and some clients write every number so.
            let whole = |number: &f64| number.fract() == 0.0 && (0.0..1e15).contains(number);
            if let Some(number) = value.as_f64().filter(whole) {
                *value = (number as u64).into();
            }
        }
        let pairs = [("tool".to_owned(), Value::from(tool)), ("args".to_owned(), args)];
        serde_json::from_value(Value::Object(pairs.into_iter().collect())).map_err(bad)
    }
}

/// A line of input: the call or why it is none, and the `id` that the answer repeats.
#[derive(Debug)]
pub struct Request {
    pub id: Option<Value>,
    pub call: Result<Call, Refusal>,
}

impl Request {
    pub fn parse(line: &[u8]) -> Self {
        let refuse = |why: String| Self { id: None, call: Err(bad(why)) };
        if line.len() > MAX_CALL_BYTES {
            return refuse(format!("the line is longer than {MAX_CALL_BYTES} bytes"));
        }
        if has_more_values(line, MAX_VALUES) {
            return refuse(format!("the line holds more than {MAX_VALUES} values"));
        }
        let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
        let mut fields = match serde_json::from_slice(line) {
            Ok(Value::Object(fields)) => fields,
            Ok(_) => return refuse("a call is a JSON object".into()),
            Err(_) if line.trim_ascii().contains(&b'\r') => {
                return refuse("not JSON, and a lone CR ends no line: use LF or CRLF".into());
            }
            Err(_) if !line.trim_ascii().starts_with(b"{") => {
                return refuse(
                    "not JSON: write one object a line, with no list, fence or comment".into(),
                );
            }
            Err(error) => return refuse(format!("not JSON: {}", json_fault(line, &error))),
        };
        let id = fields.remove("id");
        let call = match (fields.remove("tool"), fields.remove("args"), fields.keys().next()) {
            (_, _, Some(key)) => Err(unknown_field(key)),
            (Some(Value::String(tool)), args, None) => {
                Call::from_parts(&tool, args.unwrap_or_else(|| serde_json::json!({})))
            }
            _ => Err(bad("`tool` must be a string")),
        };
        Self { id, call }
    }
}

/// Counts the commas outside strings, so that a huge list is refused before it is parsed.
pub fn has_more_values(json: &[u8], most: usize) -> bool {
    let (mut in_string, mut escaped) = (false, false);
    let mut commas = json.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        !in_string && byte == b','
    });
    json.len() > most && commas.nth(most).is_some()
}

fn has_capital(key: &str) -> bool {
    key.contains(|c: char| c.is_ascii_uppercase())
}

fn unknown_field(key: &str) -> Refusal {
    let hint = if has_capital(key) { "names are in lower case: " } else { "" };
    bad(format!("{hint}unknown field `{key}`"))
}

fn bad(why: impl ToString) -> Refusal {
    Refusal::new(Reason::BadCall, why.to_string())
}
