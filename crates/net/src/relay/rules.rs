//! Which requests a relay passes on. Pure.
//!
//! A provider that fetches an address for the model is a way out of the job, past every host list.

use serde_json::{Map, Value};

const TOOL: &str = "the request offers a tool that runs at the provider";
const ADDRESS: &str = "the request asks the provider to fetch an address";

/// Kinds of tool that the client itself carries out, by how their names begin.
const CLIENT_TOOLS: [&str; 11] = [
    "custom",
    "function",
    "namespace",
    "tool_search",
    "local_shell",
    "apply_patch",
    "bash_",
    "text_editor_",
    "memory_",
    "computer_",
    "advisor_",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelApi {
    Anthropic,
    OpenAi,
    Gemini,
    /// Any of those, or Chat Completions: the client chooses by model. The base URL may end in the
    /// API's version or not.
    Any,
}

impl ModelApi {
    /// Whether this is the provider's web search, where that has an endpoint of its own.
    pub fn searches(self, method: &str, target: &str) -> bool {
        (self, method, target) == (Self::OpenAi, "POST", "/alpha/search")
    }

    /// The key opens much else at a provider, such as files and batches.
    pub fn serves(self, method: &str, target: &str) -> bool {
        let path = target.split('?').next().unwrap_or_default();
        match (self, method) {
            (Self::Anthropic, "POST") => {
                matches!(path, "/v1/messages" | "/v1/messages/count_tokens")
            }
            (Self::Anthropic, "GET") => path == "/v1/models",
            (Self::OpenAi, "POST") => matches!(path, "/responses" | "/responses/compact"),
            (Self::OpenAi, "GET") => path == "/models",
            (Self::Gemini, "POST") => {
                let call = ["/v1beta/models/", "/v1/models/"]
                    .iter()
                    .find_map(|start| path.strip_prefix(start));
                call.and_then(|call| call.split_once(':')).is_some_and(|(model, action)| {
                    model.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'))
                        && matches!(
                            action,
                            "generateContent" | "streamGenerateContent" | "countTokens"
                        )
                })
            }
            (Self::Any, _) => {
                let below = ["/v1beta/", "/v1/"].iter().find_map(|start| path.strip_prefix(start));
                let below = below.or(path.strip_prefix('/')).unwrap_or_default();
                (method == "POST" && below == "chat/completions")
                    || Self::OpenAi.serves(method, &format!("/{below}"))
                    || Self::Anthropic.serves(method, &format!("/v1/{below}"))
                    || Self::Gemini.serves(method, &format!("/v1/{below}"))
            }
            _ => false,
        }
    }
}

/// The body to send, written out afresh so that the provider reads what was judged.
pub fn screen(body: &[u8], search: bool) -> Result<Vec<u8>, &'static str> {
    const UNREADABLE: &str = "the request is not a JSON object";
    let request: Map<String, Value> = serde_json::from_slice(body).map_err(|_| UNREADABLE)?;
    check_object(&request, search)?;
    serde_json::to_vec(&request).map_err(|_| UNREADABLE)
}

/// The parser has bounded the depth.
fn check(value: &Value, search: bool) -> Result<(), &'static str> {
    match value {
        Value::Array(items) => items.iter().try_for_each(|item| check(item, search)),
        Value::Object(fields) => check_object(fields, search),
        _ => Ok(()),
    }
}

fn check_object(fields: &Map<String, Value>, search: bool) -> Result<(), &'static str> {
    let kind = fields.get("type").and_then(Value::as_str);
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        match key.as_str() {
            "tools" => {
                let tools = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                tools.iter().try_for_each(|tool| check_tool(tool, search))?;
            }
            "mcp_servers" if value.as_array().is_none_or(|all| !all.is_empty()) => {
                return Err(TOOL);
            }
            "web_search_options" | "search_parameters" | "plugins" if !search => return Err(TOOL),
            "source" if value["type"] == "url" => return Err(ADDRESS),
            "image_url" | "file_url" | "fileUri" | "file_uri" => {
                let address = value.get("url").unwrap_or(value).as_str();
                if !address.is_some_and(|address| address.starts_with("data:")) {
                    return Err(ADDRESS);
                }
            }
            // Schemas, and a tool's arguments and results, may use any names.
            "input" if kind == Some("tool_use") => {}
            "args" | "arguments" | "response" | "schema" | "responseSchema"
            | "responseJsonSchema" => {}
            _ => check(value, search)?,
        }
    }
    Ok(())
}

