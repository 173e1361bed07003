//! The version of a stored JSON file.

use serde::Deserialize;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// The version that `json` names, if that is not `known`. Ask before reading the other fields:
/// another version may have different ones, and must not pass for damage.
pub(crate) fn other_version(json: &[u8], known: u32) -> Option<u32> {
    let Versioned { version } = serde_json::from_slice(json).ok()?;
    (version != known).then_some(version)
}
