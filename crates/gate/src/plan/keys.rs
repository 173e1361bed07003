//! The plan's keys. The comments on the fields become the JSON Schema's descriptions.

use super::services::{Credential, Registry};
use super::values::{
    Bound, CommandLine, Cores, EnvName, Folder, HostPath, Reach, ToolName, Version,
};
use crate::{Host, PathPattern, ProjectPath};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU16;

/// A Pinion plan: the task and all that is allowed. What is not listed is not allowed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Plan {
    #[doc(hidden)]
    pub version: Version,
    /// What the agent is to do.
    #[doc(hidden)]
    pub task: Option<String>,
    #[doc(hidden)]
    #[serde(default)]
    pub stage: Stage,
    #[doc(hidden)]
    #[serde(default)]
    pub files: Files,
    #[doc(hidden)]
    #[serde(default)]
    pub shell: Shell,
    #[doc(hidden)]
    #[serde(default)]
    pub fetch: Fetch,
    #[doc(hidden)]
    #[serde(default)]
    pub network: Network,
    #[doc(hidden)]
    #[serde(default)]
    pub limits: Limits,
    #[doc(hidden)]
    #[serde(default)]
    pub agent: Agent,
    #[doc(hidden)]
    #[serde(default)]
    pub canary: Canary,
    #[doc(hidden)]
    #[serde(default)]
    pub client: Client,
    /// The user's own verifiers.
    #[doc(hidden)]
    #[serde(default)]
    pub verify: Vec<Verifier>,
    #[doc(hidden)]
    pub remote: Option<super::Remote>,
}

/// A ceiling on the rest of the plan.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Reading files, and fetch.
    Read,
    /// Also writing files.
    Write,
    /// Also commands, with nothing kept and no network or secrets.
    DryRun,
    /// All of the plan.
    #[default]
    Execute,
}

/// What the job sees, and where changes are expected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Files {
    /// Changes here are expected.
    pub write: Vec<PathPattern>,
    /// Whether the project's files may be deleted without review.
    pub delete: bool,
    /// Absent from the job, on top of the built-in list.
    pub hide: Vec<PathPattern>,
    /// Exceptions to the built-in list. Their values count as secrets.
    pub reveal: Vec<PathPattern>,
    /// Shown with a stand-in for each secret value. A change to one never lands.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub redact: Vec<PathPattern>,
    /// Visible read-only, besides the system's programs and libraries.
    pub outside: Vec<HostPath>,
    /// Writable copies, thrown away with the job.
    pub cache: Vec<HostPath>,
    /// Whether a job gets your saves and commits while it runs.
    // A runner of the first release refuses a plan that has the key.
    #[serde(skip_serializing_if = "Clone::clone")]
    pub follow: bool,
    /// Whether `apply` merges a file that you changed too, where the edits do not overlap.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub merge: bool,
}

impl Default for Files {
    fn default() -> Self {
        let (write, hide, reveal, redact, outside, cache) = Default::default();
        Self {
            write,
            delete: false,
            hide,
            reveal,
            redact,
            outside,
            cache,
            follow: true,
            merge: false,
        }
    }
}

/// The commands that may run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Shell {
    /// Exact command lines, run in the project's root.
    pub allow: Vec<CommandLine>,
    pub unlisted: Unlisted,
    /// The only variables passed on, besides PATH, locale and terminal.
    pub env: Vec<EnvName>,
    /// Exact commands that need more.
    pub command: Vec<ShellCommand>,
}

/// What happens to a command that the plan does not list. It never gets a grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unlisted {
    /// It is refused.
    #[default]
    Block,
    /// It waits for `pinion approve`.
    Ask,
    /// It runs on a throwaway layer.
    DryRun,
    /// It runs in the job.
    Contain,
}

/// An exact command with its own folder, hosts or secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShellCommand {
    pub run: CommandLine,
    /// Where it runs; the root by default.
    pub cwd: Option<Folder>,
    /// The hosts that it may connect to.
    #[serde(default)]
    pub hosts: Vec<Host>,
    /// Variables of your environment that only this command gets.
    #[serde(default)]
    pub secrets: Vec<EnvName>,
    /// Refuse the command if the job touched these. With secrets the default is everything.
    pub unchanged: Option<Vec<PathPattern>>,
    /// Report its changes, and keep none.
    #[serde(default)]
    pub dry_run: bool,
    /// Whether a wrapped agent may type into it, although unlisted commands do not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub input: bool,
}

impl Shell {
    /// Takes in a command that a person approved. Only the first entry that matches a line counts,
    /// so one that is there already gains the hosts.
    pub fn add(&mut self, command: ShellCommand) {
        match self.position(&command).and_then(|index| self.command.get_mut(index)) {
            Some(entry) => entry.hosts.extend(command.hosts),
            None if command.is_plain() => self.allow.push(command.run),
            None => self.command.push(command),
        }
    }

    /// The entry with this very line and folder.
    pub fn position(&self, command: &ShellCommand) -> Option<usize> {
        let same = |it: &ShellCommand| it.run == command.run && it.folder() == command.folder();
        self.command.iter().position(same)
    }
}

impl ShellCommand {
    /// Whether a line of `shell.allow` says as much.
    pub fn is_plain(&self) -> bool {
        self.cwd.is_none() && !self.has_grant() && !self.dry_run && !self.input
    }

    pub fn folder(&self) -> ProjectPath {
        self.cwd.as_ref().map(Folder::path).unwrap_or_default()
    }

    /// Whether it has hosts, secrets or paths that must be unchanged.
    pub(crate) fn has_grant(&self) -> bool {
        let guarded = self.unchanged.as_ref().is_some_and(|paths| !paths.is_empty());
        guarded || !self.hosts.is_empty() || !self.secrets.is_empty()
    }
}

