//! `pinion log`

mod follow;

use crate::exit::{COULD_NOT_TELL, NO, Outcome, YES};
use crate::jobs::PickArgs;
use crate::project::Project;
use crate::{log_page, log_text, print};
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_job::approvals::hosts;
use pinion_job::history::{History, Item, Progress};
use pinion_store::{Record, log};
use serde_json::{Value, json};
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion log --blocked\n  pinion log --follow\n  pinion log --job fix --verify\n  pinion log --html ~/review.html"
)]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    /// Show only blocked calls, with their text, and refused or waiting connections
    #[arg(long, conflicts_with = "verify")]
    blocked: bool,
    /// Check that no line was edited, removed, moved or cut off, and a runner's signatures
    #[arg(long)]
    verify: bool,
    /// Go on printing events as they come, until the job is applied or discarded
    #[arg(long, short, conflicts_with_all = ["blocked", "verify", "html"])]
    follow: bool,
    /// Print the events as JSON, one a line
    #[arg(long)]
    json: bool,
    /// Write a page for reviewing the job, outside the project; `-` is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["blocked", "verify", "json"])]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> Outcome {
    let project = args.pick.project()?;
    let record = args.pick.latest(&project)?;
    if let Some(file) = &args.html {
        return html(&project, &record, file);
    }
    if args.verify {
        return verify(&record, args.json);
    }
    let show = |entry: &Value| {
        if args.json { print::json(entry) } else { print::out(log_text::describe(entry)) }
    };
    if args.blocked {
        return blocked(&record, args.json, show);
    }
    if args.follow {
        return follow::run(&record, show);
    }
    let mut code = YES;
    for entry in log::entries(record.dir())? {
        match entry {
            Ok(entry) => show(&entry),
            Err(error) => {
                print::warning(error);
                code = NO;
            }
        }
    }
    Ok(code)
}

/// Calls and connections that were refused or still wait, in the log's order.
fn blocked(record: &Record, json: bool, show: impl Fn(&Value)) -> Outcome {
    let history = History::read(record, 0)?;
    let wanted = hosts::wanted(record, &history)?;
    let refused = |item| match item {
        Item::Step(step) => Some(step.settled()),
        Item::Event(mut event) => {
            // Nothing settles a connection that still waits, or whose job stopped first.
            if let Some(wanted) = wanted.iter().find(|it| it.event["seq"] == event["seq"]) {
                event["verdict"] = if wanted.waiting > 0 { "ask" } else { "block" }.into();
                return Some(event);
            }
            Some(event).filter(|event| event["verdict"] == "block")
        }
    };
    let entries = history.items(|progress| progress != Progress::Permitted).filter_map(refused);
    let shown = entries.inspect(show).count();
    if history.damaged() > 0 {
        print::warning(
            Error::new("the log has lines that are no event")
                .with_help("run `pinion log --verify`"),
        );
        return Ok(NO);
    }
    if shown == 0 && !json {
        print::out(format_args!("No call of {} was blocked.", record.name()));
    }
    Ok(YES)
}

fn html(project: &Project, record: &Record, file: &Path) -> Outcome {
    let to_file = file != Path::new("-");
    if to_file {
        project.refuse_inside(file)?;
    }
    let page = log_page::Page::read(record)?;
    if to_file {
        let name = escape_line(&file.display().to_string());
        let cannot = |error| {
            Error::new(format!("cannot write {name}: {error}")).with_help("choose another file")
        };
        let open = File::options().write(true).create(true).truncate(true).mode(0o600).open(file);
        page.write(Box::new(open.map_err(cannot)?))?.map_err(cannot)?;
        print::note(format_args!("Wrote the page of job {} to {name}.", record.name()));
    } else {
        print::was_written(page.write(Box::new(std::io::stdout().lock()))?);
    }
    page.flaws.iter().for_each(print::warning);
    Ok(if page.flaws.is_empty() { YES } else { NO })
}

fn verify(record: &Record, json: bool) -> Outcome {
    let (job, mut verdict, mut signatures, mut masked) =
        (record.name(), log::verify(record.dir())?, 0, 0);
    if verdict.is_ok() && record.is_remote() {
        match pinion_remote::verify_log(record)? {
            Ok(found) => (signatures, masked) = (found.valid, found.masked),
            Err(flaw) => verdict = Err(flaw),
        }
    }
    // Whoever rewrites a log can write the mask too, so this is no yes.
    if masked > 0 {
        let message = log_page::uncompared(masked);
        match json {
            true => print::json(
                &json!({ "job": job, "ok": false, "signatures": signatures, "masked": masked, "message": message }),
            ),
            false => print::out(message),
        }
        return Ok(COULD_NOT_TELL);
    }
    match &verdict {
        Ok(lines) if json => print::json(
            &json!({ "job": job, "ok": true, "lines": lines, "signatures": signatures }),
        ),
        Err(flaw) if json => print::json(
            &json!({ "job": job, "ok": false, "line": flaw.line, "message": flaw.what, "lost_end": flaw.lost_end }),
        ),
        Ok(lines) if signatures > 0 => print::out(format_args!(
            "The log of {job} is whole: {lines} lines, with {signatures} valid signatures of the plan's runner."
        )),
        Ok(lines) => print::out(format_args!("The log of {job} is whole: {lines} lines.")),
        Err(flaw) if flaw.lost_end => print::out(format_args!(
            "The log of {job} lost its end at line {}, as after a power cut: {}. The lines that it has show no edit.",
            flaw.line, flaw.what
        )),
        Err(flaw) => print::out(format_args!(
            "The log of {job} is broken at line {}: {}.",
            flaw.line, flaw.what
        )),
    }
    Ok(if verdict.is_ok() { YES } else { NO })
}
