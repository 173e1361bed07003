//! What the gate answers.

use serde::{Deserialize, Serialize};
use std::fmt;

/// What happens to a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The plan lists it.
    Allow,
    /// Unlisted; it runs in the job, with no grant.
    Contain,
    /// It runs, and its changes are dropped.
    DryRun,
    /// It waits for a person.
    Ask,
    /// It is refused.
    Block,
}

/// Why a call got its verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    InPlan,
    NotInPlan,
    Stage,
    OutsideProject,
    OutsideWrite,
    Hidden,
    Protected,
    Delete,
    Scheme,
    Userinfo,
    Host,
    Address,
    Redirect,
    ChangedInput,
    NeedsWrap,
    UnknownTool,
    BadCall,
    Request,
    TooYoung,
    ClientRule,
}

impl Reason {
    /// The fixed sentence that an agent gets. It never holds any of the call's text.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::InPlan => "The plan allows this call.",
            Self::NotInPlan => "The plan does not list this command. Only a person can add it.",
            Self::Stage => "The plan's stage does not allow this kind of call.",
            Self::OutsideProject => "The path leads outside the project.",
            Self::OutsideWrite => "The plan does not allow writing to this path.",
            Self::Hidden => "This path is hidden from the job.",
            Self::Protected => "The plan and git's own files cannot be changed with file tools.",
            Self::Delete => "The plan does not allow deleting the project's files.",
            Self::Scheme => "Only https addresses can be fetched.",
            Self::Userinfo => "An address with a user name or password cannot be fetched.",
            Self::Host => "The plan does not list this host and port.",
            Self::Address => "The host's address is not public, and the plan does not give it.",
            Self::Redirect => "The server answered with a redirect, which is not followed.",
            Self::Request => "The plan does not allow this request to this host.",
            Self::TooYoung => "The release is not old enough for the plan.",
            Self::ClientRule => "A deny rule in the client's settings forbids this command.",
            Self::ChangedInput => "The job changed a file that this command must find unchanged.",
            Self::NeedsWrap => {
                "This call needs a sandbox. A person can start one with pinion wrap."
            }
            Self::UnknownTool => {
                "The plan allows no tool of this name. Pinion's own are in lower case; a person can name a client's in client.tools."
            }
            Self::BadCall => {
                "This is not a valid call: it is too long or not one JSON object, or an argument is missing, unknown, empty or of the wrong type. Names are in lower case."
            }
        }
    }
}

/// Both enums are shown as their JSON spelling, which is the contract.
fn spell(value: &impl Serialize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let json = serde_json::to_value(value).map_err(|_| fmt::Error)?;
    f.pad(json.as_str().ok_or(fmt::Error)?)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        spell(self, f)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        spell(self, f)
    }
}

/// The gate's no.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    reason: Reason,
    rule: String,
}

impl Refusal {
    #[doc(hidden)]
    pub fn new(reason: Reason, rule: impl Into<String>) -> Self {
        Self { reason, rule: rule.into() }
    }

    /// The reason code, which an agent may see.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The rule that decided. It is for a person, and may quote the call.
    pub fn rule(&self) -> &str {
        &self.rule
    }
}
