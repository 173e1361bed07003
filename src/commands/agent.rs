//! `pinion agent`

use crate::agent::attempt::{Attempt, Finished};
use crate::agent::debug::DebugDir;
use crate::agent::fleet::Fleet;
use crate::agent::model::ModelArgs;
use crate::agent::{progress, tasks};
use crate::exit::{NO, Outcome, YES};
use crate::jobs::{ExecutorArgs, find_project};
use crate::lines::Lines;
use crate::{interrupt, print};
use pinion_agent::{Event, Report};
use pinion_changes::{Change, Class};
use pinion_error::Error;
use pinion_gate::text::{escape_block, escape_line};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").args(["api", "script"]).required(true),
    after_help = "Examples:\n  \
    pinion agent --api openai --model local --base-url http://127.0.0.1:8080/v1 'Fix the failing test'\n  \
    pinion agent --script calls.jsonl --json\n  \
    pinion agent --api anthropic --model \"$MODEL\" --tasks tasks.jsonl --parallel 5 --remote"
)]
pub struct Args {
    /// What to do; the plan's `task` by default
    task: Option<String>,
    /// Run each line of this file, {"job": "...", "task": "..."}, in its own job; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["task", "job", "debug_dir"])]
    tasks: Option<PathBuf>,
    /// How many of those tasks run at once [default: 1]
    #[arg(long, value_name = "N", requires = "tasks", conflicts_with = "task", value_parser = clap::value_parser!(u16).range(1..=1000))]
    parallel: Option<u16>,
    #[command(flatten)]
    model: ModelArgs,
    /// Replay this file of calls in place of a model; `-` is standard input
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Keep every request and reply here, masked; it must be outside the project
    #[arg(long, value_name = "DIR")]
    debug_dir: Option<PathBuf>,
    #[command(flatten)]
    job: ExecutorArgs,
    /// Print the result as JSON; with --tasks, one line a task
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    if args.script.is_some() && args.model.model.is_some() {
        let ignored = Error::new("--model is ignored, since --script takes the model's place");
        print::warning(ignored.with_help("to ask the model, give --api in place of --script"));
    }
    if let Some(file) = &args.tasks {
        return run_tasks(&args, file);
    }
    interrupt::catch_signals()?;
    let project = find_project(&args.job.job.plan)?;
    args.model.endpoint()?;
    let script = args.script.as_deref().map(super::calls::open).transpose()?;
    let mut debug =
        args.debug_dir.as_deref().map(|dir| DebugDir::new(&project, dir)).transpose()?;
    let task_of = |plan: &pinion_gate::Plan| {
        let task = args.task.as_ref().or(plan.task.as_ref()).filter(|task| !task.trim().is_empty());
        task.cloned().or(args.script.as_ref().map(|_| String::new())).ok_or_else(|| {
            Error::new("there is no task")
                .with_help("give it as an argument, or as `task` in the plan")
        })
    };
    // Asked early too, so that a run with no task leaves no job behind.
    let job = args.job.open_with(&project, "agent", || {
        let loaded = project.plan(&args.job.job.plan)?;
        task_of(loaded.gate.plan()).map(|_| loaded)
    })?;
    let (gate, name) = (job.executor.gate(), job.record.name().to_owned());
    let task = task_of(gate.plan())?;
    let attempt = Attempt::new(&project, job, &args.model, script.into_iter().flatten())?;

    print::note(format_args!("pinion: job {name}"));
    let Finished { report, changes, result } = attempt.run(&task, |event, masker| {
        progress::show(&event, &gate, masker);
        match (&mut debug, event) {
            (Some(debug), Event::Wire(notice)) => debug.keep(notice, masker),
            _ => Ok(()),
        }
    })?;
    if args.json {
        print::json(&result);
    } else {
        conclude(&name, &report, &changes);
    }
    Ok(if result.is_success() { YES } else { NO })
}

/// All that every task needs is checked before the first starts.
fn run_tasks(args: &Args, file: &Path) -> Outcome {
    if file == Path::new("-") && args.script.as_deref() == Some(file) {
        return Err(Error::new("--tasks and --script cannot both read standard input")
            .with_help("put one of them in a file"));
    }
    let project = find_project(&args.job.job.plan)?;
    args.model.endpoint()?;
    let plan = project.plan(&args.job.job.plan)?;
    if args.job.remote {
        pinion_remote::check(plan.gate.plan(), &project.site())?;
    }
    let tasks = tasks::read(file)?;
    let script = args.script.as_deref().map(Lines::open).transpose()?;
    let script = script.into_iter().flatten().collect::<Result<_, _>>()?;
    interrupt::catch_signals()?;
    let fleet = Fleet { project, plan, job: &args.job, model: &args.model, script };
    fleet.run(&tasks, args.parallel.unwrap_or(1).into(), args.json)
}

fn conclude(job: &str, report: &Report, changes: &[Change]) {
    let outcome = report.ending.outcome;
    let word = print::paint(print::BOLD, outcome.as_str());
    print::out(format_args!("{word}: {}", escape_block(&report.ending.reason)));
    let changed = changes.iter().filter(|change| change.class != Class::Scratch).count();
    let Report { steps, tokens, .. } = report;
    print::out(format_args!("steps: {steps}, tokens: {tokens}, changes: {changed}"));
    for change in changes.iter().filter(|change| change.held) {
        let why = if change.conflict { "you changed it too" } else { change.why };
        print::out(format_args!("held: {} ({why})", escape_line(&change.path.to_string())));
    }
    if outcome == pinion_agent::Outcome::Denied {
        print::out(format_args!("See `pinion log --job {job} --blocked`."));
    } else if changed > 0 {
        print::out(format_args!("Review with `pinion diff --job {job}`."));
    }
}
