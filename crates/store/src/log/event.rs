//! Everything that a log can say. The names and fields are the stored format: only add to them.

use crate::answer::Answer;
use pinion_gate::plan::When;
use pinion_gate::{Call, Decision, Host, Permit, Reason, Verdict};
use pinion_sandbox::Level;
use serde::Serialize;
use serde_json::{Map, Value};

/// A field that is `None` is left out of the line.
#[derive(Debug, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event<'a> {
    Start {
        job: &'a str,
        project: &'a str,
        entrance: &'a str,
        /// The digest of the plan's text.
        plan: String,
    },
    Sandbox {
        host: &'a str,
        level: Level,
        view: ViewKind,
        layers: Medium,
        seccomp: bool,
        landlock: Option<u32>,
        limits: LimitsInForce,
    },
    Call(CallEvent<'a>),
    Permit(PermitEvent<'a>),
    Result {
        #[serde(flatten)]
        answer: &'a Answer,
        /// The rule behind a block that came after the call was logged.
        rule: Option<&'a str>,
        ms: u64,
    },
    Connection {
        host: &'a str,
        /// Unset for the cell of a grant or a client.
        cell: Option<CellKind>,
        port: u16,
        verdict: Verdict,
        reason: Reason,
        detail: Option<&'a str>,
        call: Option<u64>,
        by: Option<By>,
    },
    /// The job's `port` is open to the person as the port `at`.
    Publish {
        port: u16,
        at: u16,
    },
    /// To a host whose TLS the proxy ends.
    Request {
        host: &'a str,
        port: u16,
        method: &'a str,
        path: &'a str,
        verdict: Verdict,
        reason: Reason,
        detail: Option<&'a str>,
    },
    Limit {
        limit: &'a str,
        message: &'a str,
    },
    Stop {
        reason: StopReason,
        message: &'a str,
    },
    Client {
        client: &'a str,
        matching: Matching,
        relay: Option<String>,
        hosts: &'a [Host],
    },
    /// The person gave a wrapped client an image, which its cell has at `copy`.
    Pasted {
        path: &'a str,
        copy: &'a str,
    },
    /// The relay refused a request to the model's server.
    Relay {
        verdict: Verdict,
        rule: &'a str,
    },
    /// A wrapped client changed files, and never called its hook.
    Unhooked {
        client: &'a str,
        matching: Matching,
    },
    Approve {
        call: u64,
        command: &'a str,
        cwd: Option<&'a str>,
        hosts: &'a [Host],
        saved: bool,
    },
    /// A person opened hosts to every command of the job.
    ApproveHosts {
        hosts: &'a [Host],
        saved: bool,
    },
    /// A person said no to a call that waits, or to hosts.
    Refuse {
        call: Option<u64>,
        #[serde(skip_serializing_if = "<[Host]>::is_empty")]
        hosts: &'a [Host],
    },
    /// A person gave the job another plan. Both are digests of a plan's text.
    Pin {
        plan: String,
        replaces: String,
    },
    Verify {
        name: &'a str,
        when: When,
        step: VerifierStep,
        digest: Option<&'a str>,
        args: &'a [String],
        cwd: &'a str,
        env: Map<String, Value>,
        outside: Vec<String>,
        network: bool,
    },
    Verdict {
        name: &'a str,
        step: VerifierStep,
        verdict: VerifierVerdict,
        cause: Option<&'a str>,
        exit_code: Option<i32>,
        stdout: Option<&'a str>,
        stderr: Option<&'a str>,
    },
    Apply {
        digest: &'a str,
        accepted: Vec<String>,
        skipped: Vec<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        merged: Vec<String>,
        /// The files of which only some hunks land.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        in_part: Vec<String>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        keep: bool,
    },
    /// A ref of the person's is about to move.
    Commits {
        repository: String,
        branch: String,
        from: Option<String>,
        to: Option<String>,
        accepted: Vec<String>,
    },
    Applied,
    NotApplied {
        message: String,
    },
    Undo,
    Undone,
    NotUndone {
        message: String,
    },
    /// The job began as a copy of another.
    Fork {
        from: &'a str,
        before: Option<u64>,
    },
    /// How the agent's loop ended.
    Outcome {
        outcome: &'a str,
        reason: &'a str,
        steps: u64,
        tokens: u64,
    },
    Runner {
        url: &'a str,
        key: String,
        host: String,
        version: String,
        job: &'a str,
        root: &'a str,
        plan: Vec<&'a str>,
        files: usize,
        uploaded: usize,
        notes: &'a [String],
    },
    /// `asked` and `envelope` are as the runner's protocol spells them.
    Signed {
        call: Option<u64>,
        asked: Value,
        request: Option<Vec<&'a str>>,
        output: Vec<&'a str>,
        changes: &'a str,
        envelope: Value,
    },
}

/// A call with its verdict. Only a decision of the gate's gives one, so no allow is logged without
/// a permit.
#[derive(Debug, Serialize)]
pub struct CallEvent<'a> {
    #[serde(flatten)]
    subject: Subject<'a>,
    seen_in: Option<u64>,
    verdict: Verdict,
    reason: Reason,
    rule: String,
    host: &'a str,
}

