//! The rules that span several keys, and those on values that stay plain text.

use super::{Matcher, Plan, Reach, Remote, Verifier};
use crate::ProjectPath;
use crate::shell::parse;
use pinion_error::Error;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

const MAX_DONE_WHEN: usize = 100;

pub fn bad_address() -> Error {
    Error::new("this is not an address with a port")
        .with_help("write it like \"10.1.2.3:443\" or \"[fd00::1]:443\"")
}

/// The key at fault, as [`Places`](super::Places) spells it, and what is wrong.
type Checked = Result<(), (String, Error)>;

pub fn check(plan: &Plan) -> Checked {
    files(plan)?;
    commands(plan)?;
    network(plan)?;
    services(plan)?;
    done_when(plan)?;
    verifiers(&plan.verify)?;
    plan.remote.as_ref().map_or(Ok(()), |runner| remote(plan, runner))
}

fn fault(key: impl Into<String>, cause: &str, help: &str) -> Checked {
    Err((key.into(), Error::new(cause).with_help(help)))
}

/// The index of the first entry of `second` that `first` has too.
fn shared<T: Ord>(
    first: impl IntoIterator<Item = T>,
    second: impl IntoIterator<Item = T>,
) -> Option<usize> {
    let first: BTreeSet<T> = first.into_iter().collect();
    second.into_iter().position(|entry| first.contains(&entry))
}

fn files(plan: &Plan) -> Checked {
    let files = &plan.files;
    let pattern = |pattern: &crate::PathPattern| Path::new(".").join(pattern.as_str());
    if let Some(at) = shared(files.hide.iter().map(pattern), files.reveal.iter().map(pattern)) {
        let cause = "this path is in both files.hide and files.reveal";
        return fault(format!("files.reveal[{at}]"), cause, "keep it in one of them");
    }
    for (key, others) in [("hide", &files.hide), ("reveal", &files.reveal)] {
        if let Some(at) = shared(others.iter().map(pattern), files.redact.iter().map(pattern)) {
            let cause = format!("this path is in both files.{key} and files.redact");
            return fault(format!("files.redact[{at}]"), &cause, "keep it in one of them");
        }
    }
    let path = |path: &super::HostPath| path.expand(Path::new("~"));
    if let Some(at) = shared(files.outside.iter().map(path), files.cache.iter().map(path)) {
        let cause = "this path is in both files.outside and files.cache";
        let help = "keep it in `cache` if commands write to it, else in `outside`";
        return fault(format!("files.cache[{at}]"), cause, help);
    }
    Ok(())
}

fn commands(plan: &Plan) -> Checked {
    let passed_on: BTreeSet<_> = plan.shell.env.iter().collect();
    let mut seen = HashMap::new();
    for (index, entry) in plan.shell.command.iter().enumerate() {
        if let Some(at) = entry.secrets.iter().position(|name| passed_on.contains(name)) {
            let cause = "this secret is also in shell.env, which gives it to every command";
            let key = format!("shell.command[{index}].secrets[{at}]");
            return fault(key, cause, "remove it from shell.env");
        }
        if entry.input && (entry.has_grant() || entry.dry_run) {
            let cause = "a command with hosts, secrets or dry_run runs while the agent is paused";
            return fault(format!("shell.command[{index}].input"), cause, "remove `input`");
        }
        let line = parse(&entry.run).ok_or(&*entry.run);
        let terms = (&entry.hosts, &entry.secrets, &entry.unchanged, entry.dry_run, entry.input);
        if seen.insert((line, entry.folder()), terms).is_some_and(|other| other != terms) {
            let cause = "an earlier [[shell.command]] lists this command on other terms";
            return fault(format!("shell.command[{index}].run"), cause, "merge the two entries");
        }
    }
    Ok(())
}

fn network(plan: &Plan) -> Checked {
    let network = &plan.network;
    if let Some((host, _)) = network.resolve.iter().find(|(_, address)| address.port() == 0) {
        return Err((format!("network.resolve.{host}"), bad_address()));
    }
    let is_proxy = |text: &str| web_url(text, "http").is_some_and(|url| url.path() == "/");
    if network.proxy.as_deref().is_some_and(|text| !is_proxy(text)) {
        let help = "write it like \"http://proxy.example.com:3128\"";
        return fault("network.proxy", "the proxy must be an http URL with no path", help);
    }
    let published = network.publish.iter().copied().map(Reach::Port);
    if let Some(at) = shared(published, network.reach.iter().cloned()) {
        let cause = "this port is in both network.publish and network.reach";
        let help = "keep it in `publish` for the job's server, or in `reach` for the host's";
        return fault(format!("network.reach[{at}]"), cause, help);
    }
    Ok(())
}

