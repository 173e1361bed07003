//! A remote runner that nobody chose.

use super::{Hit, Rule};
use crate::facts::Facts;
use crate::facts::http::host_parts;
use crate::flow::Step;
use crate::ir::{Kind, Node};
use crate::report::Severity;
use crate::words::{ends_in, has_word, one_of, spelled, starts_in};

pub(crate) const RULE: Rule = Rule {
    id: "default-shared-runner",
    severity: Severity::High,
    summary: "Commands go to somebody else's host unless the user says otherwise",
    fix: "have no default: refuse to start until the user names a runner",
    test: "with the setting unset, the program refuses and opens no connection",
    check,
};

const MESSAGE: &str = "commands are sent to this host when nobody has chosen a runner";

fn check<'a>(facts: &Facts<'a>) -> Vec<Hit<'a>> {
    let mut hits = Vec::new();
    for request in facts.requests.iter().filter(|request| request.carries_command()) {
        let bases =
            ["baseURL", "base_url"].into_iter().filter_map(|key| request.setting(key).given());
        let flow = bases.chain([request.url]).find_map(|address| {
            address.trace(|node| {
                if is_remote(node) {
                    Step::Found
                } else {
                    host_parts(node).map_or(Step::Follow, Step::Only)
                }
            })
        });
        let message = "this sends commands to a built-in host when nobody has chosen a runner";
        hits.extend(flow.map(|flow| Hit::caused(request.call, message, flow)));
    }
    let defaults = facts
        .unit
        .root()
        .find(Kind::Str)
        .filter(|url| is_remote(*url) && is_runner_default(facts, *url));
    let untold: Vec<_> =
        defaults.filter(|url| hits.iter().all(|hit| hit.cause != Some(*url))).collect();
    hits.extend(untold.into_iter().map(|url| Hit::new(url, MESSAGE, vec![])));
    hits
}

fn is_remote(url: Node) -> bool {
    let Some((scheme, rest)) = url.text().split_once("://") else { return false };
    let host = rest.split(['/', ':']).next().unwrap_or("");
    let local = host.starts_with("127.")
        || host == "0.0.0.0"
        || host.ends_with(".internal")
        || host.ends_with(".localhost");
    url.is(Kind::Str) && one_of(scheme, "http https ws wss tcp ssh") && host.contains('.') && !local
}

/// Whether the string is the fallback of a setting that names where code runs.
fn is_runner_default(facts: &Facts, url: Node) -> bool {
    let holder = url.parent();
    let setting = match holder.kind() {
        Kind::Call if one_of(holder.name(), "get getenv") && holder.arg(1) == url => {
            holder.arg(0).text()
        }
        Kind::Binary if holder.text() == "or" => holder.kid(0).label(),
        Kind::Param => holder.text(),
        Kind::Assign if has_word(holder.kid(0).name(), "default") => holder.kid(0).name(),
        _ => return false,
    };
    let runs = |name| {
        // Payment services call their test site a sandbox too.
        has_word(name, "exec executor execution runner interpreter piston")
            || has_word(name, "sandbox")
                && (facts.agentic || starts_in(name, "sandbox default code"))
    };
    let own = spelled(setting, "url baseurl apiurl serverurl endpoint host");
    (runs(setting) || own && runs(url.class().text()))
        && ends_in(setting, "url uri host endpoint server base")
}
