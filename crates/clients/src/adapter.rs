//! What Pinion must know about a client. Each client's folder implements it.

use crate::hook_entry::HookFormat;
use crate::payload::{Intent, Payload};
use crate::profile::{Profile, Setting};
use crate::reply::Reply;
use crate::repository::{Programs, Repository};
use pinion_error::Error;
use pinion_gate::{Plan, Refusal};
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};

pub trait Adapter: Sync {
    /// Also the name of its program.
    fn name(&self) -> &'static str;

    /// Where the person's own settings, login and history are.
    fn folder(&self, home: &Path) -> PathBuf;

    /// How a hook is written into its settings. `None` if it has plugins in place of hooks.
    fn hook_format(&self) -> Option<HookFormat> {
        None
    }

    /// What the person must still do once the hook is installed.
    fn install_note(&self) -> Option<&'static str> {
        None
    }

    /// The variable that tells a hook which folder the session began in.
    fn project_variable(&self) -> Option<&'static str> {
        None
    }

    /// A tool use in the gate's terms. Pure.
    fn intent(&self, payload: &Payload) -> Result<Intent, Refusal>;

    /// Whether `path`, outside the project, is one of the client's own notes or saved outputs.
    fn owns_file(&self, _transcript: &Path, _path: &Path, _writing: bool) -> bool {
        false
    }

    /// The same for a client that names no transcript. `path` starts in its folder.
    fn owns_below_folder(&self, _path: &Path, _writing: bool) -> bool {
        false
    }

    /// What the hook prints, if anything. Pure.
    fn verdict(&self, reply: &Reply) -> Option<Value>;

    /// Whether it shows the model a command that the hook refused. Under `wrap`, such a client
    /// gets a ticket for every command, and the refusal when it runs the ticket.
    fn quotes_refused_commands(&self) -> bool {
        false
    }

    /// Whether its profile makes Pinion its shell, which finds a ticket by the command's text.
    fn redeems_by_text(&self) -> bool {
        false
    }

    /// Whether its shell starts each command in the folder that the last one ended in.
    fn keeps_folder(&self) -> bool {
        false
    }

    /// The input of a shell tool under `wrap`, before a ticket replaces its command.
    fn ticket_input(&self, payload: &Payload, _plan: &Plan) -> Map<String, Value> {
        payload.tool_input.clone()
    }

    /// How it is started in its cell.
    fn profile(&self, setting: &Setting<'_>) -> Result<Profile, Error>;

    /// The hooks, MCP servers and variables that the repository sets up for it.
    fn programs(&self, _repository: &Repository<'_>) -> Programs {
        Programs::default()
    }

    /// Another name by which `client.tools` covers an unknown tool, such as `mcp__SERVER`.
    fn other_name(&self, _payload: &Payload) -> Option<String> {
        None
    }

    /// The folder that `program` needs beside itself, where that is no `node_modules`.
    fn bundle<'a>(&self, _program: &'a Path) -> Option<&'a Path> {
        None
    }

    /// The arguments that pick up this conversation, or else the project's last.
    fn resume_words(&self, session: Option<&str>) -> String;
}

/// The folder that the variable `name` holds, if it is absolute.
pub(crate) fn folder_in(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute())
}

/// A verdict in the form of a `PreToolUse` hook, which several clients share.
pub(crate) fn permission_decision(reply: &Reply) -> Option<Value> {
    let (decision, detail) = match reply {
        Reply::Abstain => return None,
        Reply::Allow => ("allow", None),
        Reply::Rewrite(input) => ("allow", Some(("updatedInput", json!(input)))),
        Reply::Deny(why) => ("deny", Some(("permissionDecisionReason", json!(why)))),
    };
    let mut fields = json!({ "hookEventName": "PreToolUse", "permissionDecision": decision });
    if let Some((key, value)) = detail {
        fields[key] = value;
    }
    Some(json!({ "hookSpecificOutput": fields }))
}

/// A verdict for `plugin.mjs`, which takes silence for a failure.
pub(crate) fn plugin_verdict(reply: &Reply) -> Option<Value> {
    permission_decision(reply).or_else(|| permission_decision(&Reply::Allow))
}
