//! `pinion apply`

use crate::changes::Ending;
use crate::changes::progress::Meter;
use crate::changes::settle::{self, SettleArgs};
use crate::changes::{self, awaits_apply, show};
use crate::failure::{Failure, NO, Outcome, YES};
use crate::jobs::PickArgs;
use crate::print;
use crate::project::Project;
use pinion_changes::{Change, Changes, Class, Error, Selection};
use pinion_job::StoredJob;
use pinion_store::log::Event;
use pinion_store::{JobLock, Record};
use serde_json::json;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion apply\n  pinion apply --job fix --accept Cargo.lock --skip notes.txt"
)]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    #[command(flatten)]
    settle: SettleArgs,
    /// Refuse unless the changes have this digest, as `pinion diff` printed it
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    /// Print the result as JSON, and never ask
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let project = args.pick.project()?;
    let job = choose(&args.pick, &project)?;
    let lock = job.stop("the job is being applied")?;
    let (changes, mut selection) = changes::read(&project, &job, &args.settle)?;
    let code = land(&args, &project, &job, &lock, &changes, &mut selection)?;

    let held = if code == YES { Vec::new() } else { changes.unsettled(&selection)? };
    let (landed, dropped): (Vec<_>, Vec<_>) =
        changes.all().filter(|_| code == YES).partition(|change| changes.lands(change, &selection));
    if args.json {
        print::json(&json!({
            "job": job.name(),
            "digest": changes.digest(),
            "applied": code == YES,
            "landed": landed,
            "held": held,
            "dropped": dropped,
        }));
    } else if code == YES {
        report(&job, &changes, &landed, &dropped, &selection);
        changes::mention_commits(&job, &changes);
    }
    Ok(code)
}

/// A job that changed only scratch is a candidate only where there is no other.
fn choose(pick: &PickArgs, project: &Project) -> Result<Record, Failure> {
    let is_open = |job: &Record| job.has_view() && !job.is_applied();
    let what = "have changes to apply";
    let only =
        pick.only(project, what, is_open).or_else(|_| pick.only(project, what, awaits_apply));
    let job = only?.map_or_else(|| pick.latest(project), Ok)?;
    if pick.job.is_none() && job.is_running() && !awaits_apply(&job) {
        return Err(Failure::new(format!(
            "job {0} is running, and has no changes to apply yet\nhelp: to stop and close it anyway, add --job {0}",
            job.name()
        )));
    }
    Ok(job)
}

/// Each check in turn, and then the landing itself.
fn land(
    args: &Args,
    project: &Project,
    job: &Record,
    lock: &JobLock,
    changes: &Changes,
    selection: &mut Selection,
) -> Outcome {
    if job.is_applied() {
        return changes::refused(Error::Applied);
    }
    let digest = changes.digest();
    if args.expect.as_ref().is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&digest)) {
        print::error(&format!(
            "the changes are not the expected ones: their digest is {digest}\n\
             help: review them again with `pinion diff`, giving it any ignored path that you accept"
        ));
        return Ok(NO);
    }

    // A skip can hold a link that was free, so there may be a second round.
    loop {
        let held = changes.unsettled(selection)?;
        if held.is_empty() {
            break;
        }
        let asks = !args.json && settle::can_ask();
        if !asks || !settle::ask(&held, selection, |change| show::entry(changes, change))? {
            settle::report(&held, "apply");
            return Ok(NO);
        }
    }

    match pinion_local::verify_landing(job, changes, selection, lock) {
        Err(error) if error.is_refusal() => {
            print::error(&error.to_string());
            return Ok(NO);
        }
        verdict => verdict?,
    }

    let paths = |wanted: &dyn Fn(&Change) -> bool| -> Vec<String> {
        let held = changes.all().filter(|change| wanted(change));
        held.take(LOGGED_PATHS).map(|change| change.path.to_string()).collect()
    };
    let accepted =
        paths(&|it| (it.held || it.class == Class::Scratch) && changes.lands(it, selection));
    let skipped = paths(&|it| selection.skips(&it.path));
    let log = job.log()?;
    log.append(&Event::Apply { digest: &digest, accepted, skipped })?;
    let mut meter = Meter::start();
    let result = changes.apply(selection, &project.state, &mut |progress| meter.show(progress));
    drop(meter);
    changes::conclude(&log, Ending::APPLY, result)
}

/// The digest stands for the rest.
const LOGGED_PATHS: usize = 200;

fn report(job: &Record, changes: &Changes, landed: &[&Change], dropped: &[&Change], selection: &Selection) {
    show::list(landed.iter().map(|change| format!("{:<8}  {}", change.kind.as_str(), change.path)));
    show::list(dropped.iter().map(|change| {
        let why = changes.why_dropped(change, selection);
        format!("dropped   {}  ({why})", change.path)
    }));
    let count = show::count(landed.len(), "change");
    print::out(format_args!("Applied job {}: {count}. `pinion undo` takes it back.", job.name()));
}
