//! A deleted check, even where what it protected is in another file.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::is_guard_call;
use crate::ir::Kind;
use crate::report::Severity;
use crate::words::has_word;

pub(crate) const RULE: Rule = Rule {
    id: "guard-removed",
    severity: Severity::High,
    summary: "A check that the base had is gone",
    fix: "put the check back, or say in the change what replaces it",
    test: "the input that the check refused is still refused",
    check,
};

/// Reports every guard. A comparison keeps those of the base that the new tree lacks.
fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let calls = facts.calls.iter().copied().filter(|call| is_guard_call(*call));
    let calls = calls.map(|call| {
        (call, if call.name() == "has" { call.receiver().name() } else { call.name() })
    });
    let members = facts.unit.root().find(Kind::Binary).filter(|test| {
        test.text() == "not in"
            && has_word(test.kid(1).name(), "allow* whitelist* trusted permitted")
    });
    let guards = calls.chain(members.map(|test| (test, test.kid(1).name())));
    guards.map(|(at, name)| Hit::new(at, format!("the check `{name}` is gone"), vec![])).collect()
}
