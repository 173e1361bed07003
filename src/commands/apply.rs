//! `pinion apply`

use crate::changes::settle::{AtTerminal, SettleArgs};
use crate::changes::{self, awaits_apply, show};
use crate::exit::Outcome;
use crate::jobs::PickArgs;
use crate::print;
use crate::project::Project;
use pinion_changes::{Change, Changes, Selection};
use pinion_error::Error;
use pinion_job::StoredJob;
use pinion_job::apply::{self, Options, Report};
use pinion_local::CellVerifiers;
use pinion_store::Record;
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
    let options = Options { expect: args.expect };
    let Report { changes, selection, outcome } = {
        let mut person = AtTerminal::new(&project, &args.settle, !args.json);
        apply::apply(&job, &options, &mut person, &CellVerifiers)?
    };
    changes::mention_interruption(&job, &changes);
    let (code, applied) = (changes::conclude(&outcome, "apply"), outcome.is_done());

    let held = if applied { Vec::new() } else { changes.unsettled(&selection)? };
    let (landed, dropped): (Vec<_>, Vec<_>) =
        changes.all().filter(|_| applied).partition(|change| changes.lands(change, &selection));
    if args.json {
        print::json(&json!({
            "job": job.name(),
            "digest": changes.digest(),
            "applied": applied,
            "landed": landed,
            "held": held,
            "dropped": dropped,
        }));
    } else if applied {
        report(&job, &changes, &landed, &dropped, &selection);
        changes::mention_commits(&job, &changes);
    }
    Ok(code)
}

/// A job that changed only scratch is a candidate only where there is no other.
fn choose(pick: &PickArgs, project: &Project) -> Result<Record, Error> {
    let is_open = |job: &Record| job.has_view() && !job.is_applied();
    let what = "have changes to apply";
    let only =
        pick.only(project, what, is_open).or_else(|_| pick.only(project, what, awaits_apply));
    let job = only?.map_or_else(|| pick.latest(project), Ok)?;
    if pick.job.is_none() && job.is_running() && !awaits_apply(&job) {
        let name = job.name();
        let error = Error::new(format!("job {name} is running, and has no changes to apply yet"));
        return Err(error.with_help(format!("to stop and close it anyway, add --job {name}")));
    }
    Ok(job)
}

fn report(
    job: &Record,
    changes: &Changes,
    landed: &[&Change],
    dropped: &[&Change],
    selection: &Selection,
) {
    show::list(landed.iter().map(|change| format!("{:<8}  {}", change.kind.as_str(), change.path)));
    show::list(dropped.iter().map(|change| {
        let why = changes.why_dropped(change, selection);
        format!("dropped   {}  ({why})", change.path)
    }));
    let count = show::count(landed.len(), "change");
    print::out(format_args!("Applied job {}: {count}. `pinion undo` takes it back.", job.name()));
}
