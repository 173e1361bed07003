//! A loop that only the other side can end.

use super::{Hit, Rule};
use crate::facts::loops::Loop;
use crate::facts::{Facts, effect};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::has_word;

pub(crate) const RULE: Rule = Rule {
    id: "loop-unbounded",
    severity: Severity::High,
    summary: "A loop of model calls, tool calls or retries has no cap on turns, cost or time",
    fix: "count the turns, and stop with a visible failure at a small cap or a deadline",
    test: "against a model or server that never finishes, the loop ends by itself",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let open = facts.loops.iter().filter(|repeat| {
        repeat.bounds.is_empty() && !repeat.is_driven(facts) && !is_timed(repeat.node)
    });
    let mut hits: Vec<_> = open.filter_map(|repeat| describe(facts, repeat)).collect();
    hits.extend(facts.calls.iter().filter_map(|call| recursion(facts, *call)));
    hits
}

fn is_timed(repeat: Node) -> bool {
    repeat.ancestors().any(|outer| {
        outer.is(Kind::With)
            && outer
                .kid(0)
                .find(Kind::Call)
                .any(|c| has_word(c.name(), "timeout after") && c.name() != "ClientTimeout")
    })
}

/// Whether the loop runs until something outside it switches it off.
fn is_service(repeat: &Loop) -> bool {
    let off = "running stop stopped stopping shutdown should closed closing";
    let (head, body) = (repeat.node.kid(0), repeat.body());
    let switch = head.is(Kind::Attr)
        && head.kid(0).is_self()
        && !body.find(Kind::Assign).any(|set| set.kid(0).name() == head.name());
    let exits = || body.own().filter(|branch| branch.is(Kind::If) && repeat.exits(*branch));
    let told = !repeat.agent
        && exits().next().is_some()
        && exits().all(|branch| branch.kid(0).mentions(off))
        && body.own().all(|node| !node.is(Kind::Return) || !node.kid(0).exists());
    head.mentions(off) || switch || told
}

fn describe<'a>(facts: &Facts<'a>, repeat: &Loop<'a>) -> Option<Hit<'a>> {
    let body = repeat.body();
    let pages = repeat.node.mentions("cursor page pages offset paginat*");
    let sleeps = body.find(Kind::Call).any(|call| has_word(call.name(), "sleep delay timeout"));
    let ends = repeat.exits(body);
    let service = is_service(repeat);
    if repeat.node.mentions("retried attempted") {
        return None;
    }
    // With no way round, or as a service that is meant to run on, it is not waiting to finish.
    repeat.skips(&[])?;
    // A short pause after a call that every turn makes is no schedule.
    let pauses = body.find(Kind::Call).any(|call| {
        call.name() == "sleep" && call.arg(0).number().is_some_and(|seconds| seconds < 60.0)
    });
    let mut around = repeat.work.ancestors().take_while(|outer| *outer != repeat.node);
    let always = around.all(|outer| {
        !outer.is_loop() && (!outer.is(Kind::If) || outer.kid(0).contains(repeat.work))
    });
    let streams = sleeps && body.own().any(|node| node.text() == "yield");
    let idles = body.find(Kind::Continue).any(|jump| jump.id < repeat.work.id && repeat.owns(jump));
    let serves = service && (!always || idles && sleeps) && body.mentions("sleep wait poll*");
    // Much that a service or a restart does asks a model somewhere deep down.
    let handled: Vec<_> =
        body.find(Kind::Catch).map(|handler| handler.kid(0)).flat_map(Node::kids).collect();
    let incidental = facts.summaries.is_indirect(repeat.work)
        && (service || repeat.skips(&handled).is_none() && !body.mentions("retr* attempt* sleep"));
    if serves || incidental || streams && !repeat.agent {
        return None;
    }
    let message = if repeat.agent && (ends || !sleeps || pauses && always && !service) {
        "this loop calls a model or its tools, and nothing caps its turns"
    } else if facts.agentic
        && ends
        && !pages
        && !service
        && (sleeps || body.find(Kind::Catch).any(|handler| !repeat.exits(handler)))
    {
        "this loop repeats a request until the other side gives way, with no cap or deadline"
    } else {
        return None;
    };
    Some(Hit::new(repeat.node, message, vec![repeat.work]))
}

/// A function that asks a model and then calls itself, even through another, is a loop too.
fn recursion<'a>(facts: &Facts<'a>, call: Node<'a>) -> Option<Hit<'a>> {
    let (function, next) = (call.function(), call.callee()?);
    // A call for each part of the function's own argument ends with the parts.
    let for_each_part = |outer: Node| {
        outer.is(Kind::Each)
            && outer.kid(1).values().first().is_some_and(|whole| whole.is(Kind::Param))
    };
    if facts.effect(call) & effect::MODEL == 0
        || call.ancestors().any(for_each_part)
        || next != function && !function.callers().any(|back| back.function() == next)
    {
        return None;
    }
    // Two functions that merely fall back on each other are no agent's turn.
    if next != function && ![function, next].iter().any(|f| f.mentions("tool tools action actions"))
    {
        return None;
    }
    let asks = |other: &Node| {
        other.is(Kind::Call)
            && other.callee().is_none_or(|helper| helper != function && helper != next)
            && facts.effect(*other) & effect::MODEL != 0
    };
    let work = function.own().find(asks).filter(|work| work.id < call.id)?;
    let counts = |node: Node| {
        let words = "depth attempt* retries retry retried max remaining budget limit iteration* count counter tries failures fallback";
        has_word(node.label(), words) && !has_word(node.label(), "tokens")
    };
    let counted = function.all().chain(next.all()).any(counts);
    // A handler that changes a setting and tries again has removed the error's cause.
    let adjusts = |handler: Node| {
        handler.is(Kind::Catch)
            && handler.find(Kind::Assign).any(|set| set.kid(0).kid(0).is_self() && set.id < call.id)
    };
    let switched = call.ancestors().any(adjusts)
        || call.kids().any(|argument| argument.is(Kind::Bool) || argument.kid(0).is(Kind::Bool));
    (!counted
        && !switched
        && [function, next].iter().all(|f| facts.doing(*f, effect::INPUT).is_none()))
    .then(|| {
        Hit::new(
            call,
            "this function asks a model and calls itself, and nothing caps the depth",
            vec![work],
        )
    })
}
