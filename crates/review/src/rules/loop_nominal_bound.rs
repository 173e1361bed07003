//! A cap that exists on paper.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::loops::{HUGE, Loop};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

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
    for &call in facts.calls.iter().filter(|_| facts.agentic) {
        let options =
            call.kids().chain(call.args().filter(|a| a.is(Kind::Dict)).flat_map(Node::kids));
        let caps = options.filter(|o| {
            o.is(Kind::Pair)
                && has_word(o.text(), "max limit")
                && has_word(o.text(), "steps turns iter iterations rounds round recursion")
        });
        let huge = caps.filter(|cap| {
            cap.kid(0).number().is_some_and(|n| n >= HUGE)
                && call.kid(0).mentions("agent* runner crew chat team")
        });
        hits.extend(huge.map(|cap| {
            Hit::new(cap, "this cap on an agent's turns is too large to stop anything", vec![])
        }));
    }
    hits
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
        let counts = bound
            .all()
            .filter(compares)
            .filter(|n| !n.mentions("token* time ms chars length len bytes"));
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
        let off = |v: &Node| {
            (v.is(Kind::Null) || v.is(Kind::Num) && one_of(v.text(), "0 -1"))
                && v.parent().is(Kind::Param)
        };
        let off = values.iter().copied().find(off).filter(|_| {
            has_word(cap.name(), "max* limit") && cap.number().is_none_or(|n| n <= 0.0)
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
