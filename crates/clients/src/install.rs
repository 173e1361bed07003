//! Puts the hook into the person's own settings, or takes it out. The rest of the text stays.

use crate::client::Client;
use crate::hook_entry::HookFormat;
use crate::settings::{Settings, read_text, replace};
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use pinion_error::Error;
use serde_json::Value;
use std::path::{Path, PathBuf};

const DEADLINE_SECONDS: u64 = 20;

/// What [`install`] or [`uninstall`] did.
pub struct Edited {
    pub file: PathBuf,
    pub changed: bool,
}

/// `words` start the hook.
pub fn install(client: Client, home: &Path, words: &[&str]) -> Result<Edited, Error> {
    let (name, format) = (client.name(), format_of(client)?);
    edit(client, home, |settings| {
        // Such a client would pass over the whole file, and the hook with it.
        if settings.has_comments && !format.allows_comments {
            let file = format.file;
            return Err(Error::new(format!(
                "{name}'s {file} has comments, which JSON does not allow"
            ))
            .with_help("take them out"));
        }
        format.add(settings, name, words, DEADLINE_SECONDS)
    })
}

pub fn uninstall(client: Client, home: &Path) -> Result<Edited, Error> {
    edit(client, home, |settings| {
        format_of(client)?.remove(settings);
        Ok(())
    })
}

fn format_of(client: Client) -> Result<HookFormat, Error> {
    client.hook_format().ok_or_else(|| {
        Error::new(format!("{} has no hooks", client.name()))
            .with_help(format!("use `pinion wrap {}`", client.name()))
    })
}

fn edit(
    client: Client,
    home: &Path,
    change: impl FnOnce(&mut Settings) -> Result<(), Error>,
) -> Result<Edited, Error> {
    let format = format_of(client)?;
    let file = client.folder(home).join(format.file);
    let before = Settings::read(&file)?;
    let mut after = before.clone();
    change(&mut after)?;
    let changed = after != before;
    if changed {
        let is_right =
            |text: &String| Settings::parse(text).is_ok_and(|it| it.fields == after.fields);
        let text = rewrite(&read_text(&file)?, &after, format.event).filter(is_right);
        let text = text.ok_or_else(|| {
            Error::new(format!("cannot edit {} in place", file.display()))
                .with_help("see that no key stands in it twice")
        })?;
        // A link into a repository of dotfiles stays a link.
        replace(&file.canonicalize().unwrap_or_else(|_| file.clone()), text.as_bytes())?;
    }
    Ok(Edited { file, changed })
}

/// `text`, with the hooks that `wanted` has for `event`.
fn rewrite(text: &str, wanted: &Settings, event: &str) -> Option<String> {
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    let top = root.object_value_or_set();
    match wanted.get(&["hooks", event]).and_then(Value::as_array) {
        None if wanted.get(&["hooks"]).is_none() => top.get("hooks")?.remove(),
        None => top.object_value("hooks")?.get(event)?.remove(),
        Some(groups) => {
            let list = top.object_value_or_set("hooks").array_value_or_set(event);
            let mut groups = groups.iter().peekable();
            for node in list.elements() {
                let value = node.to_serde_value();
                if groups.next_if(|group| Some(*group) == value.as_ref()).is_none() {
                    node.remove();
                }
            }
            groups.for_each(|group| drop(list.append(input(group))));
        }
    }
    Some(root.to_string())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, it)| (key.clone(), input(it))).collect())
        }
    }
}