fn check_tool(tool: &Value, search: bool) -> Result<(), &'static str> {
    let fields = tool.as_object().ok_or(TOOL)?;
    let allowed = match fields.get("type").filter(|kind| !kind.is_null()) {
        Some(kind) => kind.as_str().is_some_and(|kind| {
            CLIENT_TOOLS.iter().any(|start| kind.starts_with(start))
                || (search && kind.starts_with("web_search"))
        }),
        None if fields.contains_key("input_schema") => true,
        None => fields.keys().all(|key| match key.as_str() {
            "functionDeclarations" | "function_declarations" => true,
            "googleSearch" | "google_search" => search,
            _ => false,
        }),
    };
    let mut nested = fields.get("tools").and_then(Value::as_array).into_iter().flatten();
    if allowed { nested.try_for_each(|tool| check_tool(tool, search)) } else { Err(TOOL) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_makes_the_provider_fetch_is_refused() {
        for body in [
            r#"{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}"#,
            r#"{"tools":[{"type":"mcp","server_url":"https://example.com"}]}"#,
            r#"{"tools":[{"type":"namespace","tools":[{"type":"code_interpreter"}]}]}"#,
            r#"{"tools":[{"functionDeclarations":[],"urlContext":{}}]}"#,
            r#"{"tools":{"url_context":{}}}"#,
            r#"{"mcp_servers":[{"url":"https://example.com"}]}"#,
            r#"{"messages":[{"content":[{"type":"image","source":{"type":"url","url":"https://example.com"}}]}]}"#,
            r#"{"input":[{"content":[{"type":"input_image","image_url":"https://example.com"}]}]}"#,
            r#"{"contents":[{"parts":[{"fileData":{"fileUri":"https://example.com"}}]}]}"#,
            "[]",
        ] {
            assert!(screen(body.as_bytes(), true).is_err(), "{body}");
        }
    }

    #[test]
    fn search_passes_only_when_asked_for() {
        for body in [r#"{"tools":[{"type":"web_search"}]}"#, r#"{"tools":[{"googleSearch":{}}]}"#] {
            assert!(screen(body.as_bytes(), false).is_err());
            assert_eq!(screen(body.as_bytes(), true).unwrap(), body.as_bytes());
        }
    }

    #[test]
    fn the_clients_own_tools_pass_and_a_repeated_key_does_not() {
        let body = r#"{"tools":[{"name":"WebFetch","input_schema":{"tools":1}}],"messages":[{"type":"tool_use","input":{"image_url":"x"}}]}"#;
        assert_eq!(screen(body.as_bytes(), false).unwrap(), body.as_bytes());
        let twice = br#"{"tools":[{"type":"web_search"}],"tools":[]}"#;
        assert_eq!(screen(twice, false).unwrap(), br#"{"tools":[]}"#);
    }

    #[test]
    fn only_the_models_endpoints_are_served() {
        assert!(ModelApi::Anthropic.serves("POST", "/v1/messages?beta=true"));
        assert!(
            ModelApi::Gemini.serves("POST", "/v1beta/models/a-2.5:streamGenerateContent?alt=sse")
        );
        assert!(!ModelApi::Anthropic.serves("POST", "/v1/messages/batches"));
        assert!(!ModelApi::OpenAi.serves("POST", "http://example.com/responses"));
        assert!(!ModelApi::Gemini.serves("POST", "/v1beta/models/../files:countTokens"));
        for path in ["/chat/completions", "/v1/responses", "/messages", "/models/a:countTokens"] {
            assert!(ModelApi::Any.serves("POST", path), "{path}");
        }
        for path in ["/v1/files", "/v1/v1/messages", "/v1/../responses", "//responses", "/v1"] {
            assert!(!ModelApi::Any.serves("POST", path), "{path}");
        }
        assert!(!ModelApi::Any.serves("GET", "/v1/chat/completions"));
    }
}