impl<'a> CallEvent<'a> {
    /// `seen_in` is the call in whose output this one's text first appeared.
    pub fn new(
        subject: Subject<'a>,
        decision: &Decision,
        seen_in: Option<u64>,
        host: &'a str,
    ) -> Self {
        let (verdict, reason, rule) = match decision {
            Decision::Permit(permit) => (permit.verdict(), permit.reason(), permit.rule()),
            Decision::Refuse(refusal) => (Verdict::Block, refusal.reason(), refusal.rule()),
            _ => (Verdict::Ask, Reason::NotInPlan, "shell.unlisted"),
        };
        Self { subject, seen_in, verdict, reason, rule: rule.into(), host }
    }

    /// No call can propose this, so the gate is not asked.
    pub fn persons_step(step: PersonsStep, host: &'a str) -> Self {
        let (verdict, reason) = (Verdict::Allow, Reason::InPlan);
        let (subject, rule) =
            (Subject::PersonsStep { step, by: By::Person }, "the person's own command");
        Self { subject, seen_in: None, verdict, reason, rule: rule.into(), host }
    }
}

/// A person's command that has a call number, so that it can be rewound.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "tool", content = "args", rename_all = "lowercase")]
pub enum PersonsStep {
    Rewind { call: u64 },
    Sync {},
}

/// What was proposed.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Subject<'a> {
    Call {
        #[serde(flatten)]
        call: &'a Call,
        by: Option<By>,
        /// The client's own name for the tool.
        client_tool: Option<&'a str>,
    },
    PersonsCommand {
        #[serde(flatten)]
        call: Call,
        by: By,
        hosts: &'a [Host],
    },
    PersonsStep {
        #[serde(flatten)]
        step: PersonsStep,
        by: By,
    },
    /// A client's tool that amounts to no call of Pinion's, as the client sent it.
    ClientTool { tool: &'a str, args: &'a Map<String, Value> },
    /// Input that was no call.
    Text { text: &'a str },
}

/// The rule that lets a call run after it has waited for a person.
#[derive(Debug, Serialize)]
pub struct PermitEvent<'a> {
    call: u64,
    verdict: Verdict,
    rule: &'a str,
}

impl<'a> PermitEvent<'a> {
    pub fn new(call: u64, permit: &'a Permit) -> Self {
        Self { call, verdict: permit.verdict(), rule: permit.rule() }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CellKind {
    Work,
}

/// Who acted, if not the agent.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Person,
    DoneWhen,
    Client,
    /// One of its hooks or MCP servers.
    Repository,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StopReason {
    /// Its last client left.
    Finished,
    Killed,
    /// Its time is up.
    Limit,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ViewKind {
    Overlay,
    Copy,
}

/// What a job's caches and throwaway layers are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Medium {
    /// Overlays, with their upper layers in the job's folder.
    Disk,
    /// Overlays in memory, as the job's folder can hold neither an upper layer nor a whiteout.
    Memory,
    /// There are no mounts at the landlock level.
    Copies,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct LimitsInForce {
    pub processes: Enforcement,
    pub disk_mb: Enforcement,
    pub memory_mb: Option<Enforcement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpus: Option<Enforcement>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    Enforced,
    Watched,
    /// The host offers no way to hold it.
    Off,
}

/// Whether a wrapped agent's calls are matched against the plan.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Matching {
    #[serde(rename = "by its hook")]
    ByHook,
    #[serde(rename = "none")]
    Unmatched,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum VerifierStep {
    Probe,
    Run,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum VerifierVerdict {
    Passed,
    Refused,
    CouldNotCheck,
}
