//! The clients' settings files.

use pinion_error::{Context, Error};
use rustix::fs::{Mode, OFlags};
use serde_json::{Map, Value, json};
use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;

const MAX_BYTES: u64 = 16 << 20;

/// A settings file's object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub fields: Map<String, Value>,
    pub(crate) has_comments: bool,
}

impl Settings {
    /// A missing or empty file has no settings.
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&read_text(path)?).map_err(|why| {
            Error::new(format!("{} is not valid: {why}", path.display())).with_help("correct it")
        })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let bare = without_comments(text);
        let fields = match bare.trim() {
            "" => Map::new(),
            _ => serde_json::from_str(&bare).map_err(|error| error.to_string())?,
        };
        Ok(Self { fields, has_comments: bare != text })
    }

    pub(crate) fn parse_toml(text: &str) -> Result<Self, String> {
        let fields = toml::from_str(text).map_err(|error| error.message().to_owned())?;
        Ok(Self { fields, has_comments: false })
    }

    /// The strings of a list, or the one string that stands in its place.
    pub(crate) fn texts(&self, path: &[&str]) -> Vec<String> {
        let items =
            self.get(path).map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        items.into_iter().flatten().filter_map(Value::as_str).map(Into::into).collect()
    }

    /// Adds to a list, which is made if need be.
    pub(crate) fn push(&mut self, path: &[&str], item: impl Into<Value>) {
        let mut list = self.get(path).and_then(Value::as_array).cloned().unwrap_or_default();
        list.push(item.into());
        self.set(path, list);
    }

    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter().try_fold(self.fields.get(*first)?, |value, key| value.get(key))
    }

    /// Whatever is in the way, and is no object, gives way.
    pub fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        let Some((last, parents)) = path.split_last() else { return };
        let mut fields = &mut self.fields;
        for key in parents {
            let next = fields.entry(*key).or_insert(Value::Null);
            if !next.is_object() {
                *next = json!({});
            }
            let Value::Object(next) = next else { return };
            fields = next;
        }
        fields.insert((*last).into(), value.into());
    }

    pub fn bytes(&self) -> Vec<u8> {
        format!("{:#}\n", Value::Object(self.fields.clone())).into()
    }
}

/// Leaves the old content or the new, never a part. It follows no link at `path`.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| pinion_fs::replace(path, content, pinion_fs::Durability::PowerCut))
        .context(format_args!("write {}", path.display()))
}

/// Empty if the file is missing.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text
            .map(|text| text.trim_start_matches('\u{feff}').into())
            .context(format_args!("read {}", path.display())),
    }
}

/// Reads a file that a cell could have replaced with a link or a pipe.
pub(crate) fn read_small(path: &Path) -> Option<String> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    let mut text = String::new();
    file.take(MAX_BYTES).read_to_string(&mut text).ok().map(|_| text)
}

/// Some clients allow comments in its JSON. Line breaks stay, so that errors name the right line.
fn without_comments(text: &str) -> String {
    let (mut bare, mut rest) = (String::with_capacity(text.len()), text);
    let (mut in_string, mut escaped) = (false, false);
    while let Some(c) = rest.chars().next() {
        let length = if !in_string && rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if !in_string
            && let Some(end) = rest.strip_prefix("/*").and_then(|body| body.find("*/"))
        {
            bare.extend(rest[..end + 2].matches('\n'));
            end + 4
        } else {
            in_string ^= c == '"' && !escaped;
            escaped = in_string && c == '\\' && !escaped;
            bare.push(c);
            c.len_utf8()
        };
        rest = &rest[length..];
    }
    bare
}
