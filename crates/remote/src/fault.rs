//! The ways in which an exchange with a runner fails.

use pinion_gate::text::escape_line;
use pinion_store::RemoteReason;
use std::fmt::Display;

/// Text from the runner in these is cut and escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Unreachable(String),
    #[error("the connection to the runner broke: {0}\nhelp: check that the runner is up")]
    Gone(String),
    #[error(
        "the runner did not answer within {0} seconds\nhelp: check the runner, or raise limits.fetch_seconds"
    )]
    Silent(u64),
    #[error(
        "the runner began a reply and did not finish it within {0} seconds\nhelp: check the runner, or raise limits.fetch_seconds"
    )]
    Slow(u64),
    #[error(
        "the runner's reply is over {0} bytes\nhelp: check that remote.url names a Pinion runner"
    )]
    TooLarge(u64),
    #[error("the runner's reply is empty\nhelp: check that remote.url names a Pinion runner")]
    Empty,
    #[error(
        "the runner answered with a redirect, which is not followed\nhelp: put its own address in remote.url"
    )]
    Redirect,
    #[error(
        "the runner refused the token\nhelp: set the variable that remote.token_env names to the runner's token"
    )]
    Token,
    #[error(
        "the runner refused (HTTP {0}): {1}\nhelp: its operator sets its limits, and may have stopped it; see docs/remote.md"
    )]
    Refused(u16, String),
    #[error(
        "the runner's reply does not follow the protocol: {0}\nhelp: check that remote.url names a Pinion runner of a matching version"
    )]
    Schema(String),
    #[error(
        "the runner's result for a command has no exit_code\nhelp: this runner is faulty; use another"
    )]
    NoExitCode,
    #[error(
        "the result is not signed by the key in remote.key\nhelp: compare it with the key that the runner prints when it starts"
    )]
    Signature,
    #[error(
        "the result was signed for another request, so it is a replay\nhelp: do not trust this runner, or the way to it"
    )]
    Replay,
    #[error(
        "the output or the changes are not those that were signed\nhelp: do not trust this runner, or the way to it"
    )]
    Altered,
    #[error("a change climbs out of its folder with `..`: {0}\nhelp: do not trust its sender")]
    Climbs(String),
    #[error("a change has an absolute path: {0}\nhelp: do not trust its sender")]
    Absolute(String),
    #[error(
        "a change would be written through a link, or something else that is no folder: {0}\nhelp: do not trust its sender"
    )]
    ThroughLink(String),
    #[error(
        "the job's files are over limits.disk_mb, or too many\nhelp: have git ignore what is generated, or raise the limit"
    )]
    Disk,
    #[error("{0}")]
    Local(String),
}

impl Fault {
    /// The `reason` of the answer.
    pub fn reason(&self) -> RemoteReason {
        match self {
            Self::Unreachable(_) => RemoteReason::Unreachable,
            Self::Gone(_) => RemoteReason::Gone,
            Self::Silent(_) => RemoteReason::Silent,
            Self::Slow(_) => RemoteReason::Slow,
            Self::TooLarge(_) => RemoteReason::TooLarge,
            Self::Empty => RemoteReason::Empty,
            Self::Redirect => RemoteReason::Redirect,
            Self::Token => RemoteReason::Token,
            Self::Refused(..) => RemoteReason::Refused,
            Self::Schema(_) => RemoteReason::Schema,
            Self::NoExitCode => RemoteReason::ExitCode,
            Self::Signature => RemoteReason::Signature,
            Self::Replay => RemoteReason::Replay,
            Self::Altered => RemoteReason::Altered,
            Self::Climbs(_) => RemoteReason::PathClimbs,
            Self::Absolute(_) => RemoteReason::PathAbsolute,
            Self::ThroughLink(_) => RemoteReason::PathLink,
            Self::Disk => RemoteReason::Disk,
            Self::Local(_) => RemoteReason::Local,
        }
    }

    pub(crate) fn schema(cause: impl Display) -> Self {
        Self::Schema(quote(&cause.to_string()))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Local(format!("could not read or write the job's files: {error}"))
    }
}

impl From<pinion_error::Error> for Fault {
    fn from(error: pinion_error::Error) -> Self {
        Self::Local(error.to_string())
    }
}

impl From<Fault> for pinion_error::Error {
    fn from(fault: Fault) -> Self {
        Self::new(fault.to_string())
    }
}

/// The start of the other end's text, safe to show.
pub(crate) fn quote(text: &str) -> String {
    escape_line(&text[..text.floor_char_boundary(400)])
}
