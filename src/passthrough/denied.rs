//! Telling the person why a connection failed, and which line of the plan would allow it.
//! The job chose the names, so each is offered only if it is a valid host.

use pinion_gate::{Host, Plan};
use serde_json::Value;

const MAX_NOTES: usize = 8;

/// `events` are the log's entries for one call: the call itself, and its connections.
pub fn notes(
    plan: &Plan,
    job: &str,
    events: &[Value],
    denied_hosts: &[String],
    failed: bool,
) -> Vec<String> {
    let call = events.iter().find(|event| event["event"] == "call").unwrap_or(&Value::Null);
    let (mut notes, mut unlisted) = (Vec::new(), Vec::new());
    for event in events.iter().filter(|event| event["event"] == "connection") {
        let name = event["host"].as_str().unwrap_or_default();
        let port = event["port"].as_u64().and_then(|port| port.try_into().ok()).unwrap_or(0);
        let note = match (event["reason"].as_str(), event["detail"].as_str()) {
            (Some("host"), None) => match Host::new(name, port) {
                // It waited, and was let through.
                Ok(host) if !denied_hosts.contains(&host.to_string()) => continue,
                Ok(host) => {
                    unlisted.extend((!unlisted.contains(&host)).then_some(host));
                    continue;
                }
                Err(_) => format!(
                    "refused {name}:{port}: only names can be listed; give one this address in network.resolve"
                ),
            },
            (Some("address"), Some(detail)) => format!(
                "refused: {detail}; if that is meant, add under [network]: resolve = {{ \"{name}\" = \"ADDRESS:{port}\" }}"
            ),
            (Some("scheme"), Some(detail)) => {
                format!("refused {name}:{port}: {detail}; use an https:// address")
            }
            (Some("host"), Some(detail)) => format!("refused a tunnel to {name}:{port}: {detail}"),
            (Some("in-plan"), Some(detail)) if failed => detail.to_owned(),
            _ => continue,
        };
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }
    unlisted.truncate(MAX_NOTES);
    if !unlisted.is_empty() {
        let names: Vec<String> = unlisted.iter().map(Host::to_string).collect();
        notes.push(format!("refused a connection to {}", names.join(", ")));
        let for_the_command = remedy(plan, call, &names);
        if events.iter().any(|event| event["cell"] == "work") {
            let flags = names.join(" --host ");
            notes.push(format!("if you trust that: pinion approve --host {flags} --job {job} (add --save for new jobs)"));
            notes.push(format!("or, for this command alone, {for_the_command}"));
        } else {
            notes.push(format!("if you trust that, {for_the_command}"));
        }
    }
    notes
}

/// For a command that had no grant, and whose `output` tells of a name that it could not look up.
pub fn offline(plan: &Plan, events: &[Value], output: &str) -> Option<String> {
    const FAILURES: [&str; 7] = [
        "not resolve host",
        "n't resolve host",
        "unable to resolve host",
        "in name resolution",
        "EAI_AGAIN",
        "ENOTFOUND",
        "dial tcp: lookup",
    ];
    const BEFORE_A_NAME: [&str; 6] =
        ["host: ", "host='", "EAI_AGAIN ", "ENOTFOUND ", "lookup ", "https://"];
    if events.iter().any(|event| event["event"] == "connection") {
        return None;
    }
    // A line that quotes the proxy is about a lookup of Pinion's own, and names its cure.
    let mut lines = output.lines().rev().take(40).filter(|line| !line.contains("pinion: "));
    let line = lines.find(|line| FAILURES.iter().any(|it| line.contains(it)))?;
    let named = BEFORE_A_NAME.iter().find_map(|mark| {
        let mut words = line
            .split_once(mark)?
            .1
            .split(|c: char| !c.is_ascii_alphanumeric() && !".-".contains(c));
        // Without a dot it is a word, as in "failed to lookup address".
        Host::new(words.next().filter(|word| word.contains('.'))?, 443).ok()
    });
    let name = named.map_or("HOST".into(), |host| host.to_string());
    let call = events.iter().find(|event| event["event"] == "call")?;
    let has_hosts =
        |it: &pinion_gate::plan::ShellCommand| !it.hosts.is_empty() && is_the_rule(it, call);
    if call["verdict"] == "dry-run" || plan.shell.command.iter().any(has_hosts) {
        return None;
    }
    Some(format!("the command had no network; if it should, {}", remedy(plan, call, &[name])))
}

fn remedy(plan: &Plan, call: &Value, more: &[String]) -> String {
    if call["by"] == "person" {
        let flags: Vec<String> = more.iter().map(|host| format!("--host {host}")).collect();
        return format!("run it again with {}", flags.join(" "));
    }
    let granted = plan.shell.command.iter().find(|command| is_the_rule(command, call));
    let listed = granted.into_iter().flat_map(|command| &command.hosts).map(Host::to_string);
    let all: Vec<String> = listed.chain(more.iter().cloned()).collect();
    match granted {
        Some(_) => format!("write in its [[shell.command]], then `pinion pin`: hosts = {all:?}"),
        None => format!(
            "run it by itself as a [[shell.command]], after `pinion pin`, with: hosts = {all:?}"
        ),
    }
}

/// Asks a gate that knows only this command, so that no second matcher is needed.
fn is_the_rule(command: &pinion_gate::plan::ShellCommand, call: &Value) -> bool {
    let mut alone = Plan::default();
    alone.shell.command.push(command.clone());
    let cwd = call["args"]["cwd"].as_str().map(str::to_owned);
    let line = call["args"]["command"].as_str().unwrap_or_default();
    let decision =
        pinion_gate::Gate::new(alone, "/").decide(&pinion_gate::Call::shell_in(line, cwd));
    decision.verdict() == pinion_gate::Verdict::Allow
}
