//! A secret in a file that every agent, and every clone, can read.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::report::Severity;
use crate::secret::written_in;

pub(crate) const RULE: Rule = Rule {
    id: "literal-secret",
    severity: Severity::High,
    summary: "An agent's settings, or an MCP server's, hold a secret as it is",
    fix: "revoke the secret, and refer to an environment variable in its place",
    test: "a search of the repository for the secret finds nothing",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    // A workflow's literal passwords are those of the throwaway services that it starts.
    if !facts.unit.language.is_settings() || facts.is_workflow() {
        return Vec::new();
    }
    let written = facts.unit.root().all().filter(|value| written_in(*value).is_some());
    written
        .map(|value| Hit::new(value, "this secret is written out in the settings", vec![]))
        .collect()
}
