//! Taking a command that failed for one that worked.

use super::{Hit, Rule};
use crate::facts::process::{Run, Style};
use crate::facts::{Facts, effect};
use crate::ir::{Kind, Node};
use crate::language::Language;
use crate::report::Severity;
use crate::words::{has_word, one_of, spelled};

pub(crate) const RULE: Rule = Rule {
    id: "exit-code-unchecked",
    severity: Severity::Medium,
    summary: "A command's output is taken as its result, and its exit code is never read",
    fix: "require the exit code, and pass it on or fail on it",
    test: "a command that prints something and exits 1, and a reply with no exit code, both show as failures",
    check,
};

const STATUS: &str =
    "returncode exitcode exitstatus status code checkreturncode recvexitstatus success rc";
const MESSAGE: &str = "this command's exit code is never read, so a failure looks like a result";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    let reads = |region: Node, list| {
        region.all().any(|n| spelled(n.label(), list) || n.is(Kind::Str) && spelled(n.text(), list))
    };
    for request in facts.requests.iter().filter(|request| request.carries_command()) {
        // The reply may be read by a caller in another file.
        let mut readers = vec![facts.unit.root()];
        let callers = request
            .call
            .function()
            .callers()
            .flat_map(|call| call.function().callers().chain([call]));
        readers.extend(
            callers.filter(|call| call.unit != facts.unit).take(50).map(Node::outer_function),
        );
        let output = readers.iter().flat_map(|reader| reader.all()).find(|n| {
            !n.is(Kind::Pair)
                && !n.is(Kind::Name)
                && spelled(n.label(), "stdout output")
                && !one_of(n.kid(0).name(), "sys process")
                && !n.kid(0).values().iter().any(|v| facts.runs.iter().any(|run| run.call == *v))
        });
        let required = || {
            readers.iter().any(|reader| reads(*reader, "returncode exitcode exitstatus success rc"))
        };
        if let Some(output) = output.filter(|_| !required()) {
            let (at, other) = if output.unit == facts.unit {
                (output, request.call)
            } else {
                (request.call, output)
            };
            hits.push(Hit::new(
                at,
                "the remote command's output is used, and no exit code is required of the reply",
                vec![other],
            ));
        }
    }
    for run in facts
        .runs
        .iter()
        .filter(|run| ignores_status(facts, run) && !is_probe(run) && !is_on_purpose(facts, run))
    {
        let flow = facts.open_command(run).or_else(|| {
            (facts.in_tool(run.call) || facts.agentic && returns_output(run)).then(Vec::new)
        });
        hits.extend(flow.map(|flow| Hit::new(run.call, MESSAGE, flow)));
    }
    for &call in facts.calls.iter().filter(|call| facts.agentic && call.helper().is_none()) {
        let remote = call.name() == "exec_command" && call.parent().kid(0).is(Kind::List)
            || call.name() == "exec_run"
                && !call.parent().is(Kind::Block)
                && !call.parent().is(Kind::Return)
                && !call.parent().kid(0).is(Kind::List)
                && !call.uses().iter().any(|used| escapes(*used));
        if (remote || is_sandbox_output(call)) && !reads(call.outer_function(), STATUS) {
            hits.push(Hit::new(call, MESSAGE, vec![]));
        }
    }
    let agents = facts.calls.iter().filter(|call| {
        facts.is_shell() && call.callee().is_none() && facts.effect(**call) == effect::MODEL
    });
    let swallowed = agents.filter(|call| is_swallowed(facts, **call));
    hits.extend(swallowed.map(|call| {
        Hit::new(*call, "when this agent fails, the script goes on as if it had answered", vec![])
    }));
    hits
}

/// Whether a script's command is followed by `|| true`, or is captured with nothing to notice a failure.
fn is_swallowed(facts: &Facts, call: Node) -> bool {
    let around = || call.ancestors().take_while(|a| !a.is(Kind::Block));
    let statement = around().last().unwrap_or(call);
    let option = |wanted: &dyn Fn(&str) -> bool| {
        facts.calls.iter().any(|c| c.name() == "set" && c.args().any(|word| wanted(word.text())))
    };
    let strict = option(&|word| word.starts_with('-') && word.contains('e'));
    let hidden = call.parent().is(Kind::Pipe)
        && call.following().next().is_some()
        && !option(&|word| word == "pipefail");
    let read = statement.following().take(3).any(|next| {
        next.source().contains("$?") && !hidden || next.source().contains("PIPESTATUS")
    });
    let fallback =
        around().find(|a| a.is(Kind::If)).map(|branch| (branch.text(), branch.kid(1).kid(0)));
    // An answer that is tested for emptiness shows the failure too.
    let tested = around().find(|a| a.is(Kind::Assign)).is_some_and(|set| {
        set.kid(1).uses().iter().any(|used| matches!(used.parent().kind(), Kind::Not | Kind::If))
    });
    !read
        && !tested
        && match fallback {
            Some(("||", instead)) => {
                instead.is_bool(true)
                    || instead.name() == "echo" && instead.arg(0).is_empty_literal()
            }
            Some(_) => false,
            None => {
                (statement.is(Kind::Assign)
                    || statement.is(Kind::Pipe)
                        && call.following().any(|next| next.name() == "tee"))
                    && (!strict || hidden)
            }
        }
}

/// Asked for a version or a location, a program that fails prints none, which is the answer.
fn is_probe(run: &Run) -> bool {
    let words = run.words().unwrap_or_default();
    words.first().is_some_and(|program| one_of(program.text(), "which where pgrep"))
        || words.len() == 2 && words.iter().any(|word| word.text() == "--version")
}

