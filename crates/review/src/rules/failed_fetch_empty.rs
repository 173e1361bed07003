//! Hiding a failed fetch behind empty text or an empty list.

use super::{Hit, Rule};
use crate::facts::{Facts, effect};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of, spelled, starts_in};

pub(crate) const RULE: Rule = Rule {
    id: "failed-fetch-empty",
    severity: Severity::Medium,
    summary: "A failed fetch becomes an empty success",
    fix: "raise, or return a failure that the caller must look at",
    test: "when the server fails, the caller sees an error and not an empty page",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let found =
        facts.unit.root().all().filter(|_| !facts.browser).filter_map(|node| match node.kind() {
            Kind::Catch => caught(facts, node),
            Kind::If if facts.is_shell() => {
                let fallback = node.kid(1).kid(0);
                let silent = fallback.is_bool(true)
                    || fallback.name() == "echo"
                        && matches!(fallback.arg(0).text(), "" | "{}" | "[]")
                        && !fallback.arg(0).is(Kind::Template);
                let captured =
                    node.parent().is(Kind::Capture) || node.kid(0).kid(0).is(Kind::Assign);
                let later = node
                    .ancestors()
                    .find(|a| a.is(Kind::Assign))
                    .is_some_and(|set| set.following().take(3).any(|next| next.is(Kind::If)));
                let status = node.kid(0).source().contains("%{http_code}");
                (node.text() == "||" && silent && captured && !later && !status)
                    .then_some((fallback, facts.doing(node.kid(0), effect::HTTP)?))
            }
            Kind::If | Kind::Choice => bad_status(facts, node),
            Kind::Call if node.name() == "catch" && node.arg(0).is(Kind::Func) => {
                let body = one_of(node.receiver().name(), "text json")
                    && !node.receiver().receiver().is(Kind::Call);
                Some((
                    node.arg(0).results().find(|value| is_empty(*value) && !body)?,
                    fetch_in(facts, node.receiver())?,
                ))
            }
            _ => None,
        });
    found
        .map(|(at, fetch)| {
            Hit::new(at, "a failed fetch gives the same value as an empty page", vec![fetch])
        })
        .collect()
}

/// `None` is not empty: it is the usual way to say that there is no result.
fn is_empty(value: Node) -> bool {
    let blank = |part: Node| part.is_empty_literal() || part.is(Kind::Null);
    match value.kind() {
        Kind::List if value.kid(0).is_empty_literal() => value.kids().all(blank),
        Kind::Dict
            if value.kids().any(|entry| {
                spelled(entry.text(), "content text body results html")
                    && entry.kid(0).is_empty_literal()
            }) =>
        {
            !value.mentions("error err success ok status failed")
        }
        _ => value.is_empty_literal(),
    }
}

fn fetch_in<'a>(facts: &Facts<'a>, region: Node<'a>) -> Option<Node<'a>> {
    let named = |call: &Node| {
        facts.agentic
            && starts_in(call.name(), "fetch scrape crawl download")
            && call.args().any(|argument| argument.mentions("url link"))
            || call.receiver().mentions("ddgs tavily exa firecrawl wikipedia")
                && !one_of(call.name(), "get append")
            || facts.agentic
                && starts_in(call.name(), "search scrape crawl")
                && ends_in(call.receiver().name(), "client api")
                && !has_word(&facts.unit.path, "memory memories vector* store stores db")
            || one_of(call.name(), "get post")
                && has_word(call.receiver().name(), "session client http")
                && (call.arg(0).mentions("url link") || call.pair("timeout").is_some())
    };
    // A request in another file counts where it is most of the work.
    let fetches = |call: &Node| {
        call.is(Kind::Call)
            && facts.effect(*call) & effect::HTTP != 0
            && (!facts.summaries.is_indirect(*call)
                || region.kids().count() <= 3
                || region.is(Kind::Func))
    };
    region.own().find(fetches).or_else(|| region.find(Kind::Call).find(named))
}

