//! Giving a job that exists a newly pinned plan.

use crate::history::{History, named_in};
use crate::stored::StoredJob;
use pinion_error::{Context, Error};
use pinion_fs::sha256;
use pinion_gate::Plan;
use pinion_gate::plan::{HostPath, ShellCommand};
use pinion_store::log::Event;
use pinion_store::{Level, Record, plan_file};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The job's view was built from these, and its changes are judged against that view.
const FIXED: [&str; 4] = ["files.hide", "files.reveal", "files.redact", "files.follow"];
/// Read afresh for each call, connection or apply. Cells and clients take the rest when they start.
const AT_ONCE: [&str; 16] = [
    "files.write",
    "files.delete",
    "shell.allow",
    "shell.unlisted",
    "shell.command",
    "fetch.hosts",
    "network.hosts",
    "network.unlisted",
    "limits.command_seconds",
    "limits.job_seconds",
    "limits.ask_seconds",
    "limits.output_bytes",
    "limits.fetch_seconds",
    "limits.fetch_bytes",
    "client.tools",
    "verify",
];

/// A plan that was found fit for a job.
pub struct Replacement<'a> {
    job: Record,
    text: &'a str,
    plan: &'a Plan,
    /// The logged approvals that went into the plan's file too, since the job last got a plan.
    saved: Vec<Value>,
    /// The changed keys that count in full only when the job next starts.
    pub at_next_start: Vec<String>,
}

impl<'a> Replacement<'a> {
    /// `plan` is `text` parsed. Nothing is changed yet.
    pub fn check(job: Record, text: &'a str, plan: &'a Plan) -> Result<Self, Error> {
        let refuse = |why: String| {
            let cause = format!("job {} {why}, so nothing was pinned", job.name());
            Err(Error::new(cause).with_help("pin without --job, and start a new job"))
        };
        if job.is_applied() {
            return refuse("has been applied, and is closed".into());
        }
        if job.is_remote() {
            return refuse("runs on a runner, which keeps the plan that it began with".into());
        }
        let old = plan_file::parse("the job's plan", job.plan_text())?;
        let (old_keys, new_keys) = (keys(&old)?, keys(plan)?);
        let mut changed: BTreeSet<&str> =
            old_keys.keys().chain(new_keys.keys()).map(|key| &**key).collect();
        changed.retain(|key| old_keys.get(*key) != new_keys.get(*key));
        if let Some(key) = FIXED.iter().find(|key| changed.contains(**key))
            && (job.has_view() || job.is_running())
        {
            return refuse(format!("has a view that was built with another {key}"));
        }
        changed.retain(|key| !AT_ONCE.contains(key));
        let secrets = |plan: &Plan| -> BTreeSet<_> {
            plan.shell.command.iter().flat_map(|command| command.secrets.clone()).collect()
        };
        if secrets(&old) != secrets(plan) {
            changed.insert("shell.command.secrets");
        }
        let added = added_at_once(&job, &old, plan).files;
        let (was, is) = (&old.files, &plan.files);
        for (key, was, added, is) in [
            ("files.outside", &was.outside, added.outside, &is.outside),
            ("files.cache", &was.cache, added.cache, &is.cache),
        ] {
            let will_have = || was.iter().chain(&added);
            if will_have().all(|it| is.contains(it)) && is.len() == will_have().count() {
                changed.remove(key);
            }
        }
        let at_next_start = changed.into_iter().map(Into::into).collect();
        let history = History::read(&job, 0)?;
        let recent = history.events().rev().take_while(|event| event["event"] != "pin");
        let saved = recent.filter(|event| event["saved"] == true).collect();
        Ok(Self { job, text, plan, saved, at_next_start })
    }

    pub fn job(&self) -> &Record {
        &self.job
    }

    pub fn changes_anything(&self) -> bool {
        self.job.plan_text() != self.text || !self.saved.is_empty()
    }

    /// The job keeps what was approved for it alone. What was also saved follows the plan, so that
    /// taking it out of the plan takes it from the job.
    pub fn carry_out(&mut self) -> Result<(), Error> {
        let (commands, hosts): (Vec<_>, Vec<_>) =
            self.saved.iter().partition(|event| event["event"] == "approve");
        let hosts: Vec<_> = hosts.into_iter().flat_map(named_in).collect();
        let (text, shell) = (self.text, &self.plan.shell);
        let lapses = |command: &ShellCommand| {
            let entry = shell.position(command).and_then(|index| shell.command.get(index));
            // An approved host must not join a command that has gained secrets.
            entry.is_some_and(|entry| !entry.secrets.is_empty())
                || commands.iter().any(|event| {
                    event["command"] == *command.run
                        && event["cwd"].as_str() == command.cwd.as_deref()
                })
        };
        let (plan, replaces) = (sha256(text.as_bytes()), sha256(self.job.plan_text().as_bytes()));
        self.job.log()?.append(&Event::Pin { plan, replaces })?;
        self.job.amend_live(|plan, approved| {
            *plan = text.into();
            approved.hosts.retain(|host| !hosts.contains(host));
            approved.commands.retain(|command| !lapses(command));
        })
    }
}

/// A plan of only the new `files.outside` and `files.cache` that a running job can be given: those
/// that cover nothing that it has. Landlock lets it write only below its first mounts.
pub fn added_at_once(job: &Record, old: &Plan, new: &Plan) -> Plan {
    let site = job.site();
    let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
    let had = || old.files.outside.iter().chain(&old.files.cache);
    let own = [&site.root, &site.state, &site.home, Path::new("/tmp")].map(PathBuf::from);
    let present: Vec<_> = had().map(|it| it.expand(&site.home)).chain(own).map(real).collect();
    let fits = |path: &HostPath, within: &Path| {
        let path = real(path.expand(&site.home));
        job.level() == Level::Namespaces
            && path.starts_with(within)
            && !present.iter().any(|it| it.starts_with(&path))
    };
    let (mut added, home) = (Plan::default(), real(site.home.clone()));
    added.files.outside =
        new.files.outside.iter().filter(|it| fits(it, "/".as_ref())).cloned().collect();
    added.files.cache = new.files.cache.iter().filter(|it| fits(it, &home)).cloned().collect();
    added
}

/// Each key's value, by its dotted name.
fn keys(plan: &Plan) -> Result<BTreeMap<String, Value>, Error> {
    let mut keys = BTreeMap::new();
    let tables = serde_json::to_value(plan).context("compare the plans")?;
    for (table, value) in tables.as_object().into_iter().flatten() {
        match value.as_object() {
            Some(inner) => {
                keys.extend(inner.iter().map(|(key, it)| (format!("{table}.{key}"), it.clone())))
            }
            None => keys.extend([(table.clone(), value.clone())]),
        }
    }
    Ok(keys)
}
