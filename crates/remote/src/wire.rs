//! The messages of the protocol. Both ends refuse a field that they do not know.

use crate::SigningKey;
use crate::envelope::{Asked, Envelope};
use pinion_fs::sha256;
use pinion_gate::Call;
use pinion_gate::plan::ShellCommand;
use pinion_store::{Answer, Status};
use serde::{Deserialize, Serialize};

/// The largest body of a request or a reply.
pub const MAX_BODY_BYTES: u64 = 40 << 20;
/// File content travels in pieces of at most this size.
pub const PIECE_BYTES: u64 = 4 << 20;
/// Up to this much content comes with the result itself.
pub const INLINE_BYTES: u64 = 256 << 10;
/// The home folder of every job on a runner.
pub const HOME: &str = "/home/pinion-job";

/// The version of the protocol that added a step, as its path spells it.
pub fn version_of(step: &str) -> &'static str {
    match step {
        "hello" | "offer" | "follow" => "v2",
        "git" => "v3",
        _ => "v1",
    }
}

/// What a path is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum Node {
    File { mode: u32, size: u64, sha256: String },
    Link { target: String },
    Folder { mode: u32 },
    Gone,
}

/// In `path`, and in a link's target, `%` and bytes that are not UTF-8 are percent-encoded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub path: String,
    pub is: Node,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Open {
    pub nonce: String,
    pub project: Vec<Entry>,
    /// What the job changed before, if it is being continued.
    pub changes: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opened {
    pub job: String,
    /// Where the job's commands see the project.
    pub root: String,
    /// The digests whose content is to be uploaded, in this order.
    pub missing: Vec<String>,
    pub idle_seconds: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    pub nonce: String,
    pub plan: String,
    pub env: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    pub nonce: String,
    /// Where the job's base has moved on, with the folders above.
    pub saves: Vec<Entry>,
}

/// The output of `offer`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wanted {
    /// The digests whose content is to be uploaded, in this order.
    pub missing: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Follow {
    pub nonce: String,
}

/// The output of `follow`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Followed {
    /// The paths at which the job may not have the save, as a rule because it has touched them.
    pub missed: Vec<String>,
}

/// The output of `start` and `finish`.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Notes {
    pub notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Submit {
    pub nonce: String,
    pub call: Call,
    pub mode: Mode,
    /// Commands that a person has added to the plan since the last call.
    pub approved: Vec<ShellCommand>,
    /// With [`Mode::AsLanded`], what the client would not land. Only it knows all of git's rules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Plain,
    DryRun,
    /// In a fresh cell, on only what would land.
    AsLanded,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    pub nonce: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Download {
    pub offset: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// Without a number, the command is cancelled.
    pub number: Option<i32>,
}

/// The output of `call`: an answer without the fields that are the client's to give.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcome {
    pub status: Status,
    pub reason: Option<pinion_store::ReasonCode>,
    pub message: Option<String>,
    pub text: Option<String>,
    pub process: Option<u64>,
    pub running: Option<bool>,
    pub exit_code: Option<i32>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
    pub truncated: Option<bool>,
    pub would_change: Option<Vec<WouldChange>>,
    pub denied_hosts: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WouldChange {
    pub path: String,
    pub kind: String,
    pub class: String,
    pub held: bool,
    pub conflict: bool,
    pub why: String,
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        let change = |entry: &serde_json::Value| {
            let text = |key| entry[key].as_str().unwrap_or_default().into();
            WouldChange {
                path: text("path"),
                kind: text("kind"),
                class: text("class"),
                held: entry["held"] == true,
                conflict: entry["conflict"] == true,
                why: text("why"),
            }
        };
        Self {
            status: answer.status,
            reason: answer.reason,
            message: answer.message,
            text: answer.text,
            process: answer.process,
            running: answer.running,
            exit_code: answer.exit_code,
            stdout: answer.stdout,
            stderr: answer.stderr,
            truncated: answer.truncated,
            would_change: answer.would_change.map(|list| list.iter().map(change).collect()),
            denied_hosts: answer.denied_hosts,
        }
    }
}

/// A signed result. `output` and `changes` are JSON inside strings, so that their bytes are exact.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub envelope: Envelope,
    pub output: String,
    pub changes: String,
    /// The changed files' bytes, one after another, in base64. If absent, they are downloaded.
    pub content: Option<String>,
}

impl Reply {
    pub fn sign(
        key: &SigningKey,
        asked: Asked,
        output: String,
        changes: String,
        content: Option<String>,
    ) -> Self {
        let envelope = Envelope::sign(key, asked, &output, &sha256(changes.as_bytes()));
        Self { envelope, output, changes, content }
    }
}

/// The messages hold only what JSON can say, so this cannot fail; an empty text is refused anyway.
pub fn to_json(message: &impl Serialize) -> String {
    serde_json::to_string(message).unwrap_or_default()
}
