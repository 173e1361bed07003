//! What a wrapped agent leaves: its changes, its blocked calls and hosts, and the next command.

mod cure;

use crate::changes::rows::rows;
use crate::changes::show;
use crate::log_text;
use crate::print::{self, BOLD, paint};
use pinion_changes::{Change, Changes, Class, Mergeable, Selection};
use pinion_clients::Client;
use pinion_error::Error;
use pinion_gate::text::plural;
use pinion_job::StoredJob;
use pinion_job::approvals::hosts;
use pinion_job::history::History;
use pinion_store::{Record, log};
use std::collections::{BTreeSet, HashMap, HashSet};

const SHOWN: usize = 8;
const LINE_CHARS: usize = 120;

/// Prints to standard error, and says whether the job has changes that could land.
pub fn print(record: &Record, client: Option<(Client, Option<&str>)>) -> Result<bool, Error> {
    let (name, calls) = (record.name(), Calls::read(record)?);
    let changes = record.changes(&Selection::default())?;
    let mut landing = rows(&changes);
    landing.retain(|row| row.change.class != Class::Scratch);
    landing.sort_by_key(|row| !row.change.held && !row.origin.is_some_and(|origin| origin.held));

    print::note(format_args!(
        "\n{}: {}",
        paint(BOLD, format_args!("Job {name}")),
        plural(calls.total, "call")
    ));
    calls.stopped.iter().for_each(|why| print::warning(format!("the job was stopped: {why}")));
    // That apply reports what lands, and may be closing the job.
    let is_for_apply = calls.stopped.as_deref() == Some(pinion_job::apply::STOP_MESSAGE);
    if !is_for_apply {
        print::note(format_args!("{}: {}", paint(BOLD, "Changes"), counts(&changes)));
        list(landing.iter().map(show::heading));
        crate::changes::mention_commits(record, &changes);
        crate::changes::mention_left_behind(record, &changes);
    }
    if !calls.blocked.is_empty() {
        print::note(format_args!(
            "{}: {}",
            paint(BOLD, "Blocked"),
            plural(calls.blocked.len(), "call")
        ));
        let mut seen = HashSet::new();
        let distinct: Vec<_> =
            calls.blocked.iter().filter(|(_, line, _)| seen.insert(line)).collect();
        list(distinct.iter().map(|(number, line, cure)| format!("#{number} {line}{cure}")));
    }
    let history = History::read(record, 0)?;
    let refused = hosts::wanted(record, &history)?;
    if !refused.is_empty() {
        print::note(format_args!("{}: {}", paint(BOLD, "Refused"), plural(refused.len(), "host")));
        list(refused.iter().map(|wanted| wanted.host.to_string()));
    }
    if !calls.lacks.is_empty() {
        print::note(format_args!("{}:", paint(BOLD, "Missing in the job")));
        list(calls.lacks.iter().cloned());
    }
    if is_for_apply {
        if !record.is_applied() {
            print::note(format_args!(
                "If that apply does not land, `pinion diff --job {name}` shows the job's changes."
            ));
        }
        print::note("To land files and let an agent go on, use `pinion apply --keep`.");
        return Ok(!landing.is_empty());
    }
    let mut next =
        Vec::from_iter((!refused.is_empty()).then(|| format!("pinion approve --job {name}")));
    if !landing.is_empty() || changes.has_commits() {
        next.push(format!("pinion diff --job {name}"));
        next.extend(needs_sync(record, &changes)?.then(|| format!("pinion sync --job {name}")));
        next.extend(ways_home(record, &changes));
    }
    next.extend((!calls.blocked.is_empty()).then(|| format!("pinion log --job {name} --blocked")));
    if let Some((client, session)) = client.filter(|_| !next.is_empty()) {
        next.push(format!(
            "pinion wrap {} --job {name} -- {}",
            client.name(),
            client.resume_words(session)
        ));
    }
    if !next.is_empty() {
        print::note(format_args!("{}:", paint(BOLD, "Next")));
        list(next.into_iter());
    }
    Ok(!landing.is_empty())
}

