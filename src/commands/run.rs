//! `pinion run`

use crate::exit::Outcome;
use crate::jobs::ExecutorArgs;
use crate::notices::Screen;
use crate::{command_line, passthrough};
use pinion_job::Proposal;

#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  pinion run --job fix -- pytest -q")]
pub struct Args {
    #[command(flatten)]
    job: ExecutorArgs,
    /// Report the command's changes and keep none; it gets no network or secrets
    #[arg(long)]
    dry_run: bool,
    /// Print the answer as JSON, in place of passing the streams through
    #[arg(long)]
    json: bool,
    /// One word is a shell line; several are an argument list
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

/// The plainest form needs no argument parser, whose tables take a tenth of a cold run to build.
pub fn shortcut() -> Option<Args> {
    let mut words = std::env::args_os().skip(1).map(|word| word.into_string().ok());
    if words.next()?? != "run"
        || words.next()?? != "--"
        || std::env::var_os("PINION_SANDBOX").is_some()
    {
        return None;
    }
    let command: Vec<String> = words.collect::<Option<_>>()?;
    (!command.is_empty()).then(|| Args { command, ..Args::default() })
}

pub fn run(args: Args) -> Outcome {
    let signals = passthrough::catch_signals()?;
    let (project, job) = args.job.open("run")?;
    let call = command_line::call(&args.command, &project.cwd)?;
    let proposal = if args.dry_run { Proposal::DryRun(call) } else { Proposal::Call(call) };
    passthrough::run(&project, &*job.executor, proposal, signals, args.json, Screen::Shared)
}
