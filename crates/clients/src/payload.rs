//! What a client sends to its hook, and what that asks for. Pure.

use pinion_gate::{Call, MAX_CALL_BYTES, Reason, Refusal, Tool, has_more_values};
use serde::Deserialize;
use serde_json::{Map, Value};

pub const MAX_PAYLOAD_BYTES: usize = MAX_CALL_BYTES;
/// A tool's input has a handful. Millions would take gigabytes to read.
const MAX_VALUES: usize = 200_000;

/// The fields that all clients share. Each adds others, which are passed over.
#[derive(Clone, Debug, Deserialize)]
pub struct Payload {
    #[serde(default)]
    pub session_id: String,
    #[serde(default)]
    pub transcript_path: Option<String>,
    pub cwd: String,
    #[serde(default)]
    pub permission_mode: Option<String>,
    hook_event_name: String,
    /// Gemini CLI's, for the tool of an MCP server.
    #[serde(default)]
    pub(crate) mcp_context: Value,
    pub tool_name: String,
    #[serde(deserialize_with = "fields_or_text")]
    pub tool_input: Map<String, Value>,
}

/// A client's tool use in the gate's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intent {
    /// A known tool that touches neither files nor the network.
    Harmless,
    /// A known tool that puts a question to the person.
    Question,
    Shell(Call),
    /// File and fetch calls that the client carries out by itself.
    Own(Vec<Call>),
    /// Like `Own`, and the client will call its hook for them once more.
    Announced(Vec<Call>),
    Unknown,
}

impl Payload {
    pub(crate) fn parse(event: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        if bytes.len() > MAX_PAYLOAD_BYTES || has_more_values(bytes, MAX_VALUES) {
            return Err(bad(format!("over {MAX_PAYLOAD_BYTES} bytes or {MAX_VALUES} values")));
        }
        let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err(bad("a hook's input is a JSON object"));
        }
        let payload: Self = serde_json::from_slice(bytes).map_err(bad)?;
        if payload.hook_event_name != event {
            return Err(bad(format!("the event is not {event}")));
        }
        if !payload.cwd.starts_with('/') {
            return Err(bad("`cwd` is not absolute"));
        }
        Ok(payload)
    }

    pub(crate) fn text(&self, key: &str) -> Result<&str, Refusal> {
        self.optional(key)?.ok_or_else(|| bad(format!("`{key}` is missing")))
    }

    pub(crate) fn optional(&self, key: &str) -> Result<Option<&str>, Refusal> {
        match self.tool_input.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(bad(format!("`{key}` is not a string"))),
        }
    }

    pub(crate) fn flag(&self, key: &str) -> Option<bool> {
        self.tool_input.get(key).and_then(Value::as_bool).filter(|&set| set)
    }

    /// The path as the client would find it. The gate refuses `~` by itself.
    pub(crate) fn place(&self, path: &str) -> String {
        match path {
            "" | "." => self.cwd.clone(),
            _ if path == "~" || path.starts_with("~/") || path.starts_with('/') => path.into(),
            _ => format!("{}/{path}", self.cwd.trim_end_matches('/')),
        }
    }

    /// Clients trim a path before they use it.
    pub(crate) fn path(&self, key: &str) -> Result<String, Refusal> {
        Ok(self.place(self.text(key)?.trim()))
    }

    pub(crate) fn folder(&self, key: &str) -> Result<String, Refusal> {
        Ok(self.place(self.optional(key)?.unwrap_or_default().trim()))
    }

    pub(crate) fn write(&self, path: &str, text: &str) -> Result<Intent, Refusal> {
        Ok(own(Tool::WriteFile { path: self.path(path)?, text: self.text(text)?.into() }))
    }

    pub(crate) fn edit(&self, path: &str, old: &str, new: &str) -> Result<Intent, Refusal> {
        let part = |key| self.optional(key).map(|text| text.unwrap_or_default().to_owned());
        Ok(own(Tool::EditFile { path: self.path(path)?, old: part(old)?, new: part(new)? }))
    }

    pub(crate) fn search(&self, folder: &str) -> Result<Intent, Refusal> {
        let pattern = self.text("pattern")?.into();
        Ok(own(Tool::Search { pattern, path: Some(self.folder(folder)?) }))
    }

    pub(crate) fn glob(&self, folder: &str) -> Result<Intent, Refusal> {
        let path = glob_base(&self.folder(folder)?, self.text("pattern")?)?;
        Ok(own(Tool::ListDir { path }))
    }
}

/// A free-form tool's input is one text, which becomes the field `input`.
fn fields_or_text<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<Map<String, Value>, D::Error> {
    match Value::deserialize(from)? {
        Value::Object(fields) => Ok(fields),
        text @ Value::String(_) => Ok(Map::from_iter([("input".into(), text)])),
        _ => Err(serde::de::Error::custom("`tool_input` is not an object")),
    }
}

/// The folder that holds everything that `pattern` can match.
pub(crate) fn glob_base(folder: &str, pattern: &str) -> Result<String, Refusal> {
    let wild = pattern.find(['*', '?', '[', '{', '(']).unwrap_or(pattern.len());
    let (fixed, rest) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
    let climbs = rest.split(['/', '{', '}', ',']).any(|part| part == "..");
    if climbs || (fixed.is_empty() && (rest.starts_with("{/") || rest.contains(",/"))) {
        return Err(Refusal::new(Reason::OutsideProject, "the pattern can leave its folder"));
    }
    Ok(match fixed {
        "" => folder.into(),
        _ if fixed.starts_with('/') || fixed.starts_with("~/") => fixed.into(),
        _ => format!("{folder}/{fixed}"),
    })
}

pub(crate) fn own(tool: Tool) -> Intent {
    Intent::Own(vec![Call(tool)])
}

pub(crate) fn read(path: String) -> Tool {
    Tool::ReadFile { path, offset: None, limit: None }
}

pub(crate) fn bad(why: impl ToString) -> Refusal {
    Refusal::new(Reason::BadCall, why.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_judged_by_where_it_can_reach() {
        for (pattern, base) in [
            ("*.txt", Some("/p")),
            ("src/**/*.{rs,toml}", Some("/p/src/")),
            ("/etc/*", Some("/etc/")),
            ("../*", Some("/p/../")),
            ("a..b*", Some("/p")),
            ("*/../../*", None),
            ("{..,a}/*", None),
            ("{a,/etc}/*", None),
        ] {
            assert_eq!(glob_base("/p", pattern).ok().as_deref(), base, "{pattern}");
        }
    }
}
