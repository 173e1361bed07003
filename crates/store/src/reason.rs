//! The `reason` of an answer that is not `ok`. The spellings are a contract.

use pinion_gate::Reason;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReasonCode {
    NotFound,
    NoMatch,
    ManyMatches,
    Binary,
    NotUtf8,
    TooLarge,
    BadPattern,
    Io,
    Fetch,
    /// The edit would lose or unmask a secret in the file.
    Secret,
    /// The plan gives the command a variable that is not set.
    SecretUnset,
    Limit,
    Cancelled,
    Killed,
    Sandbox,
    Log,
    #[serde(untagged)]
    Blocked(Reason),
    #[serde(untagged)]
    Remote(RemoteReason),
    /// From a runner or a supervisor of a later release.
    #[serde(untagged)]
    Unknown(String),
}

impl ReasonCode {
    /// Whether the fault lies in the job's set-up, so that no other call of the agent's can mend it.
    pub fn needs_a_person(&self) -> bool {
        matches!(self, Self::Log | Self::Sandbox | Self::SecretUnset | Self::Remote(_))
    }
}

macro_rules! remote_reasons {
    ($($variant:ident = $spelled:literal,)*) => {
        /// How an exchange with a runner failed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum RemoteReason {
            $(#[serde(rename = $spelled)] $variant,)*
        }

        impl RemoteReason {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $spelled,)*
                }
            }
        }
    };
}

remote_reasons! {
    Unreachable = "remote-unreachable",
    Gone = "remote-gone",
    Silent = "remote-silent",
    Slow = "remote-slow",
    TooLarge = "remote-too-large",
    Empty = "remote-empty",
    Redirect = "remote-redirect",
    Token = "remote-token",
    Refused = "remote-refused",
    Schema = "remote-schema",
    ExitCode = "remote-exit-code",
    Signature = "remote-signature",
    Replay = "remote-replay",
    Altered = "remote-altered",
    PathClimbs = "remote-path-climbs",
    PathAbsolute = "remote-path-absolute",
    PathLink = "remote-path-link",
    Disk = "remote-disk",
    Local = "remote-local",
    Secret = "remote-secret",
    Ended = "remote-ended",
}

impl fmt::Display for ReasonCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_value(self).map_err(|_| fmt::Error)?;
        f.pad(json.as_str().ok_or(fmt::Error)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_code_is_one_word_both_ways() {
        for (word, code) in [
            ("secret-unset", ReasonCode::SecretUnset),
            ("not-utf8", ReasonCode::NotUtf8),
            ("hidden", ReasonCode::Blocked(Reason::Hidden)),
            ("remote-exit-code", ReasonCode::Remote(RemoteReason::ExitCode)),
            ("of-tomorrow", ReasonCode::Unknown("of-tomorrow".into())),
        ] {
            assert_eq!(code.to_string(), word);
            assert_eq!(serde_json::from_value::<ReasonCode>(word.into()).unwrap(), code);
        }
    }
}
