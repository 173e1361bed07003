//! A client's hook: a program that reads a tool call on its input, and answers by its exit code or
//! by what it prints.

use crate::ir::{Kind, Node, Unit};
use crate::language::Language;
use crate::words::{has_word, one_of, words};

pub(super) fn is_hook(unit: Unit) -> bool {
    let fields =
        ["tool_name", "hook_event_name", "permissionDecision", "toolArgs", "transcript_path"];
    let listens =
        || unit.language == Language::Shell || unit.says("stdin") || unit.says("readFileSync(0");
    unit.says("tool_input")
        || (unit.path.contains("hooks/") || fields.iter().any(|field| unit.says(field)))
            && listens()
        || has_word(&unit.path, "hook hooks") && unit.says("tool_name")
}

/// Whether this reads all of the standard input.
pub(crate) fn reads_input(node: Node) -> bool {
    match node.kind() {
        Kind::Capture => {
            node.kid(0).name() == "cat" && one_of(node.kid(0).source(), "cat")
                || node.kid(0).source() == "cat -"
        }
        Kind::Attr => node.text() == "stdin",
        Kind::Call => {
            node.name() == "readFileSync" && one_of(node.arg(0).text(), "0 /dev/stdin")
                || node.callee().is_some() && has_word(node.name(), "stdin")
        }
        _ => false,
    }
}

/// Whether this is how a hook blocks a tool call.
pub(crate) fn denies(node: Node) -> bool {
    let two = |status: Node| status.is(Kind::Num) && status.text() == "2";
    node.is(Kind::Str)
        && (one_of(node.text(), "deny block") || is_answer(node.text(), "deny block"))
        || node.is_exit() && two(node.arg(0))
        || node.is(Kind::Return)
            && (two(node.kid(0)) || node.kid(0).is(Kind::Choice) && node.kid(0).kids().any(two))
}

/// Whether this, or a helper that it calls, can block.
pub(crate) fn may_deny(region: Node) -> bool {
    region
        .all()
        .any(|node| denies(node) || node.callee().is_some_and(|helper| helper.all().any(denies)))
}

/// Whether text is a written-out answer, such as `{"decision": "allow"}`, with one of the verdicts.
fn is_answer(text: &str, verdicts: &str) -> bool {
    let mut pairs = words(text).zip(words(text).skip(1));
    text.contains('{')
        && pairs.any(|(key, value)| {
            has_word(key, "decision permission behavior continue") && one_of(value, verdicts)
        })
}

/// Whether a statement prints a yes, itself or through a helper.
pub(crate) fn prints_yes(statement: Node, depth: usize) -> bool {
    let yes = |part: Node| {
        part.is(Kind::Str)
            && (one_of(part.text(), "{} allow approve")
                || is_answer(part.text(), "allow approve true"))
            || part.is(Kind::Pair) && part.text() == "continue" && part.kid(0).is_bool(true)
            || part.is(Kind::Dict)
                && part.is_empty_literal()
                && has_word(part.parent().name(), "dumps stringify")
    };
    let call = if statement.is(Kind::Return) { statement.kid(0) } else { statement };
    let prints = |call: Node| one_of(call.name(), "print log write dump echo printf cat jq");
    let given = || {
        call.kids().skip(1).flat_map(Node::all).any(|part| {
            yes(part) || part.is(Kind::Name) && part.values().into_iter().all(|v| v.all().any(yes))
        })
    };
    call.is(Kind::Call)
        && !call.all().any(denies)
        && match call.callee() {
            None => prints(call) && given(),
            Some(helper) => {
                let passes = |inner: Node| {
                    prints_yes(inner, depth - 1) || inner.is_exit() && inner.arg(0).text() == "0"
                };
                helper.find(Kind::Call).any(prints) && given()
                    || depth > 0 && !helper.all().any(denies) && helper.kid(1).kids().any(passes)
            }
        }
}
