//! Waiting on another machine, or on somebody else's command, without a time limit.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::http::{Client, Request};
use crate::facts::model::starts_agent;
use crate::facts::process::{Run, Style};
use crate::flow::Setting;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of};

pub(crate) const RULE: Rule = Rule {
    id: "no-timeout",
    severity: Severity::Medium,
    summary: "A request or an open-ended command can wait for ever",
    fix: "set a finite timeout, and treat running out of it as a failure",
    test: "a peer that never answers ends in an error within the limit",
    check,
};

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let requests = facts.requests.iter().filter_map(|request| waiting_request(facts, request));
    let runs = facts.runs.iter().filter_map(|run| waiting_command(facts, run));
    let mut hits: Vec<_> = requests.chain(runs).collect();
    for &call in facts.calls.iter().filter(|_| facts.agentic) {
        let told =
            |hit: &Hit| hits.iter().any(|told| told.flow.iter().any(|off| hit.flow.contains(off)));
        let fresh = waiting_client(call).filter(|hit| !told(hit));
        hits.extend(fresh);
    }
    hits.retain(|hit| !limited_from_outside(hit.at, 2));
    hits
}

/// A client that is built with its timeout off, or a command over SSH with none.
fn waiting_client(call: Node<'_>) -> Option<Hit<'_>> {
    if call.name() == "exec_command" && call.unit.says("paramiko") {
        let open = call.option("timeout", 0).is_absent()
            && !call.outer_function().mentions("timeout settimeout");
        return open
            .then(|| Hit::new(call, "this waits for a command without a time limit", vec![]));
    }
    let off = call.pair("timeout").filter(|timeout| timeout.is(Kind::Null))?;
    let library = call.kid(0).qualified();
    (has_word(&library, "httpx openai anthropic") && ends_in(call.name(), "client ai anthropic"))
        .then(|| Hit::new(call, "the timeout of this client is switched off", vec![off]))
}

/// The `None` or zero that switches a given timeout off.
fn disabled(timeout: Node<'_>) -> Option<Node<'_>> {
    let values = timeout.values();
    let off = |value: &Node| {
        value.is(Kind::Null)
            || value.unit.language.is_script() && value.is(Kind::Num) && value.text() == "0"
            || value.name() == "Timeout"
                && value.arg(0).is(Kind::Null)
                && value.pair("read").is_none()
            || value.name() == "ClientTimeout"
                && value.kids().skip(1).all(|limit| limit.kid(0).is(Kind::Null))
    };
    let replaced = values.iter().any(|value| {
        value.number().is_some_and(|n| n > 0.0)
            || value.is(Kind::Attr)
            || value.is(Kind::Call) && !off(value)
    });
    values.into_iter().find(off).filter(|_| !replaced)
}

fn waiting_request<'a>(facts: &Facts<'a>, request: &Request<'a>) -> Option<Hit<'a>> {
    let (call, source) = (request.call, &facts.unit.source);
    let timeout = request.setting("timeout");
    if let Some(off) =
        timeout.given().and_then(disabled).filter(|_| request.client != Client::Browser)
    {
        let message = if !off.parent().is(Kind::Param) {
            "the timeout of this request is switched off"
        } else {
            "the timeout of this request is off unless a caller sets one"
        };
        return Some(Hit::new(call, message, vec![off]));
    }
    let unset = timeout.is_absent()
        && match request.client {
            Client::Requests => !(source.contains(".mount(") && source.contains("timeout")),
            Client::Urllib => {
                !source.contains("setdefaulttimeout")
                    && (call.name() == "urlretrieve" || !call.arg(2).exists())
            }
            Client::Plain => {
                !source.contains("setdefaulttimeout")
                    && !call.outer_function().mentions("timeout signal")
            }
            Client::Fetch | Client::Axios => {
                let relative =
                    request.url.source().trim_start_matches(['"', '\'', '`']).starts_with('/');
                let serves_agent = facts.agentic
                    || request.url.values().iter().any(|url| url.is(Kind::Param))
                    || request.carries_command();
                serves_agent
                    && !facts.browser
                    && !relative
                    && request.setting("signal").is_absent()
                    && !source.contains("defaults.timeout")
                    && !request
                        .url
                        .values()
                        .iter()
                        .any(|v| one_of(v.name(), "Request request req input"))
            }
            Client::Curl => {
                (facts.agentic || request.carries_command())
                    && !request.has_flag("max-time", 'm')
                    && !request.has_flag("output remote-name", 'o')
                    && call
                        .ancestors()
                        .any(|a| a.is(Kind::Capture) || a.is(Kind::Pipe) && a.mentions("jq"))
            }
            Client::Httpx | Client::Aiohttp | Client::Wget | Client::Browser => false,
        };
    unset.then(|| Hit::new(call, "this request has no timeout, and its library sets none", vec![]))
}

fn waiting_command<'a>(facts: &Facts<'a>, run: &Run<'a>) -> Option<Hit<'a>> {
    let (call, scope) = (run.call, run.call.outer_function());
    let off = match run.setting("timeout") {
        _ if run.style == Style::Eval || facts.is_shell() => return None,
        Setting::Given(timeout) => Some(disabled(timeout)?),
        Setting::Unknown => return None,
        Setting::Absent => None,
    };
    if matches!(run.style, Style::Handle | Style::Callback) {
        let waits = |inner: Node| {
            one_of(inner.name(), "communicate wait")
                || inner.name() == "read"
                    && inner.receiver().name() == "stdout"
                    && !inner.arg(0).exists()
                || one_of(inner.name(), "on once")
                    && one_of(inner.arg(0).text(), "close exit")
                    && call.ancestors().any(|a| a.name() == "Promise")
        };
        let forgotten = call.parent().is(Kind::Block) && !call.arg(1).exists();
        let waited =
            run.style == Style::Callback && !forgotten || scope.find(Kind::Call).any(waits);
        if !waited
            || scope
                .all()
                .any(|n| !n.is(Kind::Param) && has_word(n.label(), "timeout deadline timer"))
            || scope.find(Kind::Call).any(|c| c.name() == "wait_for")
        {
            return None;
        }
    }
    let wrapped = run
        .command
        .comes_from(|word| word.is(Kind::Str) && word.text().split(' ').next() == Some("timeout"));
    let interprets = facts.agentic
        && has_word(call.class().text(), "interpreter")
        && has_word(scope.text(), "run exec*");
    let for_model =
        facts.in_tool(call) && run.style != Style::Bare || interprets || starts_agent(run);
    let flow = facts.open_command(run).or(for_model.then(Vec::new));
    let mut flow = flow.filter(|_| !wrapped && run.setting("signal").is_absent())?;
    flow.extend(off);
    Some(Hit::new(call, "this waits for a command without a time limit", flow))
}

/// Whether a wrapper, here or around every caller, sets the limit.
fn limited_from_outside(call: Node, depth: usize) -> bool {
    let limits = |name: &str| {
        has_word(name, "timeout deadline") || one_of(name, "wait_for fail_after move_on_after race")
    };
    let wraps = |outer: Node| match outer.kind() {
        Kind::Call => limits(outer.name()) && !one_of(outer.name(), "setTimeout"),
        Kind::With => outer
            .kid(0)
            .find(Kind::Call)
            .any(|item| limits(item.name()) && item.name() != "ClientTimeout"),
        Kind::Func => outer.kid(2).kids().any(|decorator| limits(decorator.name())),
        _ => false,
    };
    let function = call.function();
    call.ancestors().any(wraps)
        || call.uses().iter().any(|used| used.ancestors().take(2).any(wraps))
        || depth > 0
            && function.callers().next().is_some()
            && function.callers().all(|caller| limited_from_outside(caller, depth - 1))
}
