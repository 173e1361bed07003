//! What cannot be checked must be refused.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::gate::{grants, is_verdict, is_yes, polarity};
use crate::facts::guard::{GATE, is_guard_call};
use crate::facts::hook::{denies, may_deny, prints_yes};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "fail-open",
    severity: Severity::High,
    summary: "A check that cannot run lets the action through",
    fix: "refuse when the check fails or its helper is missing",
    test: "with the helper broken or absent, the action is refused",
    check,
};

const ON_ERROR: &str = "when this check fails with an error, the action is allowed";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    if facts.is_shell() {
        return script(facts);
    }
    if facts.unit.language.is_settings() {
        return facts.entries().filter_map(ignored_hook).collect();
    }
    let open = facts.unit.root().find(Kind::Catch).filter_map(|handler| {
        let at =
            permits(handler).or_else(|| concedes(handler)).or_else(|| swallows(handler)).or_else(
                || lets_through(facts, handler, handler.kid(0), handler.parent().parent().kid(0)),
            )?;
        Some(Hit::new(at, ON_ERROR, vec![handler]))
    });
    // `main().catch(...)` is the handler of a whole hook.
    let last_resorts =
        facts.calls.iter().filter(|call| call.name() == "catch" && call.function().is_root());
    let last_resorts = last_resorts
        .filter_map(|call| lets_through(facts, call.arg(0), call.arg(0).kid(1), call.receiver()));
    let open = open.chain(last_resorts.map(|at| Hit::new(at, ON_ERROR, vec![])));
    let excused = facts.unit.root().find(Kind::If).filter_map(excuses);
    open.chain(
        excused.map(|at| {
            Hit::new(at, "when its helper is missing or fails, this check passes", vec![])
        }),
    )
    .collect()
}

