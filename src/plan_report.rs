//! A plan as a person reads it before approving it. All that comes from the plan is escaped.

use crate::print::{BOLD, RED, YELLOW, paint, warning};
use anstyle::AnsiColor;
use pinion_detect::Lack;
use pinion_gate::lint::Finding;
use pinion_gate::plan::{Unlisted, quoted, tidy};
use pinion_gate::text::{escape_block, escape_line};
use pinion_gate::{PathPattern, Plan};
use serde_json::{Value, json};
use similar::{ChangeTag, TextDiff};
use std::path::Path;
use std::time::Duration;

pub fn numbered(text: &str) -> Vec<String> {
    let line = |(index, line)| format!("{:>4} | {}", index + 1, escape_block(line));
    tidy(text).lines().enumerate().map(line).collect()
}

pub fn findings(name: &str, findings: &[Finding]) -> Vec<String> {
    let show = |Finding { rule, key, line, message, help }: &Finding| {
        let rule = paint(YELLOW.bold(), rule);
        format!("{}:{line}: {rule}: {key}: {message}\n  help: {help}", escape_line(name))
    };
    findings.iter().map(show).collect()
}

/// What `init` took, and did not take, of the paths that the project and its tools name.
pub fn reasons(named: &[(String, String)], left_out: &[(String, String)]) -> Vec<String> {
    let parts = [
        ("Jobs can read these, because the project points to them", named),
        ("Left out, as they may be private or hold a login; tools may act otherwise", left_out),
    ];
    let section = |(title, rows): (&str, &[(String, String)])| {
        let rows: String = rows.iter().map(|(path, why)| format!("\n  {path} ({why})")).collect();
        (!rows.is_empty()).then(|| format!("\n{}:{rows}", paint(BOLD, title)))
    };
    parts.into_iter().filter_map(section).collect()
}

pub fn reasons_json(rows: &[(String, String)]) -> Vec<Value> {
    rows.iter().map(|(path, why)| json!({ "path": path, "why": why })).collect()
}

pub fn lacks(lacks: &[Lack]) -> Option<String> {
    let rows: String = lacks.iter().map(|it| format!("\n  {} ({})", it.cure(), it.why())).collect();
    (!rows.is_empty()).then(|| format!("{}:{rows}", paint(BOLD, "On this machine, the plan lacks")))
}

pub fn lacks_json(lacks: &[Lack]) -> Vec<Value> {
    lacks.iter().map(|it| json!({ "key": it.key, "value": it.value, "why": it.why() })).collect()
}

/// `unchanged` replaces the default of everything, so a slip of the pen there opens much.
pub fn warn_of_idle_guards(plan: &Plan, root: &Path) {
    let exists = |pattern: &PathPattern| {
        root.join(pattern.fixed_prefix().as_path()).symlink_metadata().is_ok()
    };
    for command in &plan.shell.command {
        if command
            .unchanged
            .as_ref()
            .is_some_and(|list| !list.is_empty() && !list.iter().any(exists))
        {
            let cause =
                format!("`unchanged` of {} guards no file that exists", quoted(&command.run));
            warning(pinion_error::Error::new(cause).with_help("check its spelling"));
        }
    }
}

/// The lines that differ, each with its number in its own text.
pub fn differences(old: &str, new: &str) -> Vec<String> {
    let (old, new) = (tidy(old), tidy(new));
    // Without their line feeds, which the last line may lack.
    let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_terminator('\n')));
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old, &new);
    let show = |change: similar::Change<&str>| {
        let (style, sign, index) = match change.tag() {
            ChangeTag::Equal => return None,
            ChangeTag::Delete => (RED, '-', change.old_index()?),
            ChangeTag::Insert => (AnsiColor::Green.on_default(), '+', change.new_index()?),
        };
        let text = escape_block(change.value());
        Some(paint(style, format_args!("{:>4} {sign} {text}", index + 1)))
    };
    diff.iter_all_changes().filter_map(show).collect()
}

/// What the plan opens beyond the project, from its parsed values: padding and comments in the
/// text cannot push these out of sight.
pub fn openings(plan: &Plan) -> Vec<String> {
    fn all<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
        items.into_iter().map(|item| escape_line(&item.to_string())).collect()
    }
    let (files, network, commands) = (&plan.files, &plan.network, &plan.shell.command);
    let unlisted = match plan.shell.unlisted {
        Unlisted::Block | Unlisted::Ask => None,
        Unlisted::DryRun => Some("run, and their changes are dropped"),
        Unlisted::Contain => Some("run in the job"),
    };
    let granted = commands.iter().flat_map(|entry| &entry.hosts);
    let rows = [
        ("Unlisted commands", all(unlisted)),
        ("Outside paths", all(files.outside.iter().chain(&files.cache).map(|path| &**path))),
        ("Revealed files", all(files.reveal.iter().map(|pattern| pattern.as_str()))),
        ("Redacted files", all(files.redact.iter().map(|pattern| pattern.as_str()))),
        ("Variables", all(plan.shell.env.iter().map(|name| &**name))),
        ("Secrets", all(commands.iter().flat_map(|entry| &entry.secrets).map(|name| &**name))),
        ("Hosts that can be sent whatever the job reads", all(&network.hosts)),
        (
            "Registries",
            all(network.registry.iter().map(|entry| match &entry.token_env {
                Some(name) => format!("{}, sent ${}", entry.url.url(), &**name),
                None => entry.url.url().to_string(),
            })),
        ),
        (
            "Credentials",
            all(network.credential.iter().flat_map(|entry| {
                entry.allow.iter().map(move |rule| {
                    format!("${} for {} at {}", &*entry.env, rule.as_str(), entry.host)
                })
            })),
        ),
        ("Hosts", all(plan.fetch.hosts.iter().chain(granted))),
        (
            "Fixed addresses",
            all(network.resolve.iter().map(|(host, to)| format!("{host} at {to}"))),
        ),
        ("Unchecked client tools", all(plan.client.tools.iter().map(|name| &**name))),
        (
            "Run from the repository",
            all(plan.client.trust_repository.then_some("its hooks, MCP servers and variables")),
        ),
        ("Proxy", all(&network.proxy)),
        ("Extra authorities", all(network.ca_file.as_deref())),
        ("Host ports reached", all(&network.reach)),
        ("Ports published", all(&network.publish)),
        ("Runner", all(plan.remote.iter().map(|remote| remote.describe()))),
    ];
    let rows = rows.into_iter().filter(|(_, items)| !items.is_empty());
    rows.map(|(title, items)| format!("{}: {}", paint(BOLD, title), items.join(", "))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_last_line_that_only_gains_a_line_feed_is_no_difference() {
        let lines = super::differences("version = 1", "version = 1\nstage = 'read'\n");
        assert!(matches!(&lines[..], [only] if only.contains("2 + stage")), "{lines:?}");
    }
}
