//! A trace that cannot say where a command ran.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, spelled};

pub(crate) const RULE: Rule = Rule {
    id: "unrecorded-host",
    severity: Severity::Advisory,
    summary: "Nothing records which host ran a command",
    fix: "put the runner's host next to each result in the trace",
    test: "the trace of a remote call names its host",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let records = |node: Node| match node.kind() {
        Kind::Pair => spelled(node.text(), "host hostname runner runnerurl"),
        Kind::Call => {
            has_word(node.name(), "log info debug print record trace audit echo")
                && node.kids().skip(1).any(|a| a.mentions("url host hostname endpoint runner"))
        }
        _ => false,
    };
    let remote = facts.requests.iter().find(|request| request.carries_command());
    let unrecorded = remote.filter(|_| !facts.unit.root().all().any(records));
    unrecorded
        .map(|request| {
            Hit::new(request.call, "this file never records which host ran the command", vec![])
        })
        .into_iter()
        .collect()
}
