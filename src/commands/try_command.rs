//! `pinion try`

use crate::exit::Outcome;
use crate::jobs::{self, JobArgs};
use crate::notices::Screen;
use crate::project::{self, LoadedPlan, Project};
use crate::{command_line, passthrough, print};
use pinion_error::Error;
use pinion_gate::plan::Unlisted;
use pinion_gate::{Gate, Host};
use pinion_job::StoredJob;
use pinion_job::{Executor, Proposal};
use pinion_store::Record;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion try --host registry.example.com -- npm install")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Let the command connect to this host; may be repeated
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<Host>,
    /// Print the answer as JSON, in place of passing the streams through
    #[arg(long)]
    json: bool,
    /// One word is a shell line; several are an argument list
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(args: Args) -> Outcome {
    let signals = passthrough::catch_signals()?;
    let project = jobs::find_project(&args.job.plan)?;
    let session = args.job.open_with(&project, "try", || plan(&project, &args.job))?;
    let script = command_line::line(&args.command);
    let proposal =
        Proposal::Person { script, cwd: project.cwd.as_bytes().into(), hosts: args.hosts };
    let code = passthrough::run(&project, &session, proposal, signals, args.json, Screen::Shared)?;

    let (name, record) = (session.job().to_owned(), session.record().clone());
    drop(session);
    if !args.json && args.job.job.is_none() && has_results(&record) {
        print::note(format_args!(
            "pinion: the project is unchanged; see `pinion diff --job {name}`, then `apply` or `discard`"
        ));
    }
    Ok(code)
}

/// Git rewrites its index even for `git status`, which is nothing to look at.
fn has_results(job: &Record) -> bool {
    job.changes(&Default::default()).map_or(true, |changes| {
        changes.committed || changes.all().any(|change| !change.path.in_git() || change.held)
    })
}

/// The project's plan if it has one, and otherwise what `init` would write.
pub(super) fn plan(project: &Project, args: &JobArgs) -> Result<LoadedPlan, Error> {
    if args.plan.plan.is_some() || project.has_plan() {
        return project.plan(&args.plan);
    }
    let text = pinion_detect::plan_text(&project.into(), Unlisted::Block);
    Ok(LoadedPlan {
        gate: Gate::new(project::parse("the detected plan", &text)?, &project.root),
        text,
    })
}
