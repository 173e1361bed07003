//! A cap that exists on paper.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::loops::{HUGE, Loop};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "loop-nominal-bound",
    severity: Severity::High,
    summary: "A loop has a cap, but it is huge, off by default, or skipped on some path",
    fix: "test a small cap at the top of every turn, and stop on done, error, denial and timeout",
    test: "on each path round the loop, a model that never finishes is stopped at the cap",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for repeat in
        facts.loops.iter().filter(|r| r.agent && !r.bounds.is_empty() && !r.is_driven(facts))
    {
        let weak: Option<Vec<_>> = repeat.bounds.iter().map(|bound| weak(repeat, *bound)).collect();
        hits.extend(weak.and_then(|weak| weak.into_iter().next()));
        hits.extend(skipped(repeat));
    }
    for (at, cap) in facts.unit.root().all().filter_map(|node| setting(facts, node)) {
        let told = || hits.iter().any(|hit| cap.values().iter().any(|v| hit.flow.contains(v)));
        if cap.number().is_some_and(|size| size >= HUGE) && !told() {
            hits.push(Hit::new(
                at,
                "this cap on an agent's turns is too large to stop anything",
                cap.values(),
            ));
        }
    }
    hits
}

/// A cap on an agent whose loop is somewhere else: (the setting, its value).
fn setting<'a>(facts: &Facts, node: Node<'a>) -> Option<(Node<'a>, Node<'a>)> {
    let (name, value) = match node.kind() {
        Kind::Call if node.name() == "stepCountIs" => return Some((node, node.arg(0))),
        Kind::Pair if one_of(node.text(), "recursion_limit recursionLimit") => {
            return Some((node, node.kid(0)));
        }
        _ if !facts.agentic => return None,
        Kind::Pair | Kind::Param => (node.text(), node.kid(0)),
        Kind::Assign if node.function().is_root() => (node.kid(0).name(), node.kid(1)),
        _ => return None,
    };
    if !has_word(name, "max limit")
        || !ends_in(name, "steps turns iter iters iterations rounds round loops")
    {
        return None;
    }
    let given_to = node.ancestors().take(2).find(|outer| outer.is(Kind::Call));
    let agents = if node.is(Kind::Pair) {
        given_to.is_some_and(|call| call.kid(0).mentions("agent* runner crew chat team"))
    } else {
        has_word(name, "agent tool turns") || has_word(node.class().text(), "agent")
    };
    agents.then_some((node, value))
}

const TURNS: &str = "step* turn* iter* round* loop* attempt* retries tries cycles calls";

fn weak<'a>(repeat: &Loop<'a>, bound: Node<'a>) -> Option<Hit<'a>> {
    let compares = |n: &Node| {
        n.is(Kind::Binary)
            && one_of(n.text(), "< <= > >= ==")
            && (n.mentions(TURNS) || n.kids().any(|side| !repeat.steps(side).is_empty()))
    };
    let caps: Vec<_> = if repeat.node.is(Kind::Each) && repeat.node.kid(1).contains(bound) {
        bound.args().take(2).last().into_iter().collect()
    } else {
        let counts = bound.all().filter(compares).filter(|n| {
            !n.mentions("token* time ms chars length len bytes")
                || has_word(n.kid(1).name(), "max*") && ends_in(n.kid(1).name(), TURNS)
        });
        counts.flat_map(Node::kids).filter(|side| repeat.steps(*side).is_empty()).collect()
    };
    caps.into_iter().find_map(|cap| {
        let values = cap.values();
        if let Some(size) = cap.number().filter(|size| *size >= HUGE) {
            let size =
                if size.is_finite() { format!("{size} turns") } else { "infinity".to_owned() };
            return Some(Hit::new(
                bound,
                format!("a cap of {size} does not stop a stuck agent"),
                values,
            ));
        }
        let off = |v: &Node| v.is(Kind::Null) || one_of(v.text(), "0 -1");
        // The code must allow for having no cap, or else something fills it in.
        let tests = bound.ancestors().take_while(|a| *a != repeat.node).filter(|a| a.is(Kind::If));
        let mut tests = tests.map(|branch| branch.kid(0)).chain([bound]).flat_map(Node::all);
        let optional = cap.parent().text() == "=="
            || tests.any(|other| other != cap && other.name() == cap.name());
        let off = values.iter().copied().find(off).filter(|_| {
            optional && has_word(cap.name(), "max* limit") && cap.number().is_none_or(|n| n <= 0.0)
        })?;
        Some(Hit::new(bound, "this cap is off unless a caller sets it", vec![off]))
    })
}

fn skipped<'a>(repeat: &Loop<'a>) -> Option<Hit<'a>> {
    // A count that is kept only in a handler is a count of retries, and has its own paths.
    let handled = |bound: &Node| {
        bound.ancestors().take_while(|a| *a != repeat.node).any(|a| a.is(Kind::Catch))
    };
    let first = repeat.bounds.iter().copied().find(|bound| !handled(bound))?;
    let mut checkpoints = repeat.bounds.clone();
    if !repeat.body().contains(first) {
        // The head tests on every turn, so only the count can be missed.
        let steps: Vec<_> = first.all().flat_map(|part| repeat.steps(part)).collect();
        if steps.is_empty()
            || steps.iter().any(|step| !repeat.body().contains(*step))
            || first.mentions("time deadline len length")
        {
            return None;
        }
        checkpoints.extend(steps);
    }
    checkpoints.extend(repeat.finishes());
    let escape = repeat.skips(&checkpoints)?;
    if escape.is(Kind::Continue) {
        let message = "this `continue` starts another turn without passing the loop's cap";
        return (escape.id > repeat.work.id)
            .then(|| Hit::new(escape, message, vec![repeat.work, first]));
    }
    Some(Hit::new(
        repeat.node,
        "a turn of this loop can finish without passing its cap",
        vec![repeat.work, first],
    ))
}
