//! What cannot be checked must be refused.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::{GATE, is_guard_call};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of, spelled, starts_in};

pub(crate) const RULE: Rule = Rule {
    id: "fail-open",
    severity: Severity::High,
    summary: "A check that cannot run lets the action through",
    fix: "refuse when the check fails or its helper is missing",
    test: "with the helper broken or absent, the action is refused",
    check,
};

/// A true answer from a function with one of these words means no.
const NEGATIVE: &str = "unsafe dangerous blocked deny denied forbidden malicious harmful risky private blacklisted flagged requires needs violat* injection";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    if facts.is_shell() {
        return script(facts);
    }
    let open = facts.unit.root().find(Kind::Catch).filter_map(|handler| {
        let at = permits(handler).or_else(|| swallows(handler)).or_else(|| passes_hook(handler))?;
        Some(Hit::new(
            at,
            "when this check fails with an error, the action is allowed",
            vec![handler],
        ))
    });
    let excused = facts.unit.root().find(Kind::If).filter_map(excuses);
    open.chain(
        excused.map(|at| {
            Hit::new(at, "when its helper is missing or fails, this check passes", vec![])
        }),
    )
    .collect()
}

/// Whether a function decides if something may go ahead, and if so whether true means no.
fn polarity(function: Node) -> Option<bool> {
    let name = function.text();
    let verbs = "is check validate verify should can has requires needs ensure scan detect evaluate moderate approve authorize allow confirm ask contains";
    let decides = starts_in(name, verbs) || has_word(name, "gate guard guardrail check allowed");
    let inspects = starts_in(name, "check validate verify");
    let subject = has_word(name, GATE)
        || has_word(name, "injection secrets robots confirm*")
        || has_word(name, "private") && has_word(name, "url host")
        || inspects
            && (has_word(function.class().text(), GATE)
                || has_word(name, "command cmd access signature url"));
    let negative = has_word(name, NEGATIVE)
        || has_word(name, "should") && has_word(name, "block confirm*")
        || starts_in(name, "detect scan contains");
    (decides && subject).then_some(negative)
}

