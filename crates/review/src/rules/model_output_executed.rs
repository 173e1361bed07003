//! Running whatever a model says.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::has_consent;
use crate::facts::process::Run;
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

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for run in facts.runs.iter().filter(|run| !is_contained(run)) {
        let flow = facts.model_command(run).or_else(|| {
            run.open().filter(|flow| {
                facts.agentic && flow.first().is_some_and(|source| is_executor(*source, run))
            })
        });
        if let Some(flow) = flow.filter(|flow| !has_consent(flow, run.call)) {
            hits.push(Hit::new(
                run.call,
                "a model's text runs on this machine, and nothing here checks it or asks first",
                flow,
            ));
        }
    }
    for request in facts.requests.iter().filter(|request| request.carries_command()) {
        if let Some(flow) = request
            .sent(|node| facts.is_model_value(node))
            .filter(|flow| !has_consent(flow, request.call))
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

/// An agent's code runner is given what the model wrote, though the call is in another file.
fn is_executor(source: Node, run: &Run) -> bool {
    let executes = |function: Node| {
        let (name, class) = (function.text(), function.class().text());
        let code = has_word(name, "code python shell bash")
            || has_word(class, "interpreter repl code shell bash terminal");
        let offered = (run.shell || run.opens_shell())
            && !name.starts_with('_')
            && function.callers().next().is_none()
            && (has_word(name, "command cmd interpreter terminal") || name == "execute");
        has_word(name, "run exec* eval*") && (code || offered)
            || run.shell && one_of(name, "bash shell terminal")
    };
    let function = source.function();
    let private = function.text().starts_with('_');
    source.is(Kind::Param)
        && (executes(function)
            || private && function.callers().any(|call| executes(call.function())))
}

fn is_contained(run: &Run) -> bool {
    let jail = |word: Node| {
        word.is(Kind::Str)
            && one_of(
                word.text().split(' ').next().unwrap_or(""),
                "docker podman bwrap firejail nsjail sandbox-exec",
            )
    };
    run.command
        .comes_from(|node| jail(node) || node.is(Kind::Call) && has_word(node.name(), "sandbox*"))
}