/// How many changes each class has.
fn counts(changes: &Changes) -> String {
    let classes =
        [Class::Expected, Class::Unexpected, Class::Deletion, Class::Sensitive, Class::Scratch];
    // Git rewrites its own files even for `git status`, which a client runs unasked.
    let counted =
        changes.entries().iter().filter(|it| it.class != Class::Scratch || !it.path.in_git());
    let counts = classes.iter().filter_map(|&class| {
        let number = counted.clone().filter(|change| change.class == class).count();
        (number > 0).then(|| format!("{number} {}", class.as_str()))
    });
    let counts = counts.collect::<Vec<_>>().join(", ");
    if counts.is_empty() { "none".into() } else { counts }
}

/// Whether the job is behind, or has overlaps that its agent could resolve after a `sync`.
fn needs_sync(record: &Record, changes: &Changes) -> Result<bool, Error> {
    let Some(view) = record.workspace(&record.gate()?)? else { return Ok(false) };
    Ok(changes.all().any(|change| change.merge == Some(Mergeable::Overlap)) || view.is_behind()?)
}

/// The commands that land what the job holds.
fn ways_home(record: &Record, changes: &Changes) -> Vec<String> {
    let name = record.name();
    if changes.has_commits() {
        let apply = format!("pinion apply --job {name}");
        return vec![format!("{apply} --commits"), format!("{apply} --branch {name}")];
    }
    let merge = if changes.all().any(Change::awaits_merge) { " --merge" } else { "" };
    vec![format!("pinion apply --job {name}{merge}")]
}

fn list(lines: impl ExactSizeIterator<Item = String>) {
    let more = lines.len().saturating_sub(SHOWN);
    let lines = lines.take(SHOWN).chain((more > 0).then(|| format!("and {more} more")));
    lines.for_each(|line| print::note(format_args!("  {line}")));
}

/// Of the agent's latest run in the job.
#[derive(Default)]
struct Calls {
    total: usize,
    /// Each with its number and its cure, escaped.
    blocked: Vec<(u64, String, String)>,
    /// The notes on what the plan lacks, escaped.
    lacks: BTreeSet<String>,
    stopped: Option<String>,
}

impl Calls {
    fn read(record: &Record) -> Result<Self, Error> {
        let (mut calls, mut subjects) = (Self::default(), HashMap::new());
        for entry in log::entries(record.dir())?.flatten() {
            let number = entry["call"].as_u64().unwrap_or(0);
            match entry["event"].as_str() {
                Some("client") => calls = Self::default(),
                Some("stop") if entry["reason"] != "finished" => {
                    calls.stopped = entry["message"].as_str().map(Into::into)
                }
                Some("call") => {
                    calls.total += 1;
                    subjects.insert(
                        number,
                        log_text::call(&entry).chars().take(LINE_CHARS).collect::<String>(),
                    );
                }
                Some("result") => {
                    let notes = entry["notes"].as_array().into_iter().flatten();
                    let notes = notes.filter_map(|note| note.as_str());
                    let notes = notes.filter(|note| pinion_detect::is_advice(note));
                    calls.lacks.extend(notes.map(pinion_gate::text::escape_line));
                }
                _ => {}
            }
            if let Some(subject) = subjects.get(&number)
                && (entry["status"] == "blocked"
                    || (entry["event"] == "call" && entry["verdict"] == "block"))
            {
                let reason =
                    pinion_gate::text::escape_line(entry["reason"].as_str().unwrap_or_default());
                let cure = cure::of(&entry, record).map(|cure| format!("  {cure}"));
                calls.blocked.push((
                    number,
                    format!("{subject}  [{reason}]"),
                    cure.unwrap_or_default(),
                ));
            }
        }
        Ok(calls)
    }
}
