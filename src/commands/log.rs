//! `pinion log`

use crate::failure::{NO, Outcome, YES};
use crate::jobs::PickArgs;
use crate::{log_text, print};
use pinion_job::{Record, log};
use serde_json::{Value, json};
use std::collections::HashMap;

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
    let (mut code, mut shown) = (YES, 0);
    // Calls that were permitted and have no result yet: a condition of the permit can still fail.
    let mut open: HashMap<u64, Value> = HashMap::new();
    for entry in log::entries(record.dir())? {
        let Ok(mut entry) = entry.inspect_err(|error| print::warning(&error.to_string())) else {
            code = NO;
            continue;
        };
        if args.blocked {
            let number = entry["call"].as_u64().unwrap_or(0);
            match entry["event"].as_str() {
                Some("call" | "connection") if entry["verdict"] == "block" => {}
                Some("call") => {
                    open.insert(number, entry);
                    continue;
                }
                Some("result") => {
                    let Some(mut call) =
                        open.remove(&number).filter(|_| entry["status"] == "blocked")
                    else {
                        continue;
                    };
                    (call["verdict"], call["reason"], call["rule"]) =
                        ("block".into(), entry["reason"].take(), entry["rule"].take());
                    entry = call;
                }
                _ => continue,
            }
        }
        show(&entry);
        shown += 1;
    }
    let mut waiting: Vec<_> =
        open.into_iter().filter(|(_, call)| call["verdict"] == "ask").collect();
    waiting.sort_by_key(|(number, _)| *number);
    waiting.iter().for_each(|(_, call)| show(call));
    if shown + waiting.len() == 0 && args.blocked && !args.json {
        print::out(format_args!("No call of {} was blocked.", record.name()));
    }
    Ok(code)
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
