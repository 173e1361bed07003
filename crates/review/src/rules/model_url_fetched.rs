//! Letting a model choose where a request goes.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::guard::{host_check, unguarded};
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::has_word;

pub(crate) const RULE: Rule = Rule {
    id: "model-url-fetched",
    severity: Severity::High,
    summary: "A URL that a model named is fetched with no check of its host",
    fix: "parse the URL, and require HTTPS, no userinfo, and a host from an exact list",
    test: "a host outside the list is refused before any socket opens",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let unchecked =
        facts.requests.iter().filter(|request| !expects_refusal(request.call)).filter_map(
            |request| {
                let flow = unguarded(
                    |avoided| facts.model_url_avoiding(request, avoided),
                    |flow| host_check(flow, request.call).map(|(_, step)| step),
                )?;
                Some(Hit::new(
                    request.call,
                    "a model chooses the host of this request, and nothing here restricts it",
                    flow,
                ))
            },
        );
    unchecked.collect()
}

/// A handler for an error such as `UnsafeUrl` shows that the client checks the host itself.
fn expects_refusal(call: Node) -> bool {
    let attempts = call.ancestors().filter(|outer| outer.is(Kind::Try));
    let mut handlers = attempts.flat_map(|attempt| attempt.kid(1).kids());
    handlers.any(|handler| has_word(handler.text(), "unsafe ssrf blocked allowed disallowed"))
}
