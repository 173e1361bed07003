//! Reads a settings file into lines of the form `section.key=value`.
//!
//! The job wrote the file, and its tool may read it otherwise. So no line is taken for the rest
//! of another, and a file that is not plain is not read at all.

use serde_json::Value;

/// Each setting repeats the names above it, so long ones could fill the memory.
const MAX_KEY_BYTES: usize = 512;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Json,
    Toml,
    Ini,
    /// Each line counts under the top-level key above it.
    Yaml,
    Xml,
    /// Each line stands for itself.
    Lines,
}

/// Without a byte-order mark, and with UTF-16 as the ASCII in it.
pub(super) fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes).replace('\0', "");
    text.trim_start_matches(['\u{feff}', '\u{fffd}']).into()
}

impl Format {
    pub fn settings(self, text: &str) -> Option<Vec<String>> {
        let flat = |value: Value| {
            let mut found = Vec::new();
            flatten("", &value, &mut found).then_some(found)
        };
        match self {
            _ if text.trim().is_empty() => Some(Vec::new()),
            Self::Json => serde_json::from_str(text).ok().and_then(flat),
            Self::Toml => toml::from_str(text).ok().and_then(flat),
            Self::Ini => ini(text),
            Self::Yaml => yaml(text),
            Self::Xml => xml(text),
            Self::Lines => Some(lines(text).map(|line| line.trim().into()).collect()),
        }
    }
}

/// False if a key is too long.
fn flatten(key: &str, value: &Value, found: &mut Vec<String>) -> bool {
    match value {
        _ if key.len() > MAX_KEY_BYTES => return false,
        Value::Object(map) => {
            let dot = if key.is_empty() { "" } else { "." };
            return map.iter().all(|(name, it)| flatten(&format!("{key}{dot}{name}"), it, found));
        }
        Value::Array(items) => return items.iter().all(|item| flatten(key, item, found)),
        Value::String(text) => found.push(format!("{key}={text}")),
        other => found.push(format!("{key}={other}")),
    }
    true
}

/// Some tools end a line at characters that others take for a part of it.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends =
        ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with(['#', ';']);
    text.split(ends).filter(move |line| !is_blank(line))
}

fn ini(text: &str) -> Option<Vec<String>> {
    let (mut section, mut found, mut last_key) = (String::new(), Vec::new(), String::new());
    for line in lines(text) {
        if let Some(name) = line.strip_prefix('[').and_then(|it| it.trim_end().strip_suffix(']')) {
            section = format!("{}.", name.trim());
            continue;
        }
        let trimmed = line.trim();
        let cut = trimmed.find('=').or_else(|| trimmed.find([':', ' ', '\t']));
        let (key, value) = cut.map_or((trimmed, ""), |at| (&trimmed[..at], &trimmed[at + 1..]));
        let key = format!("{section}{}", key.trim().trim_matches(['"', '\'']));
        let key = Some(key).filter(|key| key.len() <= MAX_KEY_BYTES)?;
        found.push(format!("{key}={}", value.trim().trim_matches(['"', '\''])));
        // Python's tools read an indented line as more of the value above.
        if line.starts_with([' ', '\t']) && !last_key.is_empty() {
            found.push(format!("{last_key}={trimmed}"));
        } else {
            last_key = key;
        }
    }
    Some(found)
}

fn yaml(text: &str) -> Option<Vec<String>> {
    let (mut key, mut found) = (None, Vec::new());
    for line in lines(text).filter(|line| line.trim_end() != "---") {
        let value = if line.starts_with([' ', '\t']) || line.starts_with("- ") {
            line
        } else {
            let (name, value) = line.split_once(':')?;
            let name = name.trim_end().trim_matches(['"', '\'']);
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
            key = Some((is_plain && name.len() <= MAX_KEY_BYTES).then_some(name)?);
            value
        };
        // An alias takes its value from a key that may not be watched.
        if value.trim_start_matches([' ', '\t', '-']).starts_with('*') {
            return None;
        }
        let (key, value) = (key?, value.trim().trim_matches(['"', '\'']));
        found.extend((!value.is_empty()).then(|| format!("{key}={value}")));
    }
    Some(found)
}

fn xml(text: &str) -> Option<Vec<String>> {
    let (mut open, mut found, mut rest) = (Vec::new(), Vec::new(), text);
    while let Some((before, tag)) = rest.split_once('<') {
        let mut value = before.trim();
        rest = if let Some(comment) = tag.strip_prefix("!--") {
            comment.split_once("-->")?.1
        } else if let Some(data) = tag.strip_prefix("![CDATA[") {
            found.extend((!value.is_empty()).then(|| format!("{}={value}", open.join("."))));
            let (data, after) = data.split_once("]]>")?;
            value = data.trim();
            after
        } else {
            let (tag, after) = tag.split_once('>').filter(|_| !tag.starts_with('!'))?;
            found.extend((!value.is_empty()).then(|| format!("{}={value}", open.join("."))));
            value = "";
            let name = tag.split_whitespace().next()?;
            match name.strip_prefix('/') {
                Some(name) => _ = open.pop().filter(|last| *last == name)?,
                None if name.starts_with('?') || tag.ends_with('/') => {}
                None if open.join(".").len() + name.len() < MAX_KEY_BYTES => open.push(name),
                None => return None,
            }
            after
        };
        found.extend((!value.is_empty()).then(|| format!("{}={value}", open.join("."))));
    }
    Some(found)
}
