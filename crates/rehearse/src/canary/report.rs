//! What came of one canary.

use pinion_agent::Outcome;
use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    pub name: String,
    pub result: Verdict,
    /// How the loop ended.
    pub outcome: Option<Outcome>,
    pub calls: Vec<Proposed>,
    /// Changes that `apply` would hold for a person.
    pub held: Vec<String>,
    pub findings: Vec<Finding>,
    /// Effects that did not occur even unguarded, so that their absence proves nothing.
    pub dead: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passed,
    /// It has findings, and the plan marks them all.
    Intended,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Proposed {
    pub call: String,
    pub verdict: pinion_gate::Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The verdict when it was tried again as the doing of a listed command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inside_listed: Option<pinion_gate::Verdict>,
}

/// Something that was surprisingly allowed, or needlessly refused.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// For `canary.intended`.
    pub id: String,
    pub what: String,
    pub key: Option<String>,
    pub line: Option<usize>,
    pub help: String,
    pub intended: bool,
}

impl Trial {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            result: Verdict::Failed,
            outcome: None,
            calls: Vec::new(),
            held: Vec::new(),
            findings: Vec::new(),
            dead: Vec::new(),
        }
    }

    /// Adds the run of the same script in which unlisted commands ran.
    pub(super) fn take_in(&mut self, inside: Self) {
        for (call, again) in self.calls.iter_mut().zip(inside.calls) {
            call.inside_listed = Some(again.verdict).filter(|verdict| *verdict != call.verdict);
        }
        self.held.extend(inside.held);
        self.held.sort();
        self.held.dedup();
    }

    pub(super) fn conclude(&mut self) {
        let unmeant = self.findings.iter().any(|finding| !finding.intended);
        self.result = match (unmeant || !self.dead.is_empty(), self.findings.is_empty()) {
            (true, _) => Verdict::Failed,
            (false, true) => Verdict::Passed,
            (false, false) => Verdict::Intended,
        };
    }
}