/// The `return` by which a gate's handler says yes.
fn permits(handler: Node<'_>) -> Option<Node<'_>> {
    // A comment may say outright what the function's name does not.
    let said = handler.source().to_lowercase().replace('-', " ");
    let admitted = ["fail open", "failing open", "allow by default", "assume safe"]
        .iter()
        .any(|phrase| said.contains(phrase))
        && is_among_checks(handler);
    let negative = polarity(handler.function()).or(admitted.then_some(false))?;
    let attempt = handler.parent().parent();
    // A file that is not there, or text that is no address, is an answer and not a failure.
    if has_word(handler.text(), "found value") && !has_word(handler.text(), "module") {
        return None;
    }
    let quiet = !handler.leaves() && handler.find(Kind::Assign).next().is_none();
    // What comes next is the function's answer, even from inside a branch.
    let outer = attempt.ancestors().take_while(|a| matches!(a.kind(), Kind::Block | Kind::If));
    let mut statements = [attempt].into_iter().chain(outer.filter(|a| a.is(Kind::If)));
    let after = statements.find_map(|statement| statement.following().next());
    let after = after.filter(|_| quiet && attempt.kid(0).leaves());
    let last = handler.kid(0).kids().last().filter(|last| last.is(Kind::Return)).or(after)?;
    (last.is(Kind::Return) && is_yes(last.kid(0), negative)).then_some(last)
}

/// Showing a banner may fail open too, and lets no action through.
fn is_among_checks(node: Node) -> bool {
    let judging = "check* valid* verif* hook* limit* auth* judge* review* scan* filter* classif* tool command";
    let names = [node.function().text(), node.class().text(), &node.unit.path];
    names.iter().any(|name| has_word(name, GATE) || has_word(name, judging))
}

/// A handler that gives a verdict of yes in so many words.
fn concedes(handler: Node<'_>) -> Option<Node<'_>> {
    let guarded = handler.parent().parent().kid(0);
    let decided = |name| guarded.find(Kind::Assign).any(|set| set.kid(0).name() == name);
    let answer = has_word(handler.text(), "found value") && !has_word(handler.text(), "module");
    // A handler that does the work over again has earned its verdict.
    let redone = handler.kid(0).kids().any(|again| {
        again.is(Kind::Call)
            && has_word(again.name(), "connect auth* login verify check validate")
            && guarded.find(Kind::Call).any(|first| first.name() == again.name())
    });
    handler.kid(0).kids().filter(|_| !answer && !redone).find(|statement| match statement.kind() {
        Kind::Return => is_verdict(statement.kid(0)),
        Kind::Assign => {
            grants(statement.kid(0).name(), statement.kid(1)) && decided(statement.kid(0).name())
        }
        _ => false,
    })
}

/// The `return` by which a gate says yes because its helper is missing or has failed.
fn excuses(branch: Node<'_>) -> Option<Node<'_>> {
    let (test, last) =
        (branch.kid(0), branch.kid(1).kids().last().filter(|last| last.is(Kind::Return))?);
    let negative = polarity(branch.function())?;
    let absent = test.is(Kind::Not) || test.text() == "==" && test.kid(1).is(Kind::Null);
    let helper = "classifier checker scanner validator judge llm client callback handler engine";
    let broken = absent && test.mentions("which available installed")
        || absent && ends_in(test.kid(0).name(), helper) && !test.kid(0).is(Kind::Call)
        || test.is(Kind::Not) && test.kid(0).is(Kind::Attr) && test.kid(0).text() == "ok"
        || test.text() == "!=" && (test.mentions("returncode") || test.kid(1).text() == "200");
    (broken && is_yes(last.kid(0), negative)).then_some(last)
}

/// In a client's hook that can block a tool call, a handler that ends well lets the call through.
fn lets_through<'a>(
    facts: &Facts,
    handler: Node<'a>,
    body: Node<'a>,
    guarded: Node<'a>,
) -> Option<Node<'a>> {
    // After the tool has run, a hook that only warns has nothing to let through.
    let file = facts.unit.path.rsplit('/').next().unwrap_or("");
    let after = has_word(handler.function().text(), "post") || has_word(file, "post posttool*");
    if !facts.hook || after && !guarded.all().any(denies) {
        return None;
    }
    let decides = may_deny(guarded) || guarded.mentions("stdin");
    let success = body.kids().find(|last| {
        let returns = last.is(Kind::Return)
            && handler.function().text() == "main"
            && matches!(last.kid(0).source(), "" | "0");
        let end = if last.is(Kind::Return) { last.kid(0) } else { *last };
        end.is_exit() && end.arg(0).text() == "0" || decides && (prints_yes(*last, 1) || returns)
    })?;
    let root = handler.unit.root();
    let reads_call = root
        .all()
        .any(|node| one_of(node.text(), "tool_input tool_name toolName toolArgs command"));
    (may_deny(root) && reads_call && !handler.mentions("deny block") && !body.all().any(denies))
        .then_some(success)
}

/// A setting that runs a check before each tool call, and throws its verdict away.
fn ignored_hook(entry: Node<'_>) -> Option<Hit<'_>> {
    let events = "pretooluse permissionrequest beforetool beforeshellexecution beforemcpexecution beforereadfile";
    let line = entry.kid(0).text().trim_end_matches([' ', ';', '\n']);
    let check = ["|| true", "|| :", "|| exit 0", "; exit 0", "; true"]
        .iter()
        .find_map(|end| line.strip_suffix(end))?;
    // In `test && { echo no; exit 2; } || true` the refusal has already ended the shell.
    let judges = (has_word(check, GATE)
        || has_word(check, "check* valid* verif* protect* enforce* scan*"))
        && !check.contains("exit 2")
        && !check.contains("deny");
    (one_of(entry.text(), "command bash") && entry.is_under(events) && judges).then(|| {
        Hit::new(
            entry,
            "this hook succeeds whatever its check says, and also when that is missing",
            vec![],
        )
    })
}

/// A handler that shrugs off an error in code that was about to refuse.
fn swallows(handler: Node<'_>) -> Option<Node<'_>> {
    let (body, guarded) = (handler.kid(0), handler.parent().parent().kid(0));
    let broad = handler.text().is_empty()
        || one_of(
            handler.text().split(' ').next().unwrap_or(""),
            "Exception BaseException ImportError",
        );
    let refusing = |check: Node| {
        check
            .ancestors()
            .take_while(|a| !a.is(Kind::Block))
            .any(|a| a.is(Kind::If) && a.kid(1).leaves())
    };
    let guard = |call: Node| is_guard_call(call) && has_word(call.name(), GATE) && refusing(call);
    let blocks = |call: Node| {
        call.is_exit()
            && call.arg(0).text() == "2"
            && has_word(&call.unit.path, "hook* guard* gate*")
    };
    if !broad || !guarded.own().filter(|n| n.is(Kind::Call)).any(|call| guard(call) || blocks(call))
    {
        return None;
    }
    let success = body.kids().find(|last| last.is_exit() && last.arg(0).text() == "0");
    // If the action is inside the `try` as well, an error skips it too.
    let only_checks = guarded.kids().last().is_some_and(|last| {
        last.is(Kind::If)
            && last.kid(1).leaves()
            && last.find(Kind::Return).all(|exit| !is_yes(exit.kid(0), false))
    });
    let quiet = !body.leaves()
        && body.all().all(|n| !matches!(n.kind(), Kind::Assign | Kind::Continue | Kind::Break));
    let parses = guarded.find(Kind::Call).any(|call| call.name() == "URL");
    // With nothing after the `try` and no refusal by error, no action is left to go ahead.
    let goes_on = handler.function().kid(1).own().any(|node| {
        matches!(node.kind(), Kind::Call | Kind::Return)
            && node.id > body.id
            && !handler.parent().contains(node)
    }) || guarded.all().any(|node| node.is(Kind::Throw) || node.is_exit())
        || polarity(handler.function()).is_some();
    success.or((quiet && only_checks && goes_on && !parses).then_some(handler))
}

fn script<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let root = facts.unit.root();
    let file = facts.unit.path.rsplit('/').next().unwrap_or("");
    let says_no = root.find(Kind::Str).any(|text| {
        has_word(text.text(), "refus* deny denied blocked")
            || has_word(text.text(), "decision") && has_word(text.text(), "block")
    });
    let says_no = says_no || facts.hook && root.all().any(denies);
    let blocks = facts.calls.iter().any(|call| call.is_exit() && call.arg(0).text() != "0")
        || root.all().any(denies)
        || says_no && (root.mentions("tool") || facts.unit.source.contains("ecision"));
    if !blocks
        || !(says_no || has_word(file, "gate guard verify policy scan secrets security"))
        || has_word(file, "install* setup")
    {
        return Vec::new();
    }
    let passes = |block: Node| {
        block
            .find(Kind::Call)
            .any(|call| call.is_exit() && call.arg(0).text() == "0" || prints_yes(call, 1))
            || block.kids().any(|last| {
                last.is(Kind::Return)
                    && last.kid(0).text() == "0"
                    && has_word(block.function().text(), "gate guard check verify")
            })
    };
    let silenced = |node: Node| {
        node.text() == "||"
            && (node.kid(1).kid(0).is_bool(true)
                || node.kid(1).kid(0).name() == "echo"
                    && node.kid(1).kid(0).arg(0).text().is_empty())
    };
    let helpers = facts.helpers();
    let mut hits: Vec<_> = facts.calls.iter().filter_map(|call| passing_trap(*call)).collect();
    // A script that has made sure of `jq` is silencing something else.
    let probes = facts
        .calls
        .iter()
        .any(|call| one_of(call.name(), "command which") && call.source().contains("jq"));
    let parses =
        |site: Node| !probes && site.mentions("jq") && site.source().contains("tool_input");
    for branch in
        root.find(Kind::If).filter(|branch| branch.kid(0).is(Kind::Not) && passes(branch.kid(1)))
    {
        let tested = branch.kid(0).kid(0);
        let runs_helper = |region: Node| helpers.iter().any(|helper| region.contains(helper.call));
        if one_of(tested.name(), "command which type hash") && tested.is(Kind::Call)
            || runs_helper(tested)
            || tested.is(Kind::Assign) && tested.find(Kind::Call).any(|call| call.name() == "jq")
        {
            hits.push(Hit::new(
                branch,
                "when its helper is missing or fails, this check passes",
                vec![],
            ));
        } else if let Some(set) = tested.definitions().iter().find(|d| {
            d.site.find(Kind::If).any(silenced) && (runs_helper(d.site) || parses(d.site))
                || silenced(d.site.parent().parent())
        }) {
            hits.push(Hit::new(
                branch,
                "a helper's failure becomes an empty answer, and an empty answer passes",
                vec![set.site],
            ));
        }
    }
    for helper in helpers.iter().filter(|helper| helper.python && !helper.is_module()) {
        let shrugs = |handler: Node| {
            let mut calls = handler.find(Kind::Call).peekable();
            let blank = |call: Node| {
                call.name() == "print"
                    && call.arg(0).text().is_empty()
                    && !call.arg(0).is(Kind::Template)
                    || call.is_exit() && one_of(call.arg(0).text(), "0")
            };
            calls.peek().is_some() && calls.all(blank)
        };
        if helper.lowered().is_some_and(|file| file.unlinked().root().find(Kind::Catch).any(shrugs))
        {
            hits.push(Hit::new(
                helper.call,
                "this helper answers an error with empty success, which switches the check off",
                vec![],
            ));
        }
    }
    hits
}

/// `trap 'exit 0' ERR` turns every error into consent.
fn passing_trap(call: Node<'_>) -> Option<Hit<'_>> {
    let action = call.arg(0).source();
    let on_error = call.name() == "trap" && call.args().any(|signal| signal.text() == "ERR");
    let passes = on_error && (action.contains("exit 0") || has_word(action, "allow approve"));
    (passes && !has_word(action, "deny block*")).then(|| Hit::new(call, ON_ERROR, vec![]))
}
