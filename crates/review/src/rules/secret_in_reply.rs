//! What a tool returns goes to the model, its provider and its transcript.

use super::env_forwarded::whole;
use super::{Hit, Rule};
use crate::facts::Facts;
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::secret::is_secret_name;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "secret-in-reply",
    severity: Severity::High,
    summary: "A tool returns a secret, or the whole environment, to the model",
    fix: "return only whether it is set, or values from a short list of names",
    test: "with a decoy secret in the environment, no tool's reply holds it",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let tools =
        facts.unit.root().find(Kind::Func).filter(|function| facts.summaries.is_tool(*function));
    let leaks = tools.flat_map(Node::results).filter_map(|reply| {
        let flow = reply.trace(|node| judge(facts, node))?;
        Some(Hit::caused(reply, "this gives a secret from the environment to the model", flow))
    });
    leaks.collect()
}

fn is_environment(node: Node) -> bool {
    one_of(node.text(), "environ env")
        && one_of(&node.qualified(), "os.environ process.env Bun.env")
}

fn judge<'a>(facts: &Facts<'a>, node: Node<'a>) -> Step<'a> {
    let (owner, key) = if node.is(Kind::Call) {
        (node.receiver(), node.arg(0))
    } else {
        (node.kid(0), node.kid(1))
    };
    let lookup =
        matches!(node.kind(), Kind::Attr | Kind::Index) || one_of(node.name(), "get getenv");
    if lookup && (is_environment(owner) || node.is(Kind::Call) && node.name() == "getenv") {
        let name = if node.is(Kind::Attr) { node.text() } else { key.text() };
        let chosen =
            key.is(Kind::Name) && key.comes_from(|n| facts.is_model_value(n)) && !is_tested(key);
        return if chosen || is_secret_name(name) && !key.is(Kind::Name) {
            Step::Found
        } else {
            Step::Stop
        };
    }
    let shows =
        "str dict dumps stringify format join strip trim copy items entries map toString sorted";
    match node.kind() {
        // A reply that is built from the environment, and not one that merely needed it.
        Kind::Call | Kind::Comprehension | Kind::Name | Kind::Attr if holds_environment(node) => {
            Step::Found
        }
        Kind::Call if facts.effect(node) != 0 || node.instance_of().is_some() => Step::Stop,
        Kind::Call if has_word(node.name(), "mask* redact* saniti* hide filter*") => Step::Stop,
        Kind::Call if node.callee().is_none() && !one_of(node.name(), shows) => Step::Stop,
        Kind::Binary if !one_of(node.text(), "+ % or") => Step::Stop,
        Kind::Not | Kind::Index | Kind::Param | Kind::Comprehension => Step::Stop,
        Kind::Name if node.definitions().iter().any(|d| d.site.is(Kind::Each)) => Step::Stop,
        _ => Step::Follow,
    }
}

fn holds_environment(node: Node) -> bool {
    let near = is_environment(node)
        || node.is(Kind::Comprehension)
            && node.kid(0).all().any(is_environment)
            && !node.mentions("mask* redact*")
            && node.find(Kind::Choice).next().is_none();
    near && whole(node).is_some()
}

/// Whether the function tests the name before it reads the variable.
fn is_tested(name: Node) -> bool {
    let mut earlier = name.function().find(Kind::If).take_while(|branch| branch.id < name.id);
    earlier.any(|branch| {
        branch.kid(0).mentions("allow* safe secret* sensitive block* den* whitelist*")
    })
}
