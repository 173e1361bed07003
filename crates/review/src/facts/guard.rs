//! Checks that stand between a value and its use.

use crate::ir::{Kind, Node};
use crate::words::{ends_in, has_word, one_of, starts_in};
use crate::work::spend;

/// How many guarded flows to one sink are set aside in the search for an open one.
const MAX_FLOWS: usize = 12;

/// Words in the name of something that decides whether an action may go ahead.
pub(crate) const GATE: &str = "allow* safe unsafe safety dangerous danger block blocked deny denied forbidden permit* permission* \
    approv* authoriz* policy guard* gate trusted whitelist* blacklist* blocklist* denylist* malicious moderat* ssrf security harmful risky";

const CONSENT: &str =
    "confirm* approv* permission* consent authoriz* allowlist* whitelist* allowed permitted policy";
const ASKING: &str = "confirm* approv* permission* consent";
const HOST_CHECK: &str = "allow* whitelist* safe unsafe ssrf private loopback public trusted permit* blocked policy approv* confirm* guard*";

/// The last step of a flow in each function that it passes.
fn last_steps<'a>(flow: &[Node<'a>], sink: Node<'a>) -> Vec<Node<'a>> {
    let mut steps: Vec<_> = flow.iter().copied().chain([sink]).collect();
    steps.sort_by_key(|step| std::cmp::Reverse(step.id));
    steps.dedup_by_key(|step| step.outer_function().id);
    steps
}

/// The conditions and bare calls that run before a step, in its function.
fn checks(step: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let scope = step.outer_function();
    let earlier = scope.all().take_while(move |node| node.id < step.id);
    let reached = earlier.filter(move |node| !scope.is_root() || node.function() == scope);
    reached.filter_map(move |node| match node.kind() {
        Kind::If => Some(node.kid(0)),
        Kind::Call => {
            let holder = node.parent();
            let bare =
                holder.is(Kind::Block) || holder.is(Kind::Assign) && !holder.kid(0).is(Kind::Attr);
            (bare && !node.contains(step)).then_some(node)
        }
        _ => None,
    })
}

/// What settles a helper's answer: its conditions, its results, and the helpers that it calls first.
fn decisions(helper: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let first = helper
        .kid(1)
        .kids()
        .filter(|statement| statement.is(Kind::Call) && statement.callee().is_some());
    helper.find(Kind::If).map(|branch| branch.kid(0)).chain(helper.results()).chain(first)
}

