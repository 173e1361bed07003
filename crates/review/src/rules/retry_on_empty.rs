//! Treating silence as a reason to try again.

use super::{Hit, Rule};
use crate::facts::loops::Loop;
use crate::facts::{Facts, effect};
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "retry-on-empty",
    severity: Severity::Medium,
    summary: "Empty output starts another turn instead of counting as a failure",
    fix: "count empty results in a row, and fail visibly after a few",
    test: "a tool or model that always answers with nothing ends the loop with an error",
    check,
};

const MESSAGE: &str = "an empty result starts another turn, and nothing counts how often";
/// A loop of at most this many turns is itself the count of retries.
const FEW: f64 = 10.0;

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for repeat in facts.loops.iter().filter(|repeat| {
        (repeat.agent || facts.agentic && repeat.bounds.is_empty())
            && !repeat.is_driven(facts)
            && !counts_retries(repeat)
    }) {
        let head = emptiness(repeat.node.kid(0))
            .filter(|_| repeat.bounds.is_empty())
            .map(|value| (repeat.node, value));
        let branches = repeat.body().own().filter(|node| node.is(Kind::If));
        let branches = branches.filter_map(|branch| Some((branch, retried(repeat, branch)?)));
        let reads = repeat.body().own().filter_map(|node| Some((node, first_of(repeat, node)?)));
        for (at, value) in head.into_iter().chain(branches).chain(reads) {
            let produced = |node: Node| {
                facts.effect(node) & !effect::INPUT != 0
                    && node.is(Kind::Call)
                    && repeat.node.contains(node)
            };
            let flow = value.trace(|node| if produced(node) { Step::Found } else { Step::Follow });
            let flag = !has_word(value.label(), OUTPUT) || has_word(value.label(), "is has should");
            hits.extend(flow.filter(|_| !flag).map(|flow| Hit::new(at, MESSAGE, flow)));
        }
    }
    let again = facts.calls.iter().filter(|call| call.callee() == Some(call.function()));
    hits.extend(again.filter_map(|call| recursion(facts, *call)));
    hits
}

/// The value whose emptiness sends this branch round the loop again.
fn retried<'a>(repeat: &Loop<'a>, branch: Node<'a>) -> Option<Node<'a>> {
    let (test, taken) = (branch.kid(0), branch.kid(1));
    let compared = |set: Node| {
        let mut tests = repeat.node.find(Kind::Binary).filter(|t| one_of(t.text(), "< <= > >= =="));
        tests.any(|test| test.kids().any(|side| side.name() == set.kid(0).name()))
    };
    let counted = repeat.exits(taken)
        || taken.find(Kind::Assign).any(|set| {
            let once = set.kid(1).is(Kind::Bool)
                && test.all().any(|read| read.name() == set.kid(0).name());
            once || set.text() == "+=" && compared(set)
        });
    let last = repeat.body().kids().last() == Some(branch) && repeat.exits(branch.kid(2));
    let again = last || taken.kids().any(|last| last.is(Kind::Continue) && repeat.owns(last));
    if !counted && again {
        return emptiness(test);
    }
    // Raising is no way out if the loop's own handler swallows it.
    let swallows = |attempt: Node| {
        attempt.is(Kind::Try)
            && attempt.kid(0).contains(branch)
            && attempt.kid(1).kid(0).exists()
            && !repeat.exits(attempt.kid(1))
    };
    let raises = repeat.bounds.is_empty() && taken.kids().any(|last| last.is(Kind::Throw));
    if raises && repeat.body().kids().any(swallows) {
        return emptiness(test);
    }
    let mut around = branch.ancestors().take_while(|outer| *outer != repeat.node);
    let only_way_out = repeat.bounds.is_empty()
        && around.all(|outer| matches!(outer.kind(), Kind::Block | Kind::Try))
        && repeat.exits(taken)
        && !repeat.exits(branch.kid(2))
        && !branch.following().any(|later| repeat.exits(later));
    let filled = match test.text() {
        "and" => test.kid(1),
        "or" => test.kid(0),
        "!=" if test.kid(1).is_empty_literal() => test.kid(0),
        ">" if test.kid(1).text() == "0" => test.kid(0),
        _ => test,
    };
    only_way_out.then(|| subject(filled))
}