fn services(plan: &Plan) -> Checked {
    let network = &plan.network;
    if let Some((key, _)) =
        network.proxy_variables().find(|(_, name)| plan.shell.env.contains(name))
    {
        let cause = "this variable is also in shell.env, which gives it to every command";
        return fault(key, cause, "remove it from shell.env");
    }
    for (index, entry) in network.credential.iter().enumerate() {
        let key = |name: &str| format!("network.credential[{index}].{name}");
        if plan.shell.command.iter().any(|command| command.secrets.contains(&entry.env)) {
            let cause = "no command may hold a credential, but a [[shell.command]] has this one in `secrets`";
            return fault(key("env"), cause, "give that command another variable");
        }
        if entry.allow.is_empty() {
            let help = "list its requests, like [\"GET /repos/acme/app/**\"]";
            return fault(key("allow"), "this credential allows no request", help);
        }
    }
    let mut addresses = BTreeSet::new();
    match network.registry.iter().position(|entry| !addresses.insert(entry.url.url())) {
        Some(at) => fault(
            format!("network.registry[{at}].url"),
            "an earlier [[network.registry]] has this address",
            "keep one of the two",
        ),
        None => Ok(()),
    }
}

fn web_url(text: &str, scheme: &str) -> Option<url::Url> {
    let url = url::Url::parse(text).ok()?;
    let plain = url.query().is_none() && url.fragment().is_none() && url.port() != Some(0);
    (plain && url.scheme() == scheme).then_some(url)
}

fn done_when(plan: &Plan) -> Checked {
    let lines = &plan.agent.done_when;
    if lines.is_empty() {
        return Ok(());
    }
    if lines.len() > MAX_DONE_WHEN {
        let cause = format!("agent.done_when has over {MAX_DONE_WHEN} commands");
        return fault("agent.done_when", &cause, "gather them in one script");
    }
    let matcher = Matcher::new(&plan.shell);
    // The root is not known here, and no `cd` can spell this one.
    let listed = |line: &str| matcher.find(Path::new("/\n"), &ProjectPath::root(), line).is_some();
    let Some((at, line)) = lines.iter().enumerate().find(|(_, line)| !listed(line)) else {
        return Ok(());
    };
    let help = match plan.shell.command.iter().find(|entry| entry.run == *line) {
        Some(entry) => {
            format!("it is listed for a folder: start it with `cd {} &&`", entry.folder())
        }
        None => "add it to shell.allow".into(),
    };
    fault(format!("agent.done_when[{at}]"), "the plan does not list this command", &help)
}

fn verifiers(verifiers: &[Verifier]) -> Checked {
    let mut names = BTreeSet::new();
    for (index, verifier) in verifiers.iter().enumerate() {
        let key = |name: &str| format!("verify[{index}].{name}");
        if verifier.name.trim().is_empty() {
            return fault(key("name"), "this verifier has no name", "name it like \"config\"");
        }
        if !names.insert(&verifier.name) {
            return fault(key("name"), "two verifiers have this name", "rename one of them");
        }
        for (name, words) in [("run", Some(&verifier.run)), ("probe", verifier.probe.as_ref())] {
            let Some(words) = words else { continue };
            let help = "list the program and its arguments, like [\"python3\", \"/opt/check.py\"]";
            if words.first().is_none_or(|program| program.trim().is_empty()) {
                return fault(key(name), &format!("`{name}` names no program"), help);
            }
            if words.iter().any(|word| word.contains('\0')) {
                return fault(key(name), "an argument cannot hold a NUL", help);
            }
        }
    }
    Ok(())
}

fn remote(plan: &Plan, remote: &Remote) -> Checked {
    let (url, key, token_env) = match (&remote.url, &remote.key, &remote.token_env) {
        (None, None, None) if remote.kubernetes.is_some() => return Ok(()),
        _ if remote.kubernetes.is_some() => {
            let help = "remove url, key and token_env: each Job gets its own";
            return fault("remote.kubernetes", "[remote] names both a runner and a cluster", help);
        }
        (Some(url), Some(key), Some(token_env)) => (url, key, token_env),
        (url, key, _) => {
            let missing = if url.is_none() {
                "url"
            } else if key.is_none() {
                "key"
            } else {
                "token_env"
            };
            let help = "give it url, key and token_env, or else write [remote.kubernetes]";
            return fault("remote", &format!("[remote] has no `{missing}`"), help);
        }
    };
    let url = web_url(url, "https");
    if !url.is_some_and(|url| url.username().is_empty() && url.password().is_none()) {
        let cause = "the runner's address must be an https URL with no user name or query";
        return fault("remote.url", cause, "write it like \"https://runner.example.com\"");
    }
    if !key.strip_prefix("ed25519:").is_some_and(spells_32_bytes) {
        let help = "copy the whole line that `pinion runner keygen` prints, from `ed25519:` on";
        return fault("remote.key", "this is not a runner's public key", help);
    }
    if plan.shell.env.contains(token_env) {
        let cause = "the runner's token is also in shell.env, which gives it to every command";
        return fault("remote.token_env", cause, "remove it from shell.env");
    }
    Ok(())
}

/// In hexadecimal or base64. Whether they are a point on the curve is for the key's user to say.
fn spells_32_bytes(text: &str) -> bool {
    let base64 = text.strip_suffix('=').unwrap_or(text);
    (text.len() == 64 && text.bytes().all(|b| b.is_ascii_hexdigit()))
        || (base64.len() == 43
            && base64.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/-_".contains(&b)))
}
