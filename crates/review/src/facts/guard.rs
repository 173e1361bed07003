//! Checks that stand between a value and its use.

use crate::ir::{Kind, Node};
use crate::words::{ends_in, has_word, one_of, starts_in};

/// Words in the name of something that decides whether an action may go ahead.
pub(crate) const GATE: &str = "allow* safe unsafe safety dangerous danger block blocked deny denied forbidden permit* permission* \
    approv* authoriz* policy guard* gate trusted whitelist* blacklist* blocklist* denylist* malicious moderat* ssrf security harmful risky";

const CONSENT: &str =
    "confirm* approv* permission* consent authoriz* allowlist* whitelist* allowed permitted policy";
const HOST_CHECK: &str = "allow* whitelist* safe unsafe ssrf private loopback public trusted permit* blocked policy approv* confirm* guard*";

/// The conditions and bare calls that run before each step of a flow.
fn checks<'a>(flow: &[Node<'a>], sink: Node<'a>) -> Vec<Node<'a>> {
    let mut found: Vec<Node<'a>> = Vec::new();
    let mut steps: Vec<_> = flow.iter().copied().chain([sink]).collect();
    steps.sort_by_key(|step| std::cmp::Reverse(step.id));
    steps.dedup_by_key(|step| step.outer_function().id);
    for step in steps {
        let scope = step.outer_function();
        let earlier = scope.all().take_while(|node| node.id < step.id);
        found.extend(earlier.filter(|node| scope.id > 1 || node.function() == scope).filter_map(
            |node| match node.kind() {
                Kind::If => Some(node.kid(0)),
                Kind::Call
                    if matches!(node.parent().kind(), Kind::Block | Kind::Assign)
                        && !node.contains(step)
                        && !(node.parent().is(Kind::Assign)
                            && node.parent().kid(0).is(Kind::Attr)) =>
                {
                    Some(node)
                }
                _ => None,
            },
        ));
    }
    found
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
                && helper
                    .find(Kind::If)
                    .map(|branch| branch.kid(0))
                    .chain(helper.results())
                    .any(|part| restricts_host(part, depth - 1))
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

/// The check of a URL's host that comes before the request.
pub(crate) fn host_check<'a>(flow: &[Node<'a>], sink: Node<'a>) -> Option<Node<'a>> {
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
    checks(flow, sink).into_iter().find(restricts)
}

fn consents(check: Node, depth: usize) -> bool {
    let asks = |node: Node| node.is(Kind::Call) && one_of(node.name(), "input ask question read");
    let helper = |call: Node| {
        depth > 0
            && call.callee().is_some_and(|f| {
                f.find(Kind::If)
                    .map(|b| b.kid(0))
                    .chain(f.results())
                    .any(|c| consents(c, depth - 1) || is_membership(c))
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

/// Whether a person or a list must agree before a command runs. A list of bad words is not that.
pub(crate) fn has_consent<'a>(flow: &[Node<'a>], sink: Node<'a>) -> bool {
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
        function.kid(2).mentions(CONSENT)
            || function
                .parent()
                .parent()
                .kids()
                .any(|entry| entry.is(Kind::Pair) && has_word(entry.text(), CONSENT))
    };
    flow.iter().any(declared)
        || checks(flow, sink).into_iter().any(|check| consents(check, 2) || listed(check))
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