/// The list whose first element a `try` takes, when a swallowed error starts another turn.
fn first_of<'a>(repeat: &Loop<'a>, attempt: Node<'a>) -> Option<Node<'a>> {
    let (body, handlers) = (attempt.kid(0), attempt.kid(1));
    let catches =
        |handler: Node| handler.text().is_empty() || one_of(handler.text(), "Exception IndexError");
    let retries = attempt.is(Kind::Try)
        && repeat.bounds.is_empty()
        && !body.contains(repeat.work)
        && repeat.exits(body)
        && !repeat.exits(handlers)
        && handlers.kids().any(catches);
    let first = retries.then(|| body.find(Kind::Index).find(|index| index.kid(1).text() == "0"))?;
    first.map(|index| index.kid(0))
}

/// A function that answers an empty result by calling itself.
fn recursion<'a>(facts: &Facts<'a>, call: Node<'a>) -> Option<Hit<'a>> {
    let branch = call
        .ancestors()
        .find(|node| node.is(Kind::If))
        .filter(|branch| branch.kid(1).contains(call))?;
    let value = emptiness(branch.kid(0)).filter(|value| has_word(value.label(), OUTPUT))?;
    let asked = |node: Node| {
        node.is(Kind::Call) && facts.effect(node) & (effect::MODEL | effect::TOOL) != 0
    };
    let flow = value.trace(|node| if asked(node) { Step::Found } else { Step::Follow })?;
    (!call.function().mentions("depth attempt* retr* tries count"))
        .then(|| Hit::new(branch, MESSAGE, flow))
}

const OUTPUT: &str = "stdout output content text response reply result results answer out resp res rsp observation completion message code choices candidates";

fn counts_retries(repeat: &Loop) -> bool {
    let head = repeat.node.kid(0);
    let few = |bound: &Node| {
        bound.mentions("attempt* retr* tries") && !bound.ancestors().any(|a| a.is(Kind::Catch))
            || bound
                .all()
                .filter_map(Node::number)
                .reduce(f64::max)
                .is_some_and(|n| n > 0.0 && n <= FEW)
                && !repeat.body().contains(*bound)
    };
    repeat.bounds.iter().any(few) || !repeat.bounds.is_empty() && head.mentions("attempt* retr*")
}

/// Drops `.strip()`, `len(...)` and the like.
fn subject(value: Node<'_>) -> Node<'_> {
    match value.name() {
        "strip" | "trim" if value.is(Kind::Call) => subject(value.receiver()),
        "len" if value.is(Kind::Call) => subject(value.arg(0)),
        "length" if value.is(Kind::Attr) => subject(value.kid(0)),
        _ => value,
    }
}

/// The value that a condition finds empty.
fn emptiness(test: Node<'_>) -> Option<Node<'_>> {
    let nothing = |side: Node| {
        side.is_empty_literal()
            || side.is(Kind::Null)
            || side.text() == "0" && subject(test.kid(0)) != test.kid(0)
    };
    let value = match test.kind() {
        Kind::Not => subject(test.kid(0)),
        Kind::Binary if test.text() == "==" && nothing(test.kid(1)) => subject(test.kid(0)),
        Kind::Binary if one_of(test.text(), "or and") => {
            return test.kids().filter_map(emptiness).find(|value| has_word(value.label(), OUTPUT));
        }
        // A test that was given a name. Its own names are not followed, so this ends.
        Kind::Name if !test.parent().is(Kind::Binary) => {
            let named = test.definitions().first()?.value;
            return matches!(named.kind(), Kind::Not | Kind::Binary).then(|| emptiness(named))?;
        }
        _ => return None,
    };
    (!value.is(Kind::Call) || value.name() == "get").then_some(value)
}
