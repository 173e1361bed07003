//! Handing over every variable, and so every token and key.

use super::{Hit, Rule};
use crate::facts::model::starts_agent;
use crate::facts::process::{Run, names_interpreter};
use crate::facts::{Facts, effect};
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{has_word, one_of, spelled};

pub(crate) const RULE: Rule = Rule {
    id: "env-forwarded",
    severity: Severity::High,
    summary: "The whole environment goes to another host, or to a command that the code did not choose",
    fix: "build the map from a short list of names, or send none",
    test: "with a decoy secret in the environment, the other side never sees it",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for request in facts.requests {
        let wrapped = request.url.values().into_iter().filter(|value| value.name() == "Request");
        let mut parts = request
            .call
            .kids()
            .skip(1)
            .chain(wrapped)
            .chain(request.call.parent().is(Kind::Pipe).then(|| request.call.parent().kid(0)));
        hits.extend(
            parts.find_map(whole).map(|flow| hit(flow, request.call, "is sent to another host")),
        );
    }
    for &call in facts.calls.iter().filter(|call| call.helper().is_none()) {
        let run = facts.runs.iter().find(|run| run.call == call);
        if let Some(flow) = exported(facts, call, run) {
            hits.push(hit(flow, call, "is sent to a container or another host"));
        }
        let given = match run {
            Some(run) => run.setting("env").given(),
            None if facts.effect(call) & effect::MODEL != 0 => call.pair("messages"),
            None => ["env", "environment", "envs", "env_vars", "envVars"]
                .iter()
                .find_map(|key| call.pair(key).or_else(|| call.args().find_map(|a| a.pair(key)))),
        };
        let Some(flow) = given.and_then(whole) else { continue };
        let foreign = || {
            call.kid(0).mentions(
                "sandbox* container* docker remote stdio mcp pty terminal shell kernel execa",
            ) && !has_word(call.name(), "prepare* sanitize* resolve* get")
                || facts.effect(call) & effect::MODEL != 0
        };
        if run.map_or_else(foreign, |run| runs_foreign_code(facts, run)) {
            hits.push(hit(flow, call, "is handed to code that this program did not write"));
        }
    }
    hits
}

/// The environment spelled out in a container's or a remote shell's arguments, or in a message.
fn exported<'a>(facts: &Facts<'a>, call: Node<'a>, run: Option<&Run<'a>>) -> Option<Vec<Node<'a>>> {
    let leaves = |program: &str| one_of(program, "docker podman ssh kubectl");
    if facts.is_shell() {
        return call.args().filter(|_| leaves(call.name())).find_map(whole);
    }
    match run {
        Some(run) if run.command.comes_from(|word| word.is(Kind::Str) && leaves(word.text())) => {
            whole(run.command)
                .or_else(|| whole(call.arg(1)).filter(|_| !call.arg(1).is(Kind::Dict)))
        }
        None if spelled(call.name(), "send sendall sendjson sendtext post publish") => {
            call.kids().skip(1).find_map(whole)
        }
        _ => None,
    }
}

fn hit<'a>(flow: Vec<Node<'a>>, sink: Node<'a>, fate: &str) -> Hit<'a> {
    Hit::caused(sink, format!("the whole environment {fate}"), flow)
}

fn runs_foreign_code<'a>(facts: &Facts<'a>, run: &Run<'a>) -> bool {
    let program = run.words().and_then(|words| words.first().copied()).unwrap_or(run.command);
    let chosen = run.payload().iter().any(|part| part.exists() && part.strings().is_empty());
    let executor = |name| {
        has_word(name, "shell bash terminal interpreter executor sandbox repl kernel mcp")
            || has_word(name, "run exec*") && has_word(name, "code script command")
    };
    let placed = executor(run.call.class().text())
        || run.call.functions().any(|f| executor(f.text()))
        || facts.in_tool(run.call);
    // An installer's command line is the program's own, whatever variable carries it.
    let file = facts.unit.path.rsplit('/').next().unwrap_or("");
    let mut names = run.call.functions().map(Node::text).chain([file]);
    if !facts.in_tool(run.call)
        && names.any(|name| has_word(name, "install* update upgrade release"))
    {
        return facts.model_command(run).is_some();
    }
    facts.open_command(run).is_some()
        || run.opens_shell()
        || starts_agent(run)
        || facts.agentic
            && placed
            && (chosen
                || names_interpreter(program)
                    && run.payload().is_empty()
                    && run.words().is_some_and(|words| words.iter().all(|w| w.text() != "-m")))
}

/// The path from the environment to `value`, if nothing on the way picks from it.
pub(super) fn whole(value: Node<'_>) -> Option<Vec<Node<'_>>> {
    value.trace(|node| match node.kind() {
        Kind::Attr | Kind::Name
            if one_of(node.text(), "environ env")
                && one_of(&node.qualified(), "os.environ process.env Bun.env")
                && node.definitions().iter().all(|d| d.value.is(Kind::Import)) =>
        {
            Step::Found
        }
        Kind::Call
            if one_of(node.name(), "env printenv")
                && node.parent().kind() != Kind::Block
                && node.kids().count() == 1
                && node.kid(0).is(Kind::Name)
                && node.callee().is_none() =>
        {
            Step::Found
        }
        Kind::Name if is_scrubbed(node) => Step::Stop,
        Kind::Attr if !node.definitions().is_empty() => Step::Follow,
        Kind::Attr | Kind::Index => Step::Stop,
        Kind::Call if node.name() == "filter" && drops_only_unset(node.arg(0)) => Step::Follow,
        Kind::Call
            if node.callee().is_none()
                && (spelled(node.name(), "get getenv filter pop keys grep")
                    || has_word(
                        node.name(),
                        "filter* scrub* saniti* redact* clean* safe pick",
                    )) =>
        {
            Step::Stop
        }
        Kind::Pipe if node.find(Kind::Call).any(|stage| stage.name() == "grep") => Step::Stop,
        Kind::Comprehension
            if node
                .kid(0)
                .kids()
                .any(|clause| clause.is(Kind::If) && !clause.kid(0).kid(1).is(Kind::Null)) =>
        {
            Step::Stop
        }
        Kind::Name
            if node.definitions().iter().any(|d| d.site.is(Kind::Each)) && is_picked(node) =>
        {
            Step::Stop
        }
        _ => Step::Follow,
    })
}

fn drops_only_unset(filter: Node) -> bool {
    let mut results = filter.results().peekable();
    results.peek().is_some()
        && results.all(|test| test.text() == "!=" && test.kid(1).is(Kind::Null))
}

/// Whether a loop's variable is copied only under a test of the name.
fn is_picked(variable: Node) -> bool {
    let repeat = variable.ancestors().find(|node| node.is(Kind::Each));
    repeat.is_some_and(|repeat| {
        repeat.kid(2).find(Kind::If).any(|branch| !branch.kid(0).kid(1).is(Kind::Null))
    })
}

/// Whether secrets are deleted from this copy.
fn is_scrubbed(copy: Node) -> bool {
    let removes = |node: Node| match node.kind() {
        Kind::Call if node.name() == "pop" && node.receiver().text() == copy.text() => {
            Some(node.arg(0).is(Kind::Name))
        }
        Kind::Other
            if node.text() == "delete_statement" && node.kid(0).kid(0).text() == copy.text() =>
        {
            Some(node.kid(0).kid(1).is(Kind::Name))
        }
        _ => None,
    };
    !copy.function().is_root() && copy.function().all().any(|node| removes(node) == Some(true))
}
