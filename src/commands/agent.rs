//! `pinion agent`

use crate::agent::debug::DebugDir;
use crate::agent::model::ModelArgs;
use crate::agent::{self, progress};
use crate::exit::{NO, Outcome, YES};
use crate::jobs::{ExecutorArgs, find_project};
use crate::lines::Lines;
use crate::notices::{HostAlerts, Screen};
use crate::print;
use pinion_agent::{Event, Report, Run, Source};
use pinion_changes::{Change, Class};
use pinion_error::Error;
use pinion_gate::secrets::Masker;
use pinion_gate::text::{escape_block, escape_line};
use pinion_job::{Caller, Proposal};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").args(["api", "script"]).required(true),
    after_help = "Examples:\n  \
    pinion agent --api openai --model local --base-url http://127.0.0.1:8080/v1 'Fix the failing test'\n  \
    pinion agent --script calls.jsonl --json"
)]
pub struct Args {
    /// What to do; the plan's `task` by default
    task: Option<String>,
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
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let interrupted = agent::catch_signals()?;
    let project = find_project(&args.job.job.plan)?;
    let endpoint = args.model.endpoint()?;
    let script = args.script.as_deref().map(Lines::open).transpose()?;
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
    let (gate, record) = (job.executor.gate(), job.record.clone());
    let task = task_of(gate.plan())?;
    let _alerts = HostAlerts::start(project.site(), record.name(), Screen::Shared);

    let secrets = Caller::of_this_process(gate.plan()).secrets;
    let secrets = secrets.into_iter().map(|(_, value)| value.into_encoded_bytes());
    let key = endpoint.as_ref().and_then(|endpoint| endpoint.key()).map(Vec::from);
    let masker = Masker::new(secrets.chain(key));
    record.note_prompt(&masker.mask_str(&task))?;
    let source = match endpoint {
        Some(endpoint) => args.model.source(endpoint, None, &project, gate.plan())?,
        None => Source::script(script.into_iter().flatten().map(|line| {
            line.map(|line| Proposal::read(&line.bytes).1).map_err(|error| error.to_string())
        })),
    };

    print::note(format_args!("pinion: job {}", record.name()));
    let mut observe = |event: Event<'_>| {
        progress::show(&event, &gate, &masker);
        match (&mut debug, event) {
            (Some(debug), Event::Wire(notice)) => debug.keep(notice, &masker),
            _ => Ok(()),
        }
    };
    let run = Run {
        executor: &*job.executor,
        record: &record,
        source,
        task: &masker.mask_str(&task),
        interrupted: &interrupted,
        observe: &mut observe,
    };
    let mut report = run.until_it_ends();
    drop(job);
    let changes = report.settle(&record, &gate);

    let held = changes.iter().filter(|change| change.held).count();
    if args.json {
        print::json(&json!({
            "job": record.name(),
            "outcome": report.ending.outcome,
            "reason": report.ending.reason,
            "summary": report.summary.as_ref().map(|text| masker.mask_str(text)),
            "steps": report.steps,
            "tokens": report.tokens,
            "held": held,
            "changes": changes,
        }));
    } else {
        conclude(record.name(), &report, &changes);
    }
    Ok(if report.ending.outcome == pinion_agent::Outcome::Done && held == 0 { YES } else { NO })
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
