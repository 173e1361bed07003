//! `pinion discard`

use crate::changes::{self, settle};
use crate::exit::{NO, Outcome, YES};
use crate::jobs::{self, PickArgs};
use crate::print;
use pinion_job::StoredJob;
use pinion_store::{Record, log};
use serde_json::json;
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion discard --job fix\n  pinion discard --older-than 7d")]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    /// Discard every job of the project that has been idle this long: 30m, 12h, 7d or 2w
    #[arg(long, value_name = "AGE", value_parser = parse_age, conflicts_with = "job")]
    older_than: Option<Duration>,
    /// Print what was discarded as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let project = args.pick.project()?;
    let mut damaged = None;
    if let Some(name) = &args.pick.job {
        let freed = Record::remove_if_damaged(&project.site(), name)?;
        damaged = freed.map(|bytes| (name.clone(), bytes));
    }
    let records = match args.older_than {
        _ if damaged.is_some() => Vec::new(),
        Some(age) => jobs::all(&project)?
            .into_iter()
            .filter(|record| idle_for(record) >= age && !record.is_running())
            .collect(),
        None => match args.pick.only(&project, "could be discarded", |_| true) {
            // Older jobs with nothing but a log are no rivals to the one that `diff` shows.
            Err(several) => {
                match args.pick.only(&project, "could be discarded", Record::has_view)? {
                    Some(record) if record.name() == args.pick.latest(&project)?.name() => {
                        vec![record]
                    }
                    _ => return Err(several),
                }
            }
            Ok(record) => vec![record.map_or_else(|| args.pick.latest(&project), Ok)?],
        },
    };
    let must_ask = args.older_than.is_some() && !args.json && settle::has_terminal();
    let had_any = !records.is_empty();
    let Some(records) = (if must_ask { confirmed(records) } else { Some(records) }) else {
        return Ok(NO);
    };
    let (mut names, mut freed) = (Vec::new(), 0);
    let discard = |record: Record| {
        let discarded = (record.name().to_owned(), record.disk_bytes());
        record.discard().map(|()| discarded)
    };
    for discarded in damaged.map(Ok).into_iter().chain(records.into_iter().map(discard)) {
        let (name, bytes) = discarded?;
        if !args.json {
            print::out(format_args!("Discarded {name} ({}).", super::jobs::size(bytes)));
        }
        names.push(name);
        freed += bytes;
    }
    if args.json {
        print::json(&json!({ "discarded": names, "freed_bytes": freed }));
    } else if names.is_empty() && !had_any {
        print::out("No job is that old.");
    }
    Ok(YES)
}

/// Asks about each job that holds work which the project lacks. `None` if the person gives up.
fn confirmed(records: Vec<Record>) -> Option<Vec<Record>> {
    let mut confirmed = Vec::new();
    for record in records {
        let answer = match work_in(&record) {
            Some(work) => {
                settle::forget_typed();
                let question = format!("Job {} {work}. [d]iscard, [k]eep, [q]uit?", record.name());
                settle::choose(&question, &["discard", "keep", "quit"])
                    .filter(|it| *it != "quit")?
            }
            None => "discard",
        };
        confirmed.extend((answer == "discard").then_some(record));
    }
    Some(confirmed)
}

fn work_in(record: &Record) -> Option<&'static str> {
    let Ok(changes) = record.changes(&Default::default()) else {
        return Some("has changes that cannot be read");
    };
    match (changes::any_real(&changes) && !record.is_applied(), changes.committed) {
        (true, true) => Some("has changes and commits that were not applied"),
        (true, false) => Some("has changes that were not applied"),
        (false, true) => Some("has commits of its own"),
        (false, false) => None,
    }
}

/// Everything that is done to a job is logged, so the log's time is the job's.
fn idle_for(record: &Record) -> Duration {
    let written = record.dir().join(log::FILE).metadata().and_then(|file| file.modified());
    written.map_or(log::now().saturating_sub(record.created()), |time| {
        time.elapsed().unwrap_or_default()
    })
}

fn parse_age(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match (number, unit.trim()) {
        ("0", "") | (_, "s") => Some(1),
        (_, "m") => Some(60),
        (_, "h") => Some(3600),
        (_, "d") => Some(86_400),
        (_, "w") => Some(604_800),
        _ => None,
    };
    let seconds =
        number.parse::<u64>().ok().zip(unit).map(|(number, unit)| number.saturating_mul(unit));
    seconds.map(Duration::from_secs).ok_or("write a number and one of s, m, h, d or w, like 7d")
}
