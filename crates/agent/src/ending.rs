//! How a run ends.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Done,
    Failed,
    Denied,
    Error,
    Timeout,
    Stalled,
    Budget,
    Killed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Ending {
    pub outcome: Outcome,
    /// For a person.
    pub reason: String,
}

impl Outcome {
    pub fn because(self, reason: impl ToString) -> Ending {
        Ending { outcome: self, reason: reason.to_string() }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Denied => "denied",
            Self::Error => "error",
            Self::Timeout => "timeout",
            Self::Stalled => "stalled",
            Self::Budget => "budget",
            Self::Killed => "killed",
        }
    }
}

impl From<pinion_error::Error> for Ending {
    fn from(error: pinion_error::Error) -> Self {
        Outcome::Error.because(error)
    }
}
