//! Code that decides whether an action may go ahead, and which of its answers mean yes.

use super::guard::GATE;
use crate::ir::{Kind, Node};
use crate::words::{ends_in, has_word, spelled, starts_in};

/// A true answer from a function with one of these words means no.
const NEGATIVE: &str = "unsafe dangerous blocked deny denied forbidden malicious harmful risky private blacklisted flagged requires needs violat* injection tripwire";

/// Whether a function decides if something may go ahead, and if so whether true means no.
pub(crate) fn polarity(function: Node) -> Option<bool> {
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

pub(crate) fn is_yes(value: Node, negative: bool) -> bool {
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

/// Whether setting this name to this value says yes, whatever function does it.
pub(crate) fn grants(name: &str, value: Node) -> bool {
    let verdict = |list| ends_in(name, list) && !has_word(name, "not no");
    value.is_bool(true) && verdict("allow allowed safe approved permitted authorized")
        || value.is_bool(false)
            && (verdict("blocked flagged unsafe dangerous harmful malicious")
                || has_word(name, "tripwire"))
}

/// Whether a result's own fields say yes. `passed` does so only in a class that guards.
pub(crate) fn is_verdict(result: Node) -> bool {
    let class = result.class().text();
    let guards = has_word(class, GATE) || has_word(class, "judge");
    result.kids().filter(|entry| entry.is(Kind::Pair)).any(|entry| {
        grants(entry.text(), entry.kid(0))
            || guards && entry.text() == "passed" && entry.kid(0).is_bool(true)
    })
}
