//! `pinion log`

use crate::failure::{NO, Outcome, YES};
use crate::history::{Fate, History, Step};
use crate::jobs::PickArgs;
use crate::{log_text, print};
use pinion_job::{Record, log};
use serde_json::{Value, json};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion log --blocked\n  pinion log --job fix --verify")]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    /// Show only blocked calls, with their text
    #[arg(long, conflicts_with = "verify")]
    blocked: bool,
    /// Check that no line was edited, removed, moved or cut off, and a runner's signatures
    #[arg(long)]
    verify: bool,
    /// Print the events as JSON, one a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let record = args.pick.latest(&args.pick.project()?)?;
    if args.verify {
        return verify(&record, args.json);
    }
    let show = |entry: &Value| {
        if args.json { print::json(entry) } else { print::out(log_text::describe(entry)) }
    };
    if args.blocked {
        return blocked(&record, args.json, show);
    }
    let mut code = YES;
    for entry in log::entries(record.dir())? {
        match entry {
            Ok(entry) => show(&entry),
            Err(error) => {
                print::warning(&error.to_string());
                code = NO;
            }
        }
    }
    Ok(code)
}

/// Calls that did not run or still wait, and refused connections, in the log's order.
fn blocked(record: &Record, json: bool, show: impl Fn(&Value)) -> Outcome {
    let history = History::read(record, 0)?;
    let calls = history.calls.values().filter(|step| step.fate() != Fate::Permitted);
    let refused = history.events.iter().filter(|event| event["verdict"] == "block").cloned();
    let mut entries: Vec<_> = calls.map(Step::settled).chain(refused).collect();
    entries.sort_by_key(|entry| entry["seq"].as_u64());
    entries.iter().for_each(show);
    if history.damaged > 0 {
        print::warning("the log has lines that are no event\nhelp: run `pinion log --verify`");
        return Ok(NO);
    }
    if entries.is_empty() && !json {
        print::out(format_args!("No call of {} was blocked.", record.name()));
    }
    Ok(YES)
}

fn verify(record: &Record, json: bool) -> Outcome {
    let (job, mut verdict, mut signatures) = (record.name(), log::verify(record.dir())?, 0);
    if verdict.is_ok() && record.is_remote() {
        match pinion_remote::verify_log(record)? {
            Ok(count) => signatures = count,
            Err(flaw) => verdict = Err(flaw),
        }
    }
    match &verdict {
        Ok(lines) if json => print::json(
            &json!({ "job": job, "ok": true, "lines": lines, "signatures": signatures }),
        ),
        Err(flaw) if json => print::json(
            &json!({ "job": job, "ok": false, "line": flaw.line, "message": flaw.what }),
        ),
        Ok(lines) if signatures > 0 => print::out(format_args!(
            "The log of {job} is whole: {lines} lines, with {signatures} valid signatures of the plan's runner."
        )),
        Ok(lines) => print::out(format_args!("The log of {job} is whole: {lines} lines.")),
        Err(flaw) => print::out(format_args!(
            "The log of {job} is broken at line {}: {}.",
            flaw.line, flaw.what
        )),
    }
    Ok(if verdict.is_ok() { YES } else { NO })
}