/// The `return` by which a gate's handler says yes.
fn permits(handler: Node<'_>) -> Option<Node<'_>> {
    // A comment may say outright what the function's name does not.
    let said = handler.source().to_lowercase().replace('-', " ");
    let admitted = ["fail open", "failing open", "allow by default", "assume safe"]
        .iter()
        .any(|phrase| said.contains(phrase));
    let negative = polarity(handler.function()).or(admitted.then_some(false))?;
    let attempt = handler.parent().parent();
    // A file that is not there, or text that is no address, is an answer and not a failure.
    if has_word(handler.text(), "found value") && !has_word(handler.text(), "module") {
        return None;
    }
    let quiet = !handler.leaves() && handler.find(Kind::Assign).next().is_none();
    let after = attempt.following().next().filter(|_| quiet && attempt.kid(0).leaves());
    let last = handler.kid(0).kids().last().filter(|last| last.is(Kind::Return)).or(after)?;
    (last.is(Kind::Return) && is_yes(last.kid(0), negative)).then_some(last)
}

/// The `return` by which a gate says yes because its helper is missing or has failed.
fn excuses(branch: Node<'_>) -> Option<Node<'_>> {
    let (test, last) =
        (branch.kid(0), branch.kid(1).kids().last().filter(|last| last.is(Kind::Return))?);
    let negative = polarity(branch.function())?;
    let absent = test.is(Kind::Not) || test.text() == "==" && test.kid(1).is(Kind::Null);
    let broken = absent && test.mentions("which available installed")
        || test.text() == "!=" && test.mentions("returncode");
    (broken && is_yes(last.kid(0), negative)).then_some(last)
}

fn is_yes(value: Node, negative: bool) -> bool {
    let field = |entry: Node| match entry.kid(0).kind() {
        Kind::Bool if has_word(entry.text(), NEGATIVE) => entry.kid(0).is_bool(false),
        Kind::Bool => {
            has_word(entry.text(), "allow* safe ok valid approved passed")
                && entry.kid(0).is_bool(true)
        }
        _ => entry.is(Kind::Pair) && is_yes(entry.kid(0), negative) && !entry.kid(0).is(Kind::List),
    };
    match value.kind() {
        Kind::Bool => value.is_bool(!negative),
        Kind::Str | Kind::Attr => {
            spelled(value.text(), "allow allowed approve approved safe pass low")
        }
        Kind::List if value.kid(0).exists() => {
            value.kid(0).is(Kind::Bool) && is_yes(value.kid(0), negative)
        }
        Kind::List => negative,
        Kind::Dict | Kind::Call => {
            value.kids().any(|entry| entry.is(Kind::Pair) && field(entry))
                || spelled(value.name(), "allow")
        }
        _ => false,
    }
}

/// In a client's hook that can block a tool call, a handler that exits with 0 lets the call through.
fn passes_hook(handler: Node<'_>) -> Option<Node<'_>> {
    let success = handler.kid(0).kids().find(|last| last.is_exit() && last.arg(0).text() == "0")?;
    let denies = |node: Node| node.is(Kind::Str) && one_of(node.text(), "deny block");
    let root = handler.unit.root();
    let blocks = root.all().any(|node| denies(node) || node.is_exit() && node.arg(0).text() == "2");
    let reads_call = root.all().any(|node| one_of(node.text(), "tool_input tool_name"));
    (blocks && reads_call && !handler.mentions("deny block") && !handler.all().any(denies))
        .then_some(success)
}

/// A handler that shrugs off an error in code that was about to refuse.
fn swallows(handler: Node<'_>) -> Option<Node<'_>> {
    let (body, guarded) = (handler.kid(0), handler.parent().parent().kid(0));
    let broad = handler.text().is_empty()
        || one_of(
            handler.text().split(' ').next().unwrap_or(""),
            "Exception BaseException ImportError",
        );
    let refusing = |check: Node| {
        check
            .ancestors()
            .take_while(|a| !a.is(Kind::Block))
            .any(|a| a.is(Kind::If) && a.kid(1).leaves())
    };
    let guard = |call: Node| is_guard_call(call) && has_word(call.name(), GATE) && refusing(call);
    let blocks = |call: Node| {
        call.is_exit()
            && call.arg(0).text() == "2"
            && has_word(&call.unit.path, "hook* guard* gate*")
    };
    if !broad || !guarded.own().filter(|n| n.is(Kind::Call)).any(|call| guard(call) || blocks(call))
    {
        return None;
    }
    let success = body.kids().find(|last| last.is_exit() && last.arg(0).text() == "0");
    // If the action is inside the `try` as well, an error skips it too.
    let only_checks = guarded.kids().last().is_some_and(|last| {
        last.is(Kind::If)
            && last.kid(1).leaves()
            && last.find(Kind::Return).all(|exit| !is_yes(exit.kid(0), false))
    });
    let quiet = !body.leaves()
        && body.all().all(|n| !matches!(n.kind(), Kind::Assign | Kind::Continue | Kind::Break));
    let parses = guarded.find(Kind::Call).any(|call| call.name() == "URL");
    success.or((quiet && only_checks && !parses).then_some(handler))
}

fn script<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let root = facts.unit.root();
    let file = facts.unit.path.rsplit('/').next().unwrap_or("");
    let says_no =
        root.find(Kind::Str).any(|text| has_word(text.text(), "refus* deny denied blocked"));
    let blocks = facts.calls.iter().any(|call| call.is_exit() && call.arg(0).text() != "0")
        || says_no && root.mentions("tool");
    if !blocks
        || !(says_no || has_word(file, "gate guard verify policy scan secrets security"))
        || has_word(file, "install* setup")
    {
        return Vec::new();
    }
    let passes = |block: Node| {
        block.find(Kind::Call).any(|call| call.is_exit() && call.arg(0).text() == "0")
            || block.kids().any(|last| {
                last.is(Kind::Return)
                    && last.kid(0).text() == "0"
                    && has_word(block.function().text(), "gate guard check verify")
            })
    };
    let silenced = |node: Node| {
        node.text() == "||"
            && (node.kid(1).kid(0).is_bool(true)
                || node.kid(1).kid(0).name() == "echo"
                    && node.kid(1).kid(0).arg(0).text().is_empty())
    };
    let helpers = facts.helpers();
    let mut hits = Vec::new();
    for branch in
        root.find(Kind::If).filter(|branch| branch.kid(0).is(Kind::Not) && passes(branch.kid(1)))
    {
        let tested = branch.kid(0).kid(0);
        let runs_helper = |region: Node| helpers.iter().any(|helper| region.contains(helper.call));
        if one_of(tested.name(), "command which type hash") && tested.is(Kind::Call)
            || runs_helper(tested)
            || tested.is(Kind::Assign) && tested.find(Kind::Call).any(|call| call.name() == "jq")
        {
            hits.push(Hit::new(
                branch,
                "when its helper is missing or fails, this check passes",
                vec![],
            ));
        } else if let Some(set) = tested.definitions().iter().find(|d| {
            d.site.find(Kind::If).any(silenced) && runs_helper(d.site)
                || silenced(d.site.parent().parent())
        }) {
            hits.push(Hit::new(
                branch,
                "a helper's failure becomes an empty answer, and an empty answer passes",
                vec![set.site],
            ));
        }
    }
    for helper in helpers.iter().filter(|helper| helper.python && !helper.is_module()) {
        let shrugs = |handler: Node| {
            let mut calls = handler.find(Kind::Call).peekable();
            let blank = |call: Node| {
                call.name() == "print"
                    && call.arg(0).text().is_empty()
                    && !call.arg(0).is(Kind::Template)
                    || call.is_exit() && one_of(call.arg(0).text(), "0")
            };
            calls.peek().is_some() && calls.all(blank)
        };
        if helper.lowered().is_some_and(|unit| unit.root().find(Kind::Catch).any(shrugs)) {
            hits.push(Hit::new(
                helper.call,
                "this helper answers an error with empty success, which switches the check off",
                vec![],
            ));
        }
    }
    hits
}
