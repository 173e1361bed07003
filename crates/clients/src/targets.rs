//! The paths of tools that take a name as it is spelled. Pure.

use crate::codex::{self, patch};
use crate::payload::{Intent, Payload, bad};
use pinion_gate::Refusal;

/// Where `path` lies. Blanks around it are refused, as some tools drop them and others do not.
pub fn place(payload: &Payload, path: &str) -> Result<String, Refusal> {
    match path.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') == path {
        true if !path.starts_with("file://") => Ok(payload.place(path)),
        _ => Err(bad("a path has blanks around it, or is an address")),
    }
}

pub fn file(payload: &Payload, key: &str) -> Result<String, Refusal> {
    place(payload, payload.text(key)?)
}

pub fn folder(payload: &Payload, key: &str) -> Result<String, Refusal> {
    place(payload, payload.optional(key)?.unwrap_or_default())
}

/// A patch in Codex's format, which others give to the same models.
pub fn patch(payload: &Payload, key: &str) -> Result<Intent, Refusal> {
    let text = payload.text(key)?;
    patch::touches(text)?.iter().try_for_each(|touch| place(payload, touch.path).map(drop))?;
    codex::patch_calls(payload, text).map(Intent::Own)
}
