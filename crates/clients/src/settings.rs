//! The clients' settings files, and Pinion's hook in them.

use crate::{Client, failed};
use pinion_gate::shell;
use pinion_job::Error;
use serde_json::{Map, Value, json};
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Only the hook's own line says this, which is how it is found again.
const FAILED: &str = "Pinion's hook failed, so the call is blocked.";

impl Client {
    /// Where the person's own settings, login and history are.
    pub fn folder(self, home: &Path) -> PathBuf {
        let set = |name| std::env::var_os(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
        match self {
            Self::Claude => set("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            Self::Codex => set("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
            Self::Gemini => set("GEMINI_CLI_HOME").unwrap_or_else(|| home.into()).join(".gemini"),
        }
    }

    /// The file in that folder which holds hooks.
    pub fn hooks_file(self) -> &'static str {
        if self == Self::Codex { "hooks.json" } else { "settings.json" }
    }
}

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
            Error::new(format!("{} is not valid: {why}\nhelp: correct it", path.display()))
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

    /// Adds the hook `words`, in place of any earlier one of Pinion's.
    pub fn add_hook(&mut self, client: Client, words: &[&str], seconds: u64) -> Result<(), Error> {
        self.remove_hook(client);
        // Clients run a call whose hook crashes or is slow. They block on exit 2 with a message.
        let timeout =
            ["/usr/bin/timeout", "/bin/timeout"].into_iter().find(|path| Path::new(path).exists());
        let deadline = timeout.map(|path| format!("{path} -s KILL {seconds} ")).unwrap_or_default();
        let command =
            format!("{deadline}{} || {{ echo \"{FAILED}\" >&2; exit 2; }}", shell::join(words));
        let patience = seconds + 30;
        let hook = match client {
            Client::Gemini => {
                json!({ "type": "command", "command": command, "timeout": patience * 1000 })
            }
            _ => {
                json!({ "type": "command", "command": command, "timeout": patience, "onFailure": "block" })
            }
        };
        let events = self.fields.entry("hooks").or_insert(json!({})).as_object_mut();
        let groups = events
            .and_then(|events| events.entry(client.event()).or_insert(json!([])).as_array_mut());
        let groups = groups.ok_or_else(|| {
            Error::new(format!(
                "`hooks.{}` in {}'s {} is not a list\nhelp: correct it",
                client.event(),
                client.name(),
                client.hooks_file()
            ))
        })?;
        groups.push(json!({ "hooks": [hook] }));
        Ok(())
    }

    /// Says whether there was one. The person's own hooks stay.
    pub fn remove_hook(&mut self, client: Client) -> bool {
        let Some(events) = self.fields.get_mut("hooks").and_then(Value::as_object_mut) else {
            return false;
        };
        let Some(groups) = events.get_mut(client.event()).and_then(Value::as_array_mut) else {
            return false;
        };
        let mut found = false;
        groups.retain_mut(|group| {
            let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else {
                return true;
            };
            let before = hooks.len();
            hooks
                .retain(|hook| !hook["command"].as_str().is_some_and(|line| line.contains(FAILED)));
            found |= hooks.len() < before;
            before == 0 || !hooks.is_empty()
        });
        if found && groups.is_empty() {
            events.shift_remove(client.event());
            if events.is_empty() {
                self.fields.shift_remove("hooks");
            }
        }
        found
    }
}

/// Leaves the old content or the new, never a part. It follows no link at `path`.
pub(crate) fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    let draft = path.with_extension(format!("pinion-{}", std::process::id()));
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        if let Some(old) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
            file.set_permissions(fs::Permissions::from_mode(old.permissions().mode() & 0o777))?;
        }
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(&draft, path)
    };
    write()
        .inspect_err(|_| drop(fs::remove_file(&draft)))
        .map_err(failed(format_args!("write {}", path.display())))
}

/// Empty if the file is missing.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        text => text
            .map(|text| text.trim_start_matches('\u{feff}').into())
            .map_err(failed(format_args!("read {}", path.display()))),
    }
}

/// Gemini CLI allows comments in its JSON. Line breaks stay, so that errors name the right line.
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
