//! What an entrance puts before the gate.

use pinion_gate::{Area, Call, ClientTool, Host, Reason, Refusal, Request};
use pinion_store::log::MAX_TEXT;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proposal {
    Call(Call),
    /// Judged as under the stage `dry-run`.
    DryRun(Call),
    /// A command judged as any other, but run in a fresh cell and home, on only what would land.
    /// Nothing that it writes is kept. The paths are left out besides those that the job's own
    /// classes leave out.
    AsLanded(Call, Vec<Vec<u8>>),
    /// Not a call at all. It is logged and blocked.
    Invalid {
        text: String,
        reason: Reason,
        rule: String,
    },
    /// The person's own command. No cell can send one.
    Person {
        script: String,
        cwd: Vec<u8>,
        hosts: Vec<Host>,
    },
    /// A hook or an MCP server that the base names.
    Repository {
        script: String,
        cwd: Vec<u8>,
        is_server: bool,
    },
    /// A call that this deny rule of the client's forbids. It is logged and blocked.
    Denied {
        call: Call,
        rule: String,
    },
    /// It is judged and logged, and then the client carries it out.
    Client(ClientUse),
}

/// One use of a tool that an agent's client has itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientUse {
    /// The client's own name for the tool.
    pub tool: String,
    pub input: Map<String, Value>,
    pub effect: Effect,
    /// Where each of the effect's calls leads, for those that leave the project.
    #[serde(default)]
    pub areas: Vec<Option<Area>>,
}

/// What a use of a client's tool amounts to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Effect {
    NoCall(ClientTool),
    /// An unknown tool that `client.tools` may also cover by this name.
    AlsoNamed(String),
    /// All of them pass, or none.
    Calls(Vec<Call>),
    /// Like `Calls`, but the client will present the use again, and a yes is logged then.
    Announced(Vec<Call>),
    /// A call on one of the client's own notes or saved outputs.
    OwnFile(Call),
    /// The input does not fit the tool.
    Unreadable {
        reason: Reason,
        rule: String,
    },
}

impl Proposal {
    /// One line of input, and the `id` that its answer repeats.
    pub fn read(line: &[u8]) -> (Option<Value>, Self) {
        let request = Request::parse(line);
        (request.id, request.call.map_or_else(|refusal| Self::invalid(line, &refusal), Self::Call))
    }

    pub fn invalid(text: &[u8], refusal: &Refusal) -> Self {
        // The log masks first and cuts then, so a secret at its limit must still be whole here.
        let text = String::from_utf8_lossy(&text[..text.len().min(2 * MAX_TEXT)]).into();
        Self::Invalid { text, reason: refusal.reason(), rule: refusal.rule().into() }
    }
}
