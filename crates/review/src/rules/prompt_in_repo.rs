//! Prompts hold tool output and secrets; a file in the tree can enter the next commit.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::every_caller;
use crate::facts::hook::reads_input;
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of, spelled};

pub(crate) const RULE: Rule = Rule {
    id: "prompt-in-repo",
    severity: Severity::Medium,
    summary: "A prompt or a conversation is written inside the working tree",
    fix: "write it under a temporary or state folder, and refuse a path inside the project",
    test: "after a run, the project has no new file",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for &call in facts.calls {
        let Some((path, content)) = write(call) else { continue };
        if let Some(flow) = hook_input(facts, content).filter(|_| is_in_tree(path)) {
            hits.push(Hit::new(call, "this writes a hook's whole input, with its prompts and tool calls, into the working tree", flow));
            continue;
        }
        let Some(mut flow) = prompt(facts, content).or_else(|| names_prompt(facts, path, content))
        else {
            continue;
        };
        // A row of a data set has a prompt too, but saving it is the program's purpose.
        let row = flow.iter().any(|step| matches!(step.kind(), Kind::Dict | Kind::Pair))
            && !flow.iter().any(|step| ends_in(step.name(), "messages history conversation"));
        let logs = || path.comes_from(|part| has_word(part.text(), "log logs debug trace dump"));
        if is_in_tree(path) && (!row && !is_product(call, path) || logs()) {
            flow.push(path);
            hits.push(Hit::new(
                call,
                "this writes a prompt or a conversation into the working tree",
                flow,
            ));
        }
    }
    hits
}

fn hook_input<'a>(facts: &Facts<'a>, content: Node<'a>) -> Option<Vec<Node<'a>>> {
    let whole = |node: Node<'a>| match node.kind() {
        _ if reads_input(node) => Step::Found,
        Kind::Attr | Kind::Index | Kind::Capture => Step::Stop,
        Kind::Call
            if node.callee().is_none()
                && !one_of(
                    node.name(),
                    "load loads parse dumps stringify read str toString strip trim",
                ) =>
        {
            Step::Stop
        }
        Kind::Name if node.definitions().iter().any(|d| d.target.parent().is(Kind::Pair)) => {
            Step::Stop
        }
        _ => Step::Follow,
    };
    facts.hook.then(|| content.trace(whole))?
}

/// Whether the file is what somebody asked for: an export, a report, a data set or a fixture.
fn is_product(call: Node, path: Node) -> bool {
    let product = "export* report* dataset* fixture* benchmark*";
    let asked_for =
        |call: Node| call.functions().any(|function| has_word(function.text(), product));
    let file = call.unit.path.rsplit('/').next().unwrap_or("");
    asked_for(call)
        || has_word(file, "export* generate")
        || every_caller(call.outer_function(), 2, &asked_for)
        || path.comes_from(|part| part.is(Kind::Str) && has_word(part.text(), product))
}

