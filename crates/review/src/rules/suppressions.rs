//! The rules about suppressions. `suppress` reports them as it reads the comments.

use super::Rule;
use crate::report::Severity;

pub(crate) const BAD: Rule = Rule {
    id: "bad-suppression",
    severity: Severity::Medium,
    summary: "A suppression has no reason, or names no rule that can be suppressed",
    fix: "write `pinion: allow(RULE) REASON`, or remove the comment",
    test: "the one that the suppressed rule asks for",
    check: |_| Vec::new(),
};

pub(crate) const NEW: Rule = Rule {
    id: "new-suppression",
    severity: Severity::Medium,
    summary: "A change suppresses a finding",
    fix: "fix the finding, or have a person agree to the reason",
    test: "the one that the suppressed rule asks for",
    check: |_| Vec::new(),
};
