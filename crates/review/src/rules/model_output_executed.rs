//! Running whatever a model says.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::{consent, unguarded};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "model-output-executed",
    severity: Severity::High,
    summary: "Text that a model wrote is run as a command or as code, unchecked",
    fix: "match it against exact allowed commands, ask a person, or run it in a sandbox",
    test: "a command outside the list leaves no side effect",
    check,
};

const MODEL: &str =
    "a model's text runs on this machine, and no allowlist or question here guards it";
const CALLER: &str = "this runs any caller's text in a shell, so a model's too, and no allowlist or question here guards it";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for run in facts.runs {
        let guarded = |flow: &[Node<'a>]| {
            flow.iter()
                .copied()
                .find(|step| contains(*step))
                .or_else(|| consent(flow, run.call))
                .or_else(|| {
                    flow.first()
                        .copied()
                        .filter(|source| facts.summaries.is_dispatched_with_consent(*source))
                })
        };
        let (flow, message) = if facts.model_command(run).is_some() {
            (unguarded(|avoided| facts.model_command_avoiding(run, avoided), guarded), MODEL)
        } else {
            (
                facts.offered_command(run).filter(|flow| guarded(flow).is_none()),
                if facts.agentic { MODEL } else { CALLER },
            )
        };
        hits.extend(flow.map(|flow| Hit::new(run.call, message, flow)));
    }
    for request in facts.requests.iter().filter(|request| request.carries_command()) {
        if let Some(flow) = request
            .sent(|node| facts.is_model_value(node))
            .filter(|flow| consent(flow, request.call).is_none())
        {
            let sandboxed = request.url.comes_from(|node| {
                has_word(node.text(), "sandbox* interpreter")
                    || has_word(node.arg(0).text(), "sandbox* interpreter")
            });
            hits.extend((!sandboxed).then(|| {
                Hit::new(
                    request.call,
                    "a model's command is sent to be run, with no allowlist",
                    flow,
                )
            }));
        }
    }
    hits
}

/// Whether this step of a flow puts the command inside a container or a sandbox.
fn contains(step: Node) -> bool {
    let jail = |word: Node| {
        word.is(Kind::Str)
            && one_of(
                word.text().split(' ').next().unwrap_or(""),
                "docker podman bwrap firejail nsjail sandbox-exec",
            )
    };
    match step.kind() {
        Kind::Call => {
            has_word(step.name(), "sandbox*")
                || step.name() == "format" && step.receiver().comes_from(jail)
        }
        Kind::Template | Kind::List => step
            .kids()
            .take(2)
            .any(|first| first.values().iter().any(|v| jail(*v) || jail(v.kid(0)))),
        Kind::Binary if one_of(step.text(), "+ %") => step.kid(0).comes_from(jail),
        Kind::Name => step.values().iter().all(|value| jail(value.kid(0)) || jail(*value)),
        _ => false,
    }
}
