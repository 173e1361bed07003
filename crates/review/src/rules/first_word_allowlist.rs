//! The first word of a command says little about what it will do.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "first-word-allowlist",
    severity: Severity::Advisory,
    summary: "A command is allowed by its first word alone",
    fix: "match the whole command, and run it without a shell",
    test: "an allowed program followed by -c, or by ; and another command, is refused",
    check,
};

const LISTS: &str = "allow* whitelist* safe permitted approved";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let loose = facts.unit.root().all().filter(|node| match node.kind() {
        Kind::Binary if matches!(node.text(), "in" | "not in") => {
            has_word(node.kid(1).name(), LISTS) && is_first_word(node.kid(0))
        }
        Kind::Call if one_of(node.name(), "has includes") => {
            has_word(node.receiver().name(), LISTS) && is_first_word(node.arg(0))
        }
        Kind::Call if one_of(node.name(), "startswith startsWith") => {
            node.receiver().mentions("command cmd")
                && node.arg(0).comes_from(|list| has_word(list.name(), LISTS))
        }
        _ => false,
    });
    loose
        .map(|node| {
            Hit::new(
                node,
                "only the start of the command is checked; its arguments can run anything",
                vec![],
            )
        })
        .collect()
}

fn is_first_word(word: Node) -> bool {
    let split =
        |call: Node| call.is(Kind::Call) && call.name() == "split" && call.mentions("command cmd");
    word.comes_from(|node| {
        node.is(Kind::Index) && node.kid(1).text() == "0" && node.kid(0).comes_from(split)
    })
}
