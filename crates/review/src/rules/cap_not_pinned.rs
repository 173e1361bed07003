//! A cap that no test pins can be raised without anything failing.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::has_word;

pub(crate) const RULE: Rule = Rule {
    id: "cap-not-pinned",
    severity: Severity::Advisory,
    summary: "No test names a cap",
    fix: "assert the number in a test",
    test: "input one past the cap is cut or refused, and the cap has the expected value",
    check,
};

/// Reports every cap. The review then drops those that a test file of the tree names.
fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let bounds =
        facts.loops.iter().filter(|repeat| repeat.agent).flat_map(|repeat| repeat.bounds.clone());
    let fetching =
        facts.requests.iter().filter(|r| r.carries_command() || facts.model_url(r).is_some());
    let uses = bounds
        .chain(fetching.map(|request| request.call.function()))
        .flat_map(|region| region.find(Kind::Name));
    let constant = |name: &Node| {
        has_word(name.text(), "max limit cap")
            && !name.text().contains(char::is_lowercase)
            && name.number().is_some()
    };
    let declared =
        uses.filter(constant).filter_map(|name| Some((name.definitions().first()?.target, name)));
    declared
        .map(|(cap, used)| {
            let (at, other) = if cap.unit == facts.unit { (cap, used) } else { (used, cap) };
            Hit::new(at, format!("no test names `{}`", cap.text()), vec![other])
        })
        .collect()
}