/// The statement by which a block hands back an empty value.
fn empty_outcome(block: Node<'_>) -> Option<Node<'_>> {
    let last = block.kids().last()?;
    (last.is(Kind::Return) && is_empty(last.kid(0))).then_some(last)
}

/// What runs after a statement that falls through, if it returns a value that is still empty.
fn falls_to_empty(statement: Node<'_>) -> Option<Node<'_>> {
    let next = statement.following().next().filter(|next| next.is(Kind::Return))?;
    let unset = |value: &Node| value.is_empty_literal() && value.id < statement.id;
    let filled = statement.is(Kind::Try)
        && statement.kid(1).find(Kind::Call).any(|call| {
            one_of(call.name(), "append push") && call.receiver().text() == next.kid(0).text()
        });
    let stays = next.kid(0).is(Kind::Name) && !filled && next.kid(0).values().iter().any(unset);
    (is_empty(next.kid(0)) || stays).then_some(next)
}

/// The empty value that is returned once a loop of attempts has run out.
fn out_of_tries(attempt: Node<'_>) -> Option<Node<'_>> {
    let repeat = attempt.parent().parent();
    (repeat.is_loop() && attempt.kid(0).leaves()).then(|| falls_to_empty(repeat))?
}

/// A handler that leaves the page's text as it was, empty, for code that never tests it.
fn stays_empty(handler: Node<'_>) -> Option<Node<'_>> {
    let attempt = handler.parent().parent();
    let reads = attempt.following().flat_map(Node::all).filter(|read| read.is(Kind::Name));
    let mut texts = reads.filter(|read| ends_in(read.text(), "text content html body page"));
    let first = texts.find(|read| {
        let sets = read.definitions();
        sets.iter().any(|d| attempt.kid(0).contains(d.site))
            && sets.iter().any(|d| d.site.id < attempt.id && d.value.is_empty_literal())
    })?;
    let tested = first.ancestors().any(|outer| {
        matches!(outer.kind(), Kind::If | Kind::Choice | Kind::Binary)
            && outer.kid(0).contains(first)
    });
    (!tested).then_some(handler)
}

fn caught<'a>(facts: &Facts<'a>, handler: Node<'a>) -> Option<(Node<'a>, Node<'a>)> {
    let (attempt, body) = (handler.parent().parent(), handler.kid(0));
    // A list of errors beside the results tells the caller, and an error state tells the person.
    let records = |call: Node| {
        one_of(call.name(), "append push") && ends_in(call.receiver().name(), "errors failures")
            || starts_in(call.name(), "set show update")
                && (has_word(call.name(), "error")
                    || call.arg(0).is(Kind::Str) && call.arg(0).text() == "error")
    };
    if body.find(Kind::Call).any(records) {
        return None;
    }
    let assigned = || {
        let fetched = |set: &Node| {
            attempt.kid(0).find(Kind::Assign).any(|other| other.kid(0).name() == set.kid(0).name())
        };
        body.kids().find(|set| set.is(Kind::Assign) && is_empty(set.kid(1)) && fetched(set))
    };
    let reports = body.find(Kind::Pair).any(|entry| has_word(entry.text(), "error"));
    let quiet =
        !body.leaves() && !reports && body.find(Kind::Assign).all(|set| is_empty(set.kid(1)));
    let last_try = body
        .kids()
        .filter(|branch| branch.is(Kind::If) && branch.kid(0).mentions("retr* attempt* tries"));
    let gives_up =
        last_try.flat_map(|branch| [branch.kid(1), branch.kid(2)]).find_map(empty_outcome);
    let outcome = empty_outcome(body).or(gives_up).or_else(|| {
        let later = || falls_to_empty(attempt).or_else(|| out_of_tries(attempt));
        assigned().or_else(later).or_else(|| stays_empty(handler)).filter(|_| quiet)
    })?;
    Some((
        outcome,
        fetch_in(facts, attempt.kid(0)).filter(|_| !has_word(handler.text(), "import key"))?,
    ))
}

fn bad_status<'a>(facts: &Facts<'a>, branch: Node<'a>) -> Option<(Node<'a>, Node<'a>)> {
    let test = branch.kid(0);
    let either = test.text() == "or" && test.kid(0).is(Kind::Not);
    let test = if either { test.kid(0) } else { test };
    let status =
        |node: Node| node.is(Kind::Attr) && spelled(node.text(), "ok status statuscode issuccess");
    let fails = match test.kind() {
        Kind::Not if status(test.kid(0)) => true,
        Kind::Attr if status(test) => false,
        Kind::Binary if status(test.kid(0)) && test.kid(1).text() == "200" => test.text() != "==",
        Kind::Binary if status(test.kid(0)) && one_of(test.text(), "> >=") => true,
        Kind::Binary if status(test.kid(0)) && test.kid(1).kid(0).text() == "200" => {
            test.text() != "in"
        }
        _ => return None,
    };
    let failure = branch.kid(if fails { 1 } else { 2 });
    let outcome = match failure.kind() {
        Kind::Nil => falls_to_empty(branch),
        Kind::Block => empty_outcome(failure),
        _ => is_empty(failure).then_some(failure),
    };
    Some((outcome?, fetch_in(facts, branch.function())?))
}