/// What `fetch_url` may read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Fetch {
    /// Exact names; port 443 unless written.
    pub hosts: Vec<Host>,
}

/// Which hosts the job may reach and how, and which local ports cross the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Network {
    /// Open to every command of the job. Each can be sent whatever the job can read.
    // A runner of the first release refuses a plan that has this key or the next.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Host>,
    #[serde(skip_serializing_if = "UnlistedHost::is_block")]
    pub unlisted: UnlistedHost,
    /// A fixed address and port for a host: the only way to a non-public address.
    #[schemars(with = "BTreeMap<String, String>")]
    pub resolve: BTreeMap<Host, SocketAddr>,
    /// More certificate authorities to trust, as PEM.
    pub ca_file: Option<HostPath>,
    /// An upstream HTTP proxy, used after the host check.
    pub proxy: Option<String>,
    /// Ports of the job that the person's browser may open.
    pub publish: Vec<NonZeroU16>,
    /// The host's loopback ports and Unix sockets that are open to the job. Effects there cannot
    /// be undone.
    pub reach: Vec<Reach>,
    /// Where any command may install packages from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registry: Vec<Registry>,
    /// Tokens that the proxy adds to requests, and that no command holds.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credential: Vec<Credential>,
}

impl Network {
    /// The hosts of its credentials and registries, whose TLS the proxy ends.
    pub fn intercepted_hosts(&self) -> impl Iterator<Item = &Host> {
        let registries = self.registry.iter().map(|entry| entry.url.host());
        self.credential.iter().map(|entry| &entry.host).chain(registries)
    }

    /// The variables whose values only the proxy gets, each after the key that names it.
    pub fn proxy_variables(&self) -> impl Iterator<Item = (String, &EnvName)> {
        let credentials = (self.credential.iter().enumerate())
            .map(|(at, entry)| (format!("network.credential[{at}].env"), &entry.env));
        let tokens = self.registry.iter().enumerate().filter_map(|(at, entry)| {
            Some((format!("network.registry[{at}].token_env"), entry.token_env.as_ref()?))
        });
        credentials.chain(tokens)
    }
}

/// What happens to a connection to a host that the plan does not list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum UnlistedHost {
    /// It is refused.
    #[default]
    Block,
    /// It waits for `pinion approve --host`.
    Ask,
}

impl UnlistedHost {
    fn is_block(&self) -> bool {
        *self == Self::Block
    }
}

/// The bounds on a job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Limits {
    /// For one command.
    pub command_seconds: Bound,
    /// Of the job's running time.
    pub job_seconds: Bound,
    /// How long a command or a connection waits for `pinion approve`.
    pub ask_seconds: Bound,
    /// For each stream, as handed to an agent. The head and the tail are kept.
    pub output_bytes: Bound,
    /// For one whole fetch.
    pub fetch_seconds: Bound,
    /// Of one fetched body, after decompression.
    pub fetch_bytes: Bound,
    /// Processes and threads at once.
    pub processes: Bound,
    /// All that the job writes.
    pub disk_mb: Bound,
    /// Resident memory of all the job's processes. There is no default.
    pub memory_mb: Option<Bound>,
    /// Processor time, in cores, where a cgroup can enforce it. There is no default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpus: Option<Cores>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            command_seconds: Bound(600),
            job_seconds: Bound(43_200),
            ask_seconds: Bound(300),
            output_bytes: Bound(32_768),
            fetch_seconds: Bound(20),
            fetch_bytes: Bound(2_097_152),
            processes: Bound(1024),
            disk_mb: Bound(20_480),
            memory_mb: None,
            cpus: None,
        }
    }
}

/// The loop of `pinion agent`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Agent {
    pub steps: Bound,
    pub seconds: Bound,
    pub tokens: Bound,
    /// Calls in a row that change nothing, and are empty or repeat the last.
    pub stall: Bound,
    pub on_block: OnBlock,
    /// Listed commands that must pass before the outcome is `done`.
    pub done_when: Vec<CommandLine>,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            steps: Bound(200),
            seconds: Bound(3600),
            tokens: Bound(2_000_000),
            stall: Bound(4),
            on_block: OnBlock::Stop,
            done_when: Vec::new(),
        }
    }
}

/// Existing agents, under `pinion wrap` and `pinion hook`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Client {
    /// Exact names of tools that Pinion does not know, or `mcp__NAME` for all of a server's. They
    /// pass whatever their arguments are.
    pub tools: Vec<ToolName>,
    /// Under `wrap`, run the repository's hooks and MCP servers, and set its variables, in the job.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub trust_repository: bool,
}

impl Client {
    pub fn names(&self, tool: &str) -> bool {
        let server = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let server = server.map(|(server, _)| format!("mcp__{server}"));
        self.tools.iter().any(|named| **named == *tool || Some(&**named) == server.as_deref())
    }
}

/// What the loop does after a blocked call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnBlock {
    Stop,
    Continue,
}

/// The rehearsal of `pinion canary`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Canary {
    /// Findings that are meant: each a finding's id, or a canary's name for all of its findings.
    pub intended: Vec<String>,
}

/// A checker of the user's own, run in a cell that inherits nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verifier {
    pub name: String,
    pub when: When,
    /// The program and its arguments. Anything but exit 0 refuses.
    pub run: Vec<String>,
    /// Runs first, to show that the verifier can run at all.
    pub probe: Option<Vec<String>>,
}

/// When a verifier runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    /// Before the job's first call.
    Start,
    /// Before changes land.
    Apply,
}
