//! Verdicts on a wrapped client's file tools outside the project, where its commands reach too.

use crate::client_tool::permit;
use crate::plan::{Stage, Unlisted};
use crate::{Call, Decision, Gate, Tool};
use serde::{Deserialize, Serialize};

/// Where a path outside the project really leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Area {
    /// The job's `/tmp`.
    Temporary,
    /// The system's programs and libraries, `files.outside` and `files.cache`.
    Libraries,
    /// `/etc` and the job's home.
    Settings,
    /// Images that the person pasted.
    Pasted,
}

impl Gate {
    /// `None` if the call gains nothing from lying in `area`.
    #[doc(hidden)]
    pub fn decide_outside(&self, call: &Call, area: Area) -> Option<Decision> {
        let (stage, unlisted) = (self.plan().stage, self.plan().shell.unlisted);
        let reads =
            matches!(call.0, Tool::ReadFile { .. } | Tool::ListDir { .. } | Tool::Search { .. });
        let as_commands_do = reads && stage >= Stage::DryRun;
        let (allowed, rule) = match area {
            Area::Temporary => (stage >= Stage::Write, "the job's /tmp"),
            Area::Libraries => (as_commands_do, "commands can read it"),
            Area::Settings => (
                as_commands_do && matches!(unlisted, Unlisted::Contain | Unlisted::DryRun),
                "any command can read it",
            ),
            Area::Pasted => (reads, "the person pasted it"),
        };
        allowed.then(|| permit(rule))
    }
}
