//! A redirect moves a request after its host was checked.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::{host_check, is_guard_call};
use crate::facts::http::{Request, host_parts};
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::spelled;

pub(crate) const RULE: Rule = Rule {
    id: "redirects-followed",
    severity: Severity::Medium,
    summary: "A request to a checked or model-named URL follows redirects",
    fix: "switch redirects off, or check the host of every hop",
    test: "an allowed host that redirects to another is refused",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for request in facts.requests.iter().filter(|r| {
        !facts.browser && r.follows_redirects() && r.setting("event_hooks").given().is_none()
    }) {
        let named = facts.model_url(request);
        let mut sources = Vec::new();
        request.url.trace(|node| {
            sources.push(node);
            host_parts(node).map_or(Step::Follow, Step::Only)
        });
        sources.retain(|source| source.function() == request.call.function());
        let check = host_check(named.as_ref().unwrap_or(&sources), request.call);
        let guards = |check: &Node| {
            named.is_some()
                || check
                    .find(Kind::Call)
                    .all(|call| !facts.summaries.is_indirect(call) || is_guard_call(call))
        };
        if let Some(check) = check
            .map(|(check, _)| check)
            .filter(|check| guards(check) && can_refuse(*check, request.call))
        {
            hits.push(Hit::new(
                request.call,
                "the host is checked once, and a redirect then moves the request",
                vec![check],
            ));
        } else if let Some(flow) = named {
            hits.push(Hit::new(
                request.call,
                "a request to a model-named URL follows redirects to any host",
                flow,
            ));
        } else if facts.agentic && asks_to_follow(request, &sources) {
            hits.push(Hit::new(
                request.call,
                "this asks to follow redirects from whatever URL it is given",
                vec![],
            ));
        }
    }
    hits
}

/// A test of the host that only adjusts the request promises nothing that a redirect could break.
fn can_refuse(check: Node, request: Node) -> bool {
    let branch = check.parent();
    !branch.is(Kind::If)
        || branch.contains(request)
        || branch.leaves()
        || branch.find(Kind::Continue).next().is_some()
}

fn asks_to_follow(request: &Request, sources: &[Node]) -> bool {
    let given = |key| request.setting(key).given().is_some();
    // A private helper gets its addresses from this file, where none came from a model.
    let private =
        |function: Node| function.text().starts_with('_') && function.callers().next().is_some();
    let mut open = sources
        .iter()
        .filter(|s| s.is(Kind::Param) && !s.is_given_literals() && !private(s.function()));
    if given("redirect") {
        return open.next().is_some();
    }
    (given("follow_redirects") || given("allow_redirects"))
        && open.any(|source| spelled(source.text(), "url link uri"))
}
