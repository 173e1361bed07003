//! Taking a command that failed for one that worked.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::process::{Run, Style};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{one_of, spelled};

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
        let root = facts.unit.root();
        let output = root.all().find(|n| {
            !n.is(Kind::Pair)
                && !n.is(Kind::Name)
                && spelled(n.label(), "stdout output")
                && n.kid(0).name() != "sys"
                && n.kid(0).name() != "process"
                && !n.kid(0).values().iter().any(|v| facts.runs.iter().any(|run| run.call == *v))
        });
        if let Some(output) =
            output.filter(|_| !reads(root, "returncode exitcode exitstatus success rc"))
        {
            hits.push(Hit::new(
                output,
                "the remote command's output is used, and no exit code is required of the reply",
                vec![request.call],
            ));
        }
    }
    for run in facts.runs.iter().filter(|run| ignores_status(facts, run) && !is_probe(run)) {
        let flow = facts.open_command(run).or_else(|| {
            (facts.in_tool(run.call) || facts.agentic && returns_output(run)).then(Vec::new)
        });
        hits.extend(flow.map(|flow| Hit::new(run.call, MESSAGE, flow)));
    }
    for &call in facts.calls.iter().filter(|call| facts.agentic && call.callee().is_none()) {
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
    hits
}

/// Asked for a version or a location, a program that fails prints none, which is the answer.
fn is_probe(run: &Run) -> bool {
    let words = run.words().unwrap_or_default();
    words.first().is_some_and(|program| one_of(program.text(), "which where pgrep"))
        || words.len() == 2 && words.iter().any(|word| word.text() == "--version")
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
