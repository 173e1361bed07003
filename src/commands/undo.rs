//! `pinion undo`

use crate::changes::settle::{AtTerminal, SettleArgs};
use crate::changes::{self, show};
use crate::exit::Outcome;
use crate::jobs::{self, PickArgs};
use crate::print;
use crate::project::Project;
use pinion_changes::{applied_at, can_undo};
use pinion_error::Error;
use pinion_gate::text::plural;

use pinion_job::apply::{self, Report};
use pinion_store::Record;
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
    let had_commits = pinion_changes::landed_commits(job.dir());
    let is_none_applied = args.pick.job.is_none() && !can_undo(job.dir());
    let Report { changes: restored, outcome, selection } =
        apply::undo(&job, &mut AtTerminal::new(&project, &args.settle, !args.json))?;
    let outcome = match outcome {
        apply::Outcome::Refused(_) if is_none_applied => apply::Outcome::Refused(
            Error::refusal("no job of this project is applied, so there is nothing to undo")
                .with_help("see `pinion jobs`"),
        ),
        outcome => outcome,
    };
    let (code, undone) = (changes::conclude(&outcome, "undo"), outcome.is_done());
    if args.json {
        let held = if let apply::Outcome::Held(held) = &outcome { &held[..] } else { &[] };
        print::json(
            &json!({ "job": job.name(), "undone": undone, "restored": restored, "held": held }),
        );
    } else if undone {
        show::list(
            restored.iter().map(|change| format!("{:<8}  {}", change.kind.as_str(), change.path)),
        );
        let commits = if had_commits { ", and its commits" } else { "" };
        let count = plural(restored.len(), "change") + commits;
        print::out(format_args!("Undid job {}: {count}. The job is open again.", job.name()));
        if restored.is_empty() && !had_commits && !selection.skips_any() {
            print::out(
                "The files were already as before the apply. \
                 A commit that holds its changes, as on another branch, stays.",
            );
        }
        if can_undo(job.dir()) {
            print::out("Another `pinion undo` takes back its apply before that.");
        }
    }
    Ok(code)
}

/// Without `--job`, the job that was applied last.
fn choose(pick: &PickArgs, project: &Project) -> Result<Record, Error> {
    if pick.job.is_some() {
        return pick.latest(project);
    }
    let applied = jobs::all(project)?.into_iter().filter(|job| can_undo(job.dir()));
    applied.max_by_key(|job| applied_at(job.dir())).map_or_else(|| pick.latest(project), Ok)
}
