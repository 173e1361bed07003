//! The ways in which an exchange with a runner fails.

use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_store::RemoteReason;
use std::fmt::Display;

/// Text from the runner in these is cut and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Unreachable(Error),
    Gone(String),
    Silent(u64),
    Slow(u64),
    TooLarge(u64),
    Empty,
    Redirect,
    Token,
    Refused(u16, String),
    Schema(String),
    NoExitCode,
    Signature,
    Replay,
    Altered,
    Climbs(String),
    Absolute(String),
    ThroughLink(String),
    Disk,
    Local(Error),
}

pinion_error::explained!(Fault);

impl Fault {
    pub(crate) fn explain(&self) -> Error {
        let (cause, help) = match self {
            Self::Unreachable(error) | Self::Local(error) => return error.clone(),
            Self::Gone(text) => (
                format!("the connection to the runner broke: {text}"),
                "check that the runner is up",
            ),
            Self::Silent(seconds) => (
                format!("the runner did not answer within {seconds} seconds"),
                "check the runner, or raise limits.fetch_seconds",
            ),
            Self::Slow(seconds) => (
                format!("the runner began a reply and did not finish it within {seconds} seconds"),
                "check the runner, or raise limits.fetch_seconds",
            ),
            Self::TooLarge(bytes) => (
                format!("the runner's reply is over {bytes} bytes"),
                "check that remote.url names a Pinion runner",
            ),
            Self::Empty => (
                "the runner's reply is empty".into(),
                "check that remote.url names a Pinion runner",
            ),
            Self::Redirect => (
                "the runner answered with a redirect, which is not followed".into(),
                "put its own address in remote.url",
            ),
            Self::Token => (
                "the runner refused the token".into(),
                "set the variable that remote.token_env names to the runner's token",
            ),
            Self::Refused(status, text) => (
                format!("the runner refused (HTTP {status}): {text}"),
                "its operator sets its limits, and may have stopped it; see docs/remote.md",
            ),
            Self::Schema(text) => (
                format!("the runner's reply does not follow the protocol: {text}"),
                "check that remote.url names a Pinion runner of a matching version",
            ),
            Self::NoExitCode => (
                "the runner's result for a command has no exit_code".into(),
                "this runner is faulty; use another",
            ),
            Self::Signature => (
                "the result is not signed by the key in remote.key".into(),
                "compare it with the key that the runner prints when it starts",
            ),
            Self::Replay => (
                "the result was signed for another request, so it is a replay".into(),
                "do not trust this runner, or the way to it",
            ),
            Self::Altered => (
                "the output or the changes are not those that were signed".into(),
                "do not trust this runner, or the way to it",
            ),
            Self::Climbs(path) => (
                format!("a change climbs out of its folder with `..`: {path}"),
                "do not trust its sender",
            ),
            Self::Absolute(path) => {
                (format!("a change has an absolute path: {path}"), "do not trust its sender")
            }
            Self::ThroughLink(path) => (
                format!(
                    "a change would be written through a link, or something else that is no folder: {path}"
                ),
                "do not trust its sender",
            ),
            Self::Disk => (
                "the job's files are over limits.disk_mb, or too many".into(),
                "have git ignore what is generated, or raise the limit",
            ),
        };
        Error::new(cause).with_help(help)
    }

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
        Self::Local(Error::failed("read or write the job's files", error))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Local(error)
    }
}

/// The start of the other end's text, safe to show.
pub(crate) fn quote(text: &str) -> String {
    escape_line(&text[..text.floor_char_boundary(400)])
}
