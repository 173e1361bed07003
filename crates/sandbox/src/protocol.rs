//! What the host says to a cell's init and reapers, and what they answer.

use crate::Error;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

/// The name under which this program runs as a cell's init.
pub const INIT_NAME: &std::ffi::CStr = c"pinion-init";

/// The name under which it runs as the monitor of a cell without namespaces.
pub const MONITOR_NAME: &std::ffi::CStr = c"pinion-monitor";

/// The name under which it adds mounts to a cell that runs.
pub const MOUNTER_NAME: &std::ffi::CStr = c"pinion-mounter";

/// Init's answer to the [`Spec`](crate::Spec). One descriptor comes with each handle.
pub type Ready = Result<(Enforced, Vec<Handle>), Error>;

/// What really confines a cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enforced {
    pub level: crate::Level,
    /// The Landlock version in force, if the kernel has it.
    pub landlock: Option<u32>,
    /// Whether the kernel bounds processes. If not, they can only be watched.
    pub process_limit: bool,
    /// False below another seccomp listener. The project's folders then cannot be renamed.
    pub listens: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handle {
    UserNamespace,
    MountNamespace,
    Proc,
    /// The top of a writable mount.
    Tree(OsString),
    /// The configuration context of an overlay, to refresh it with.
    Overlay,
    /// The file system in memory that takes a mount's changes.
    Store(OsString),
    Listener,
}

/// A request to init. Each but the first is answered with a `Result<(), Error>`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Start a reaper that serves the attached channel. A failure is told on that channel.
    /// A second descriptor is the `cgroup.procs` of a cgroup for it to join.
    Reaper,
    /// Answers with a pseudo-terminal's two ends.
    Terminal,
    /// Answers with a connection to this port of the cell's loopback.
    Connect(u16),
    /// End every process but init.
    Empty,
}

/// A request to a reaper.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The first of these that can be started. Attached are its output, its errors and, if it has any, its input.
    Run(Vec<Program>),
    /// For the command's process group.
    Signal(i32),
    /// End the command and all that it started.
    Kill,
}

/// A command to start in a cell.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    /// The first is looked up in the `PATH` of `env`, unless it holds a slash.
    pub args: Vec<OsString>,
    /// The whole environment.
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
}

/// A reaper's one answer to [`Order::Run`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Ended {
    pub exit: Result<Exit, Error>,
    /// Whether the command left nothing running, so that the reaper can serve another.
    pub idle: bool,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// As a shell reports it.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}
