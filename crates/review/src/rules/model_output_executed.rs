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

const MODEL: &str =
    "a model's text runs on this machine, and no allowlist or question here guards it";
const CALLER: &str = "this runs any caller's text in a shell, so a model's too, and no allowlist or question here guards it";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for run in facts.runs.iter().filter(|run| !is_contained(run)) {
        let (flow, message) = match facts.model_command(run) {
            Some(flow) => (flow, MODEL),
            None => match run
                .open()
                .filter(|flow| flow.first().is_some_and(|s| is_executor(facts, *s, run)))
            {
                Some(flow) => (flow, if facts.agentic { MODEL } else { CALLER }),
                None => continue,
            },
        };
        if !has_consent(&flow, run.call) {
            hits.push(Hit::new(run.call, message, flow));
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
fn is_executor(facts: &Facts, source: Node, run: &Run) -> bool {
    let line = run.shell || run.opens_shell();
    let executes = |function: Node| {
        let (name, class) = (function.text(), function.class().text());
        let code = has_word(name, "code python shell bash")
            || has_word(class, "interpreter repl code shell bash terminal python");
        // With no caller here, or with a dispatcher as its caller, it is offered to others.
        let dispatched =
            |call: Node| has_word(call.function().text(), "tool action dispatch* execute");
        let offered = line
            && (function.callers().any(dispatched)
                || !name.starts_with('_') && function.callers().next().is_none());
        let runs =
            has_word(name, "run exec* eval* start repl") && !has_word(name, "hook test* install*");
        if facts.agentic {
            runs && (offered || code && !has_word(name, "start"))
                || line && one_of(name, "bash shell terminal")
        } else {
            // With no word of a model, only the shape of a shell tool counts: text in, output back.
            let answers =
                function.results().any(|result| result.comes_from(|n| n.name() == "stdout"));
            runs && offered
                && answers
                && !has_word(&facts.unit.path, "test tests setup install* build scripts")
        }
    };
    // A destructured parameter is found by its name.
    let mut declared = source.definitions().into_iter().map(|definition| definition.site);
    let source = declared.find(|site| site.is(Kind::Param)).unwrap_or(source);
    let function = source.function();
    let bag = if source.is(Kind::Call) { source.receiver() } else { source.kid(0) };
    let private = function.text().starts_with('_');
    facts.agentic
        && line
        && !source.is(Kind::Param)
        && one_of(bag.name(), "action params args kwargs")
        && bag.values().iter().any(|v| v.is(Kind::Param))
        && has_word(function.text(), "run exec* handle")
        || source.is(Kind::Param)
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