/// A flow that no guard stands in. `find` gives one that avoids some steps, and `guarded` the step
/// of it that comes after a guard.
pub(crate) fn unguarded<'a>(
    find: impl Fn(&[Node<'a>]) -> Option<Vec<Node<'a>>>,
    guarded: impl Fn(&[Node<'a>]) -> Option<Node<'a>>,
) -> Option<Vec<Node<'a>>> {
    let mut avoided = Vec::new();
    for _ in 0..MAX_FLOWS {
        let flow = find(&avoided)?;
        match guarded(&flow) {
            None => return Some(flow),
            Some(step) if avoided.contains(&step) => return None,
            Some(step) => avoided.push(step),
        }
    }
    None
}

/// Whether a function is called, and every call of it, or of its callers, passes `test`.
pub(crate) fn every_caller<'a>(
    function: Node<'a>,
    depth: usize,
    test: &impl Fn(Node<'a>) -> bool,
) -> bool {
    let mut calls = function.callers().filter(|call| !function.contains(*call)).peekable();
    depth > 0
        && calls.peek().is_some()
        && calls.all(|call| {
            spend(100) && (test(call) || every_caller(call.outer_function(), depth - 1, test))
        })
}

/// Whether `region` uses a value of the flow, or something made from one.
fn concerns<'a>(region: Node<'a>, flow: &[Node<'a>]) -> bool {
    let named = |node: Node| matches!(node.kind(), Kind::Name | Kind::Param) && !node.is_self();
    let in_flow = |node: Node| {
        named(node) && flow.iter().any(|step| named(*step) && step.text() == node.text())
    };
    region.find(Kind::Name).any(|name| name.comes_from(in_flow))
}

/// Whether a condition, or a helper that it calls, restricts the host.
fn restricts_host(check: Node, depth: usize) -> bool {
    check.all().any(|node| match (node.kind(), node.callee()) {
        (Kind::Call, Some(helper)) => {
            depth > 0
                && !has_word(helper.text(), "session client cache")
                && decisions(helper).any(|part| restricts_host(part, depth - 1))
                || helper.unit != node.unit && has_word(node.name(), HOST_CHECK)
        }
        (Kind::Call, None) if one_of(node.name(), "has includes") => {
            node.arg(0).mentions("host hostname origin")
        }
        (Kind::Call, None) => {
            has_word(node.name(), HOST_CHECK)
                || starts_in(node.name(), "validate check assert verify ensure")
                    && has_word(node.name(), "url host domain target")
        }
        (Kind::Binary, _) if one_of(node.text(), "in == !=") || node.text() == "not in" => {
            let empty = node.kid(1).is(Kind::Null) || node.kid(1).is_empty_literal();
            !empty
                && !ends_in(node.kid(1).name(), "url")
                && node.kid(0).mentions("host hostname netloc origin domain")
        }
        (Kind::Name | Kind::Attr, _) => {
            node.parent().kid(0) != node
                && has_word(node.text(), HOST_CHECK)
                && !ends_in(node.text(), "filename name title vars keys dir extensions types")
                || one_of(node.text(), "is_private is_global is_loopback")
        }
        _ => false,
    })
}

/// The check of a URL's host that comes before the request, and the step that it guards.
pub(crate) fn host_check<'a>(flow: &[Node<'a>], sink: Node<'a>) -> Option<(Node<'a>, Node<'a>)> {
    let restricts = |check: &Node<'a>| {
        let stored = || {
            check
                .find(Kind::Name)
                .flat_map(Node::definitions)
                .any(|d| d.value.is(Kind::Call) && restricts_host(d.value, 2))
        };
        // `if host == "video.example"` beside the request picks a reader, and refuses nothing.
        let routes = check.text() == "=="
            && check.kid(1).is(Kind::Str)
            && !has_word(check.kid(1).text(), "localhost")
            && !check.parent().contains(sink);
        !routes
            && (restricts_host(*check, 3) || !check.is(Kind::Call) && stored())
            && concerns(*check, flow)
    };
    let in_flow = last_steps(flow, sink)
        .into_iter()
        .find_map(|step| Some((checks(step).find(restricts)?, step)));
    // A flow that starts at a parameter is guarded if every caller checks what it passes.
    in_flow.or_else(|| {
        let source = *flow.first()?;
        let check = |(call, argument): (Node<'a>, Node<'a>)| {
            let given: Vec<_> = argument.find(Kind::Name).collect();
            checks(call).find(|check| restricts_host(*check, 3) && concerns(*check, &given))
        };
        let found: Option<Vec<_>> = source.passed().map(check).collect();
        Some((*found?.first()?, source))
    })
}

fn consents(check: Node, depth: usize) -> bool {
    let asks = |node: Node| node.is(Kind::Call) && one_of(node.name(), "input ask question read");
    let helper = |call: Node| {
        depth > 0
            && call.callee().is_some_and(|f| {
                (f.unit == call.unit || depth > 1 && is_deciding(call))
                    && decisions(f).any(|c| consents(c, depth - 1) || is_membership(c))
            })
    };
    let off_by_default = check.text() == "and"
        && check.kid(0).values().iter().any(|v| v.is_bool(false) && v.parent().is(Kind::Param));
    if off_by_default {
        return false;
    }
    check.mentions(CONSENT)
        || is_arithmetic(check.source(), "^[")
        || check.all().any(|node| node.is(Kind::Str) && one_of(node.text(), "y yes Y"))
        || check.find(Kind::Call).any(|call| {
            asks(call) && !check.is(Kind::Call)
                || helper(call)
                || call.callee().is_none()
                    && starts_in(call.name(), "validate check is assert")
                    && has_word(call.name(), "command code safe safety")
        })
}

/// Whether a pattern's class of characters, after `opening`, has digits and no letters.
pub(crate) fn is_arithmetic(pattern: &str, opening: &str) -> bool {
    let class = pattern.split_once(opening).and_then(|(_, rest)| rest.split_once(']'));
    class.is_some_and(|(class, _)| {
        let rest = class.replace("\\d", "0").replace("\\s", "");
        rest.contains('0') && !rest.contains(|c: char| c.is_alphabetic() && !"eE".contains(c))
    })
}