fn is_on_purpose<'a>(facts: &Facts<'a>, run: &Run<'a>) -> bool {
    let line = run.call.line();
    let above = facts.unit.line_span(line.saturating_sub(2)).start..facts.unit.line_span(line).end;
    let mut comments = facts
        .unit
        .source
        .get(above)
        .unwrap_or("")
        .lines()
        .filter_map(|line| line.split_once("# ").or(line.split_once("// ")));
    let explained =
        comments.any(|(_, comment)| has_word(comment, "exit exits zero nonzero ignor* effort"));
    let waived = run.setting("check").given().is_some()
        || run.setting("stderr").given().is_some_and(|to| to.name() == "DEVNULL");
    // These answer with what they print, and fail when there is nothing to print.
    let searches = run
        .words()
        .and_then(|words| words.first().copied())
        .is_some_and(|program| one_of(program.text(), "grep rg diff lsof pkill killall"));
    // The person sees the output of a command that keeps the terminal.
    let shown = facts.unit.language == Language::Python
        && run.style != Style::Bare
        && run.style != Style::Raises
        && ["stdout", "capture_output"].iter().all(|key| run.call.pair(key).is_none())
        && !run.call.outer_function().mentions("stdout communicate");
    explained
        || searches
        || waived && facts.open_command(run).is_none()
        || shown && facts.model_command(run).is_none()
}

/// A sandbox's result, of which only the output is read.
fn is_sandbox_output(call: Node) -> bool {
    let runs = spelled(call.name(), "exec execute execcommand executecommand runcommand")
        && (call.receiver().mentions("sandbox container runtime ssh")
            || call.receiver().exists()
                && call.uses().iter().any(|used| used.parent().text() == "stdout"));
    let output = |used: &Node| {
        used.parent().is(Kind::Attr) && one_of(used.parent().text(), "stdout stderr output")
    };
    runs && !call.uses().is_empty() && call.uses().iter().all(output)
}

/// Whether the error that a failure raises is caught, and only its output handed back.
fn drops_error(call: Node) -> bool {
    let attempt = call.ancestors().find(|outer| outer.is(Kind::Try) && outer.kid(0).contains(call));
    let mut results = attempt.into_iter().flat_map(|attempt| attempt.kid(1).find(Kind::Return));
    results.any(|result| {
        let wordless = result.find(Kind::Str).all(|text| text.text().len() < 6);
        wordless
            && result.mentions("stdout output")
            && !result.mentions("returncode code status success ok message")
            && result.find(Kind::Bool).next().is_none()
    })
}

/// Whether the whole result goes somewhere that may read its status.
fn escapes(result: Node) -> bool {
    let holder = result.parent();
    !matches!(holder.kind(), Kind::Attr | Kind::Block | Kind::If | Kind::Not | Kind::With)
}

fn ignores_status(facts: &Facts, run: &Run) -> bool {
    let (call, holder) = (run.call, run.call.parent());
    if facts.is_shell() {
        let statement = call.ancestors().take_while(|a| !a.is(Kind::Block)).last().unwrap_or(call);
        let strict = facts.calls.iter().any(|c| {
            c.name() == "set" && c.arg(0).text().starts_with('-') && c.arg(0).text().contains('e')
        });
        let tested = statement.is(Kind::If) && !statement.kid(1).kid(0).is_bool(true)
            || statement.is(Kind::While);
        let read = statement
            .following()
            .take(2)
            .any(|next| next.source().contains("$?") || next.source().contains("PIPESTATUS"));
        return statement.is(Kind::Assign) && !strict && !read
            || statement.text() == "||" && !tested;
    }
    let uses = if holder.is(Kind::Assign) { call.uses() } else { vec![call] };
    let field = |list| {
        uses.iter().any(|used| used.parent().is(Kind::Attr) && spelled(used.parent().text(), list))
    };
    let method = |list| {
        uses.iter()
            .map(|used| used.parent().parent())
            .filter(move |c| c.is(Kind::Call) && one_of(c.name(), list))
    };
    let unread = |callback: Node| {
        let first = callback.kid(0).kid(0);
        callback.is(Kind::Func)
            && !callback.kid(1).find(Kind::Name).any(|name| name.text() == first.text())
    };
    let kept = || !uses.iter().any(|used| escapes(*used)) && !field(STATUS);
    match run.style {
        Style::Result if holder.kid(0).is(Kind::Dict) => {
            !holder.kid(0).kids().any(|entry| entry.text() == "status")
        }
        Style::Result => {
            run.setting("check").given().is_none_or(|check| check.is_bool(false))
                && kept()
                && (call.name() != "call" || holder.is(Kind::Block))
        }
        Style::Bare => {
            one_of(call.name(), "getoutput")
                || holder.is(Kind::Block)
                || call.name() == "popen" && !field("close")
        }
        Style::Callback => call.args().any(unread),
        Style::Handle if facts.unit.language.is_script() => {
            let mut endings =
                method("on once").filter(|on| one_of(on.arg(0).text(), "close exit")).peekable();
            field("stdout")
                && !field(STATUS)
                && endings.peek().is_some()
                && endings.all(|on| unread(on.arg(1)))
                && call.ancestors().any(|a| a.name() == "Promise")
        }
        Style::Handle => {
            kept()
                && (method("communicate wait").next().is_some() || field("stdout"))
                && method("wait poll").all(|wait| wait.parent().is(Kind::Block))
                && !holder.kid(0).is(Kind::Attr)
        }
        Style::Raises => drops_error(call),
        Style::Eval => false,
    }
}

/// Whether the function hands on what the command printed.
fn returns_output(run: &Run) -> bool {
    let returned =
        |value: Node| !value.is(Kind::Binary) && value.comes_from(|source| source == run.call);
    run.call.function().results().any(returned)
}
