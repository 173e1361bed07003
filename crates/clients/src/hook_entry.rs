//! Pinion's hook as an entry in a client's settings.

use crate::settings::Settings;
use pinion_error::Error;
use pinion_gate::shell;
use serde_json::{Value, json};
use std::path::Path;

/// Only the hook's own line says this, which is how it is found again.
const FAILED: &str = "Pinion's hook failed, so the call is blocked.";

#[derive(Clone, Copy)]
pub struct HookFormat {
    /// The file in the client's folder that holds hooks.
    pub file: &'static str,
    /// The event that comes before a tool use.
    pub event: &'static str,
    pub allows_comments: bool,
    /// The entry for a command that the client waits this many seconds for.
    pub entry: fn(command: &str, seconds: u64) -> Value,
}

impl HookFormat {
    /// A `PreToolUse` hook in `file`, which several clients share.
    pub(crate) fn pre_tool_use(file: &'static str) -> Self {
        let entry = |command: &str, seconds| json!({ "type": "command", "command": command, "timeout": seconds, "onFailure": "block" });
        Self { file, event: "PreToolUse", allows_comments: false, entry }
    }

    /// Adds the hook `words`, in place of any earlier one of Pinion's.
    pub(crate) fn add(
        &self,
        settings: &mut Settings,
        client: &str,
        words: &[&str],
        seconds: u64,
    ) -> Result<(), Error> {
        self.remove(settings);
        // Clients run a call whose hook crashes or is slow. They block on exit 2 with a message.
        let timeout =
            ["/usr/bin/timeout", "/bin/timeout"].into_iter().find(|path| Path::new(path).exists());
        let deadline = timeout.map(|path| format!("{path} -s KILL {seconds} ")).unwrap_or_default();
        let command =
            format!("{deadline}{} || {{ echo \"{FAILED}\" >&2; exit 2; }}", shell::join(words));
        let hook = (self.entry)(&command, seconds + 30);
        let events = settings.fields.entry("hooks").or_insert(json!({})).as_object_mut();
        let groups =
            events.and_then(|events| events.entry(self.event).or_insert(json!([])).as_array_mut());
        let groups = groups.ok_or_else(|| {
            Error::new(format!(
                "`hooks.{}` in {}'s {} is not a list",
                self.event, client, self.file
            ))
            .with_help("correct it")
        })?;
        groups.push(json!({ "hooks": [hook] }));
        Ok(())
    }

    /// The person's own hooks stay.
    pub(crate) fn remove(&self, settings: &mut Settings) {
        let Some(events) = settings.fields.get_mut("hooks").and_then(Value::as_object_mut) else {
            return;
        };
        let Some(groups) = events.get_mut(self.event).and_then(Value::as_array_mut) else {
            return;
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
            events.shift_remove(self.event);
            if events.is_empty() {
                settings.fields.shift_remove("hooks");
            }
        }
    }
}
