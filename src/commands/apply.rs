//! `pinion apply`

use crate::changes::commits::{self, RouteArgs};
use crate::changes::settle::{self, AtTerminal, SettleArgs};
use crate::changes::{self, awaits_apply, installs, show};
use crate::exit::{NO, Outcome};
use crate::jobs::PickArgs;
use crate::print;
use crate::project::Project;
use pinion_changes::{Change, Changes, Route, Selection};
use pinion_error::Error;
use pinion_gate::text::plural;
use pinion_job::apply::{self, CommitsApply, Options, Report};
use pinion_job::{StoredJob, control};
use pinion_local::CellVerifiers;
use pinion_store::Record;
use pinion_ui::{ApplyMode, Start};
use serde_json::json;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion apply\n  pinion apply -i\n  pinion apply --merge --keep\n  pinion apply --commits\n  pinion apply --job fix --accept Cargo.lock --skip notes.txt"
)]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    #[command(flatten)]
    settle: SettleArgs,
    /// Choose files and hunks on the screen of `pinion ui`
    #[arg(long, short, conflicts_with_all = ["accept", "skip", "expect", "json"])]
    interactive: bool,
    /// Merge a file that you changed too, unless the edits overlap
    #[arg(long)]
    merge: bool,
    /// Leave the job open, and running if it is
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    route: RouteArgs,
    /// Refuse unless the changes have this digest, as `pinion diff` printed it
    #[arg(long, value_name = "DIGEST")]
    expect: Option<String>,
    /// Print the result as JSON, and never ask
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let route = args.route.route();
    if let Some(route) = route.as_ref().filter(|_| args.keep) {
        return Err(closes_the_job(route));
    }
    let project = args.pick.project()?;
    let job = choose(&args.pick, &project, args.keep)?;
    let may_ask = !args.json && settle::has_terminal();
    if args.interactive {
        let way = route.map(ApplyMode::Commits).or(args.keep.then_some(ApplyMode::Keep));
        return super::ui::review(Start::Review { job: job.into(), way, merge: args.merge });
    }
    let keep = match args.keep {
        false if route.is_none() && may_ask && job.is_running() => offer_to_keep(&job),
        keep => Some(keep),
    };
    let Some(keep) = keep else { return Ok(NO) };
    keep.then(|| control::require_current(job.dir())).transpose()?;
    let options = Options { expect: args.expect, merge: args.merge, keep };
    let (Report { changes, selection, outcome }, deliveries) = {
        let mut person = AtTerminal::new(&project, &args.settle, !args.json);
        let (job, options, verifiers, git) =
            (&job, &options, &CellVerifiers, pinion_local::start_git);
        match &route {
            Some(route) => CommitsApply { job, route, options, verifiers, git }.run(&mut person)?,
            None => (apply::apply(job, options, &mut person, verifiers)?, Vec::new()),
        }
    };
    changes::mention_interruption(&job, &changes);
    let code = match &outcome {
        apply::Outcome::Held(held) if route == Some(Route::Commits) && changes.has_commits() => {
            settle::report_for_commits(held, job.name());
            NO
        }
        _ => changes::conclude(&outcome, "apply"),
    };
    let applied = outcome.is_done();

    let has_files = !matches!(route, Some(Route::Branch(_)));
    let held = match &outcome {
        apply::Outcome::Held(held) => held.clone(),
        apply::Outcome::Refused(_) if has_files => changes.unsettled(&selection)?,
        _ => Vec::new(),
    };
    let (landed, mut dropped): (Vec<_>, Vec<_>) = changes
        .all()
        .filter(|_| applied && has_files)
        .partition(|change| changes.lands(change, &selection));
    // What mattered in git's own files has landed as commits.
    dropped.retain(|change| deliveries.is_empty() || change.held || !change.path.in_git());
    if args.json {
        print::json(&json!({
            "job": job.name(),
            "digest": changes.digest(),
            "applied": applied,
            "kept": applied && keep,
            "landed": landed,
            "held": held,
            "dropped": dropped,
        "commits": commits::as_json(&deliveries),
        }));
    } else if applied {
        report(&changes, &landed, &dropped, &selection);
        commits::report(&deliveries);
        print::out(match has_files {
            true => conclusion(&job, landed.len(), keep),
            false => "No file was changed. `pinion undo` removes the branch.".into(),
        });
        installs::advice(&project.root, &landed, &dropped).into_iter().for_each(print::note);
        changes::mention_commits(&job, &changes);
    }
    if applied {
        changes::mention_left_behind(&job, &changes);
    }
    Ok(code)
}

fn closes_the_job(route: &Route) -> Error {
    let flag = if *route == Route::Commits { "--commits" } else { "--branch" };
    Error::new(format!("{flag} closes the job, so it cannot be used with --keep")).with_help(format!(
        "use --keep alone to land the files now, and {flag} when the job is done; or go on in a \
         copy: `pinion fork NEW`, then apply this job without --keep"
    ))
}

/// A job that changed only scratch is a candidate only where there is no other.
fn choose(pick: &PickArgs, project: &Project, keep: bool) -> Result<Record, Error> {
    let is_open = |job: &Record| job.has_view() && !job.is_applied();
    let what = "have changes to apply";
    let only =
        pick.only(project, what, is_open).or_else(|_| pick.only(project, what, awaits_apply));
    let job = only?.map_or_else(|| pick.latest(project), Ok)?;
    if !keep && pick.job.is_none() && job.is_running() && !awaits_apply(&job) {
        let name = job.name();
        let error = Error::new(format!("job {name} is running, and has no changes to apply yet"));
        return Err(error.with_help(format!("to stop and close it anyway, add --job {name}")));
    }
    Ok(job)
}

/// `None` if the person gives up.
fn offer_to_keep(job: &Record) -> Option<bool> {
    let choices = "[k]eep it running (--keep), [s]top and close it, [q]uit?";
    settle::forget_typed();
    let question = format!("Job {} is running. Apply, and {choices}", job.name());
    let answer = settle::choose(&question, &["keep", "stop", "quit"])?;
    (answer != "quit").then_some(answer == "keep")
}

fn report(changes: &Changes, landed: &[&Change], dropped: &[&Change], selection: &Selection) {
    show::list(landed.iter().map(|change| match &change.merged_into {
        Some(path) => format!("merged    {path}"),
        None if change.is_build_script() => {
            format!("{:<8}  {}  ({})", change.kind.as_str(), change.path, change.why)
        }
        None => format!("{:<8}  {}", change.kind.as_str(), change.path),
    }));
    show::list(dropped.iter().map(|change| {
        let why = changes.why_dropped(change, selection);
        format!("dropped   {}  ({why})", change.path)
    }));
}

fn conclusion(job: &Record, landed: usize, keep: bool) -> String {
    let (name, count) = (job.name(), plural(landed, "change"));
    match (keep, landed) {
        (true, 0) => format!("Job {name} has nothing to land, and stays open."),
        (true, _) => {
            format!("Applied job {name}: {count}. It stays open. `pinion undo` takes it back.")
        }
        (false, _) => format!("Applied job {name}: {count}. `pinion undo` takes it back."),
    }
}
