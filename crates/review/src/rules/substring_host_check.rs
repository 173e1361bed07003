//! Matching hosts as loose text.

use super::{Hit, Rule};
use crate::facts::{Facts, effect};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "substring-host-check",
    severity: Severity::High,
    summary: "A host is trusted because a URL contains, starts or ends with some text",
    fix: "parse the URL and compare the whole host name, or a suffix that starts with a dot",
    test: "docs.example.com.evil.test and evil.test/?docs.example.com are both refused",
    check,
};

const TRUST: &str = "allow* trust* safe whitelist* permit* approv* authoriz* valid validate internal local loopback official authoritative";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let loose = facts.unit.root().all().filter_map(|node| {
        let (how, subject, pattern) = comparison(node)?;
        let (subject, pattern) = (plain(subject), plain(pattern));
        if !is_address(subject) || !is_loose(how, subject, pattern) {
            return None;
        }
        let message = if keeps_out_loopback(facts, node, pattern) {
            "this refuses one spelling of a local host, and lets the others through"
        } else if decides_trust(facts, node, subject, pattern) {
            "this also matches a host that merely has the trusted name in its URL"
        } else {
            return None;
        };
        Some(Hit::new(node, message, vec![]))
    });
    loose.collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Match {
    Anywhere,
    Start,
    End,
}

/// (how, the text searched, the text looked for)
fn comparison(node: Node<'_>) -> Option<(Match, Node<'_>, Node<'_>)> {
    match node.kind() {
        Kind::Binary if matches!(node.text(), "in" | "not in") => {
            Some((Match::Anywhere, node.kid(1), node.kid(0)))
        }
        Kind::Binary
            if one_of(node.text(), "== != =~")
                && (node.text() == "=~"
                    || node.kid(1).source().starts_with('*')
                        && node.kid(1).source().ends_with('*')) =>
        {
            Some((Match::Anywhere, node.kid(0), node.kid(1)))
        }
        Kind::Call => {
            let how = match node.name() {
                "includes" | "indexOf" | "find" => Match::Anywhere,
                "startswith" | "startsWith" => Match::Start,
                "endswith" | "endsWith" => Match::End,
                _ => return None,
            };
            Some((how, node.receiver(), node.arg(0)))
        }
        _ => None,
    }
}

/// Drops `.lower()` and the like.
fn plain(text: Node<'_>) -> Node<'_> {
    let tidied = text.is(Kind::Call) && one_of(text.name(), "lower toLowerCase strip trim");
    if tidied { plain(text.receiver()) } else { text }
}

fn is_address(subject: Node) -> bool {
    let name = subject.label().trim_end_matches("_lower").trim_end_matches("Lower");
    ends_in(name, "url uri link href host hostname netloc domain origin address endpoint base")
        && !subject.values().iter().any(|v| matches!(v.kind(), Kind::List | Kind::Dict))
}

fn is_host(text: &str) -> bool {
    let text = text.trim_matches(['*', '"', '\'']);
    let host = text
        .split_once("://")
        .map_or(text, |(_, rest)| rest)
        .split(['/', ':'])
        .next()
        .unwrap_or("");
    let top = host.rsplit_once('.').map_or("", |(_, top)| top);
    !host.contains(' ')
        && (one_of(host, "localhost 127.0.0.1")
            || one_of(top, "com org net io ai dev co gov edu app cn example test invalid"))
}

fn is_loose(how: Match, subject: Node, pattern: Node) -> bool {
    let mut texts = pattern.strings();
    texts.extend(
        pattern
            .values()
            .into_iter()
            .filter(|v| v.is(Kind::List))
            .flat_map(Node::kids)
            .map(Node::text),
    );
    if texts.is_empty() {
        return is_bare_suffix(subject, pattern)
            || pattern.is(Kind::Name)
                && list_name(pattern).is_some_and(|list| {
                    has_word(list, TRUST)
                        && [list, pattern.text()]
                            .iter()
                            .any(|name| has_word(name, "domain* host* url* origin* site*"))
                });
    }
    texts.into_iter().filter(|text| is_host(text)).any(|text| match how {
        Match::Anywhere => !text.starts_with('^'),
        // A browser writes the origin, and after the colon puts only a port.
        Match::Start if text.ends_with(':') && ends_in(subject.label(), "origin") => false,
        Match::Start => !text.split_once("://").map_or(text, |(_, rest)| rest).contains('/'),
        Match::End => !text.starts_with('.') || ends_in(subject.label(), "url uri link"),
    })
}

/// The name of the list that a pattern is taken from, or else its own.
fn list_name<'a>(pattern: Node<'a>) -> Option<&'a str> {
    let definition = *pattern.definitions().first()?;
    let walked = match definition.site.kind() {
        Kind::Each => definition.value,
        Kind::Param if definition.site.walked().exists() => definition.site.walked(),
        _ => pattern,
    };
    Some(walked.name())
}