/// (path, content) of a call that writes a file.
fn write(call: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    fn opened(file: Node<'_>) -> Option<Node<'_>> {
        let open = file
            .values()
            .into_iter()
            .find(|value| value.is(Kind::Call) && value.name() == "open")?;
        Some(if open.receiver().exists() && open.receiver().name() != "aiofiles" {
            open.receiver()
        } else {
            open.arg(0)
        })
    }
    match call.name() {
        "writeFile" | "writeFileSync" | "appendFile" | "appendFileSync" | "writeTextFile" => {
            Some((call.arg(0), call.arg(1)))
        }
        "write_text" | "write_bytes" => Some((call.receiver(), call.arg(0))),
        "print" => Some((opened(call.pair("file")?)?, call.arg(0))),
        "cat" => Some((call.pair(">").or(call.pair(">>"))?, call.pair("<<")?)),
        "tee"
            if call.parent().is(Kind::Pipe)
                && one_of(call.parent().kid(0).name(), "echo printf") =>
        {
            Some((call.args().last()?, call.parent().kid(0).args().last()?))
        }
        "write" | "writelines" => Some((opened(call.receiver())?, call.arg(0))),
        "dump" => Some((opened(call.arg(1))?, call.arg(0))),
        "echo" | "printf" => Some((call.pair(">").or(call.pair(">>"))?, call.args().last()?)),
        _ => None,
    }
}

fn prompt<'a>(facts: &Facts<'a>, content: Node<'a>) -> Option<Vec<Node<'a>>> {
    content.trace(|node| {
        let name = node.label();
        let talk = facts.agentic
            && !facts.is_shell()
            && !(name == "transcript" && has_word(&facts.unit.path, "audio speech video youtube"))
            && (ends_in(name, "messages conversation transcript trajectory")
                || spelled(name, "history chathistory messagehistory conversationhistory"));
        match node.kind() {
            Kind::Call
                if facts.effect(node) != 0
                    || node.kids().skip(1).count() > 2
                        && !has_word(name, "dump* stringify prompt") =>
            {
                Step::Stop
            }
            _ if has_word(name, "error commit status warning log image video negative")
                && (talk || ends_in(name, "prompt")) =>
            {
                Step::Stop
            }
            _ if ends_in(name, "prompt") || talk || spelled(name, "packuntrusted packed") => {
                Step::Found
            }
            Kind::Attr | Kind::Index | Kind::Param => Step::Stop,
            _ => Step::Follow,
        }
    })
}

fn names_prompt<'a>(facts: &Facts<'a>, path: Node<'a>, content: Node<'a>) -> Option<Vec<Node<'a>>> {
    let dump = |n: Node| {
        let file = n.text().rsplit('/').next().unwrap_or("");
        let Some((stem, extension)) = file.rsplit_once('.') else { return false };
        n.is(Kind::Str)
            && one_of(extension, "txt md json jsonl log")
            && (has_word(stem, "prompt")
                && (stem.starts_with('.')
                    || has_word(stem, "debug last dump log packed agent current full"))
                || spelled(stem, "messages conversation chathistory conversationhistory"))
    };
    // Fixed text is a template, and holds nothing from a run.
    (facts.agentic
        && !content.is(Kind::Str)
        && !content.is_empty_literal()
        && path.comes_from(dump))
    .then(Vec::new)
}

fn is_relative(path: &str) -> bool {
    !path.is_empty() && !path.starts_with(['/', '\\', '%']) && !path.contains(':')
}

fn is_in_tree(path: Node) -> bool {
    let outside = |node: Node| {
        has_word(
            node.name(),
            "tmp* temp* mkdtemp mktemp mkstemp home homedir expanduser xdg outside",
        ) || node.is(Kind::Str) && node.text().starts_with('~')
    };
    let root = path.trace(|node| match node.kind() {
        _ if spelled(node.name(), "cwd getcwd pwd dirname") && !node.arg(0).exists()
            || node.name() == "__file__" =>
        {
            Step::Found
        }
        Kind::Name | Kind::Attr | Kind::Param
            if has_word(node.text(), "repo project workspace worktree")
                && ends_in(node.text(), "root dir path repo workspace worktree") =>
        {
            Step::Found
        }
        Kind::Call | Kind::Index | Kind::Attr
            if node.source().contains("_PROJECT_DIR") && !node.is(Kind::Call)
                || node.arg(0).text().ends_with("_PROJECT_DIR") =>
        {
            Step::Found
        }
        Kind::Str if is_relative(node.text()) => Step::Found,
        Kind::Template => Step::Only(vec![node.kid(0)]),
        Kind::Binary if one_of(node.text(), "/ +") => Step::Only(vec![node.kid(0)]),
        Kind::Call if one_of(node.name(), "join resolve Path") && node.arg(0).exists() => {
            Step::Only(vec![node.arg(0)])
        }
        Kind::Call
            if node.callee().is_none()
                && !one_of(
                    node.name(),
                    "str abspath dirname resolve absolute getenv get format",
                ) =>
        {
            Step::Stop
        }
        Kind::Attr if node.definitions().is_empty() && node.text() != "parent" => Step::Stop,
        Kind::Index => Step::Stop,
        _ => Step::Follow,
    });
    root.is_some()
        && !path.comes_from(outside)
        && !path.function().find(Kind::Call).any(|call| has_word(call.name(), "outside"))
}