/// A helper's answer that is whether its argument is on a list of good commands.
fn is_membership(answer: Node) -> bool {
    answer.text() == "in"
        && answer.parent().is(Kind::Return)
        && answer.kid(0).comes_from(|source| source.is(Kind::Param))
        && !answer.kid(1).mentions("danger* block* den* forbid* black* ban* bad unsafe")
        && has_word(answer.function().text(), GATE)
}

/// Whether a person is asked before this call, here or in every caller.
pub(crate) fn is_asked_first(call: Node) -> bool {
    let asked = |call: Node| checks(call).any(|check| asks_person(check, 2));
    asked(call) || every_caller(call.outer_function(), 3, &asked)
}

/// The consent inside a function that decides nothing is for that function's own work.
fn is_deciding(call: Node) -> bool {
    let verbs =
        "is check* valid* verify ensure assert require* ask prompt should can review gate guard*";
    matches!(call.parent().kind(), Kind::If | Kind::Not) || has_word(call.name(), verbs)
}

fn asks_person(check: Node, depth: usize) -> bool {
    check.mentions(ASKING) && consents(check, 0)
        || check.find(Kind::Str).any(|answer| one_of(answer.text(), "y yes Y"))
        || check
            .find(Kind::Call)
            .filter(|call| depth > 0 && is_deciding(*call))
            .filter_map(Node::callee)
            .flat_map(decisions)
            .any(|part| asks_person(part, depth - 1))
}

/// The step before which a person or a list must agree to a command. A list of bad words is not that.
pub(crate) fn consent<'a>(flow: &[Node<'a>], sink: Node<'a>) -> Option<Node<'a>> {
    let listed = |check: Node<'a>| {
        let member = |node: Node<'a>| {
            let absent =
                node.text() == "not in" || node.text() == "in" && node.parent().is(Kind::Not);
            absent && !node.kid(0).is(Kind::Str) && concerns(node.kid(0), flow)
        };
        let lacks = |call: Node<'a>| {
            call.parent().is(Kind::Not)
                && one_of(call.name(), "includes has")
                && concerns(call.arg(0), flow)
                && !concerns(call.receiver(), flow)
        };
        check.find(Kind::Binary).any(member) || check.find(Kind::Call).any(lacks)
    };
    let declared = |step: &Node| {
        let function = step.function();
        let asks = |member: Node| {
            let (name, value) = if member.is(Kind::Assign) {
                (member.kid(0).name(), member.kid(1))
            } else {
                (member.text(), member.kid(0))
            };
            let never = value.is_bool(false)
                || member.is(Kind::Func) && member.results().all(|r| r.is_bool(false));
            matches!(member.kind(), Kind::Assign | Kind::Func)
                && has_word(name, ASKING)
                && has_word(name, "requires require needs should get")
                && !never
        };
        function.kid(2).mentions(CONSENT)
            || function
                .parent()
                .parent()
                .kids()
                .any(|entry| entry.is(Kind::Pair) && has_word(entry.text(), CONSENT))
            || !function.parent().parent().is_root() && function.parent().kids().any(asks)
    };
    // Far from the sink, a word such as `policy` may be about anything.
    let agrees = |check: Node<'a>| {
        listed(check)
            || consents(check, 2)
                && (check.unit == sink.unit || asks_person(check, 2) || concerns(check, flow))
    };
    let source = flow.first().copied().filter(|source| source.is(Kind::Param));
    flow.iter()
        .copied()
        .find(declared)
        .or_else(|| last_steps(flow, sink).into_iter().find(|step| checks(*step).any(agrees)))
        .or(source.filter(|source| every_caller(source.function(), 1, &is_asked_first)))
}

/// Whether a call, by its name and place, is there to refuse something.
pub(crate) fn is_guard_call(call: Node) -> bool {
    let decides = || {
        let branch = call.ancestors().find(|node| matches!(node.kind(), Kind::If | Kind::Block));
        call.parent().is(Kind::Block) || branch.is_some_and(|branch| branch.is(Kind::If))
    };
    let name = call.name();
    let asks = starts_in(
        name,
        "is check validate verify assert ensure require* enforce confirm approve authorize can has ask",
    );
    let subject = || {
        has_word(name, GATE)
            || has_word(name, "confirm")
            || !starts_in(name, "is has can") && has_word(name, "url host command")
    };
    (asks && subject() || name == "has" && has_word(call.receiver().name(), GATE)) && decides()
}
