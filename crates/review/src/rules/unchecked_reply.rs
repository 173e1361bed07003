//! A remote runner's reply is not ground truth.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "unchecked-reply",
    severity: Severity::Advisory,
    summary: "A runner's reply is used without a check of its shape",
    fix: "require the fields and their types, and fail on anything else",
    test: "a reply with a missing or mistyped field is an error",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let remote = facts.requests.iter().filter(|request| request.carries_command());
    let unchecked = remote.filter_map(|request| {
        let later = || {
            request.call.function().all().filter(|node| node.span().end > request.call.span().end)
        };
        let decodes = |node: &Node| {
            node.is(Kind::Call)
                && (one_of(node.name(), "json loads")
                    || node.receiver().name() == "JSON" && node.name() == "parse")
        };
        let decoded = later().find(decodes)?;
        let inspects = |node: Node| {
            node.is(Kind::If) && node.id > decoded.id && node.kid(1).leaves()
                || node.is(Kind::Call)
                    && !decodes(&node)
                    && has_word(node.name(), "validate* parse schema")
        };
        (!later().any(inspects)).then(|| {
            Hit::new(
                decoded,
                "whatever the runner sends is passed on as a result",
                vec![request.call],
            )
        })
    });
    unchecked.collect()
}
