//! `pinion undo`

use crate::changes::Ending;
use crate::changes::progress::Meter;
use crate::changes::settle::{self, SettleArgs};
use crate::changes::{self, show};
use crate::failure::{Failure, NO, Outcome, YES};
use crate::jobs::{self, PickArgs};
use crate::print;
use crate::project::Project;
use pinion_changes::{Undo, applied_at};
use pinion_job::StoredJob;
use pinion_store::Record;
use pinion_store::log::Event;
use serde_json::json;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion undo\n  pinion undo --job fix --skip src/edited_since.py"
)]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    #[command(flatten)]
    settle: SettleArgs,
    /// Print the result as JSON, and never ask
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let project = args.pick.project()?;
    let job = choose(&args.pick, &project)?;
    let result = |undone: bool, restored: &[_], held: &[_]| {
        if args.json {
            print::json(
                &json!({ "job": job.name(), "undone": undone, "restored": restored, "held": held }),
            );
        }
    };
    pinion_changes::check_record(job.dir())?;
    // A job that is not applied may be running, and is left so.
    if !job.is_applied() {
        result(false, &[], &[]);
        return changes::refused(pinion_changes::Error::NotApplied);
    }
    let _lock = job.stop("the job is being undone")?;
    let undo = Undo::prepare(&project.root, job.dir())?;
    let mut selection =
        args.settle.selection(&project, &undo.entries().iter().collect::<Vec<_>>())?;
    let held = undo.unsettled(&selection);
    let asks = !args.json && settle::can_ask();
    let settled =
        held.is_empty() || asks && settle::ask(&held, &mut selection, |it| Ok(show::line(it)))?;
    if !settled {
        settle::report(&held, "undo");
        result(false, &[], &held);
        return Ok(NO);
    }

    let log = job.log()?;
    log.append(&Event::Undo)?;
    let mut meter = Meter::start();
    let undone = undo.run(&selection, &project.state, &mut |progress| meter.show(progress));
    drop(meter);
    let code = changes::conclude(&log, Ending::UNDO, undone)?;

    let restored = undo.entries().iter().filter(|it| code == YES && undo.restores(it, &selection));
    let restored: Vec<_> = restored.collect();
    result(code == YES, &restored, &[]);
    if code == YES && !args.json {
        show::list(
            restored.iter().map(|change| format!("{:<8}  {}", change.kind.as_str(), change.path)),
        );
        let count = show::count(restored.len(), "change");
        print::out(format_args!("Undid job {}: {count}. The job is open again.", job.name()));
    }
    Ok(code)
}

/// Without `--job`, the job that was applied last.
fn choose(pick: &PickArgs, project: &Project) -> Result<Record, Failure> {
    if pick.job.is_some() {
        return pick.latest(project);
    }
    let applied = jobs::all(project)?.into_iter().filter(Record::is_applied);
    applied.max_by_key(|job| applied_at(job.dir())).map_or_else(|| pick.latest(project), Ok)
}