/// The test, or the `list.some(...)` whose callback it is.
fn whole_test(test: Node<'_>) -> Node<'_> {
    let walked = test.function().kid(0).kid(0).walked();
    if walked.exists() { test.function().parent() } else { test }
}

fn branch_of(test: Node<'_>) -> Node<'_> {
    let mut around = test.ancestors().take_while(|outer| !outer.is(Kind::Block));
    around.find(|outer| outer.is(Kind::If)).unwrap_or(test.nil())
}

fn is_negated(test: Node) -> bool {
    let around =
        test.ancestors().take_while(|outer| !matches!(outer.kind(), Kind::If | Kind::Block));
    one_of(test.text(), "!=") || test.text() == "not in" || around.take(4).any(|a| a.is(Kind::Not))
}

/// A refusal of `localhost` as text, before a request.
fn keeps_out_loopback<'a>(facts: &Facts<'a>, test: Node<'a>, pattern: Node<'a>) -> bool {
    let (test, branch) = (whole_test(test), branch_of(whole_test(test)));
    let fetch = facts.doing(test.function(), effect::HTTP);
    pattern.strings().iter().any(|text| one_of(text, "localhost 127.0.0.1"))
        && !is_negated(test)
        && branch.kid(1).leaves()
        && fetch.is_some_and(|fetch| fetch.id > branch.id && !branch.contains(fetch))
}

/// Choosing a parser or a provider by a URL's look is no trust decision; refusing, or sending
/// a credential, is.
fn decides_trust<'a>(
    facts: &Facts<'a>,
    test: Node<'a>,
    subject: Node<'a>,
    pattern: Node<'a>,
) -> bool {
    let list = list_name(pattern).unwrap_or("");
    if has_word(list, "block* deny* danger* black* exclude* skip*") {
        return false;
    }
    let test = whole_test(test);
    let (branch, negated) = (branch_of(test), is_negated(test));
    let refuses = negated
        && branch.kid(1).leaves()
        && (branch.kid(1).find(Kind::Throw).next().is_some()
            || branch.following().any(|later| facts.doing(later, effect::HTTP).is_some()));
    let credential = !negated
        && branch.kid(1).all().any(|n| {
            one_of(n.text(), "Authorization authorization")
                || n.is(Kind::Template) && n.mentions("token")
                || n.is(Kind::Str) && n.text().ends_with("_API_KEY")
        });
    let stored = test.ancestors().take_while(|a| !a.is(Kind::Block)).find(|a| a.is(Kind::Assign));
    // In a function that is named for trust, only a test that settles its answer counts.
    let answers =
        !branch.exists() || branch.leaves() || branch.kid(1).find(Kind::Bool).next().is_some();
    let named = stored.is_some_and(|set| has_word(set.kid(0).name(), TRUST))
        || answers && test.functions().any(|f| has_word(f.text(), TRUST));
    // `valid = not "ads.example" in url` leaves a site out, and trusts nobody.
    has_word(list, TRUST)
        || named && (!negated || branch.exists())
        || refuses
        || credential
        || is_bare_suffix(subject, pattern)
}

/// A host compared with a domain from elsewhere, with no dot put in front of it.
fn is_bare_suffix(subject: Node, pattern: Node) -> bool {
    let dotted = || pattern.values().iter().any(|value| value.kid(0).text().starts_with('.'));
    ends_in(subject.label(), "host hostname netloc")
        && ends_in(pattern.name(), "domain")
        && pattern.strings().is_empty()
        && !dotted()
}
