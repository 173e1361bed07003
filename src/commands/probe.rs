//! `pinion probe`

use crate::exit::{NO, Outcome, YES};
use crate::jobs::{self, JobArgs, Sandbox};
use crate::print::{self, paint};
use crate::project::PlanArgs;
use crate::{command_line, passthrough};
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_job::Caller;
use pinion_rehearse::probe::{self, Finding, MarkerResult, Report, Subject, WithoutHelper};
use pinion_store::NewJob;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  pinion probe -- scripts/check-config.sh")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// How the throwaway job is confined; a probe needs namespaces
    #[arg(long, env = "PINION_SANDBOX", value_name = "LEVEL")]
    sandbox: Option<Sandbox>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// One word is a shell line; several are an argument list
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

pub fn run(args: Args) -> Outcome {
    // Held back, so that Ctrl-C ends the run under way and the job is still removed.
    let _signals = passthrough::catch_signals()?;
    let job = JobArgs { plan: args.plan, sandbox: args.sandbox, ..JobArgs::default() };
    let project = jobs::find_project(&job.plan)?;
    let plan = super::try_command::plan(&project, &job)?;
    let mut env = Caller::of_this_process(plan.gate.plan()).env;
    let loading: Vec<_> = Subject::loading_variables().filter(|pair| !env.contains(pair)).collect();
    env.extend(loading);
    let subject = Subject {
        line: command_line::line(&args.command),
        words: args.command,
        cwd: project.root.join(project.cwd.as_path()),
        env,
    };
    let new =
        NewJob { plan_text: plan.text, gate: plan.gate, level: job.level(), entrance: "probe" };
    let report = probe::probe(&project.site(), &new, &subject)?;
    if args.json {
        print::json(&report);
    } else {
        show(&report);
    }
    if report.has_findings() {
        Ok(NO)
    } else if report.lacked_its_parts() {
        Err(Error::new("the command could not load all of its own parts, so it was not tested")
            .with_help("check its paths, and list the folders that it loads from in files.outside"))
    } else if report.markers.iter().all(|kind| kind.result == Finding::NotTested) {
        Err(Error::new("no control fired, so nothing was tested")
            .with_help("see whether the command works under `pinion try`"))
    } else {
        Ok(YES)
    }
}

fn show(report: &Report) {
    report.markers.iter().for_each(show_kind);
    for one in report.interpreters.iter().filter(|one| one.result != WithoutHelper::NotUsed) {
        let result = match one.result {
            WithoutHelper::FailsOpen => paint(print::RED.bold(), "STILL SAYS YES"),
            WithoutHelper::FailsClosed => "says no".into(),
            _ => paint(print::YELLOW, "not tested"),
        };
        print::out(format_args!("{:<16}{result}", format!("without {}", one.name)));
        if one.result == WithoutHelper::FailsOpen {
            print::out(
                "  cure: Refuse when the helper is missing or fails. No answer is not a yes.",
            );
        }
    }
    let untested = report.markers.iter().filter(|kind| kind.result == Finding::NotTested).count();
    print::out(match report.has_findings() {
        true => "\nThis command is not fit to judge a tree that you do not trust.".into(),
        false => {
            format!("\nNo marker ran. Kinds not tested: {untested} of {}.", report.markers.len())
        }
    });
    if report.exit_code != 0 {
        print::out(format_args!(
            "On this tree it exits {}, so any helper that it starts later was not reached.",
            report.exit_code
        ));
        report
            .stderr
            .lines()
            .for_each(|line| print::out(format_args!("  | {}", escape_line(line))));
    }
}

fn show_kind(kind: &MarkerResult) {
    let result = match kind.result {
        Finding::Ran => paint(print::RED.bold(), "RAN"),
        Finding::DidNotRun => "did not run".into(),
        Finding::NotTested => paint(print::YELLOW, "not tested"),
    };
    print::out(format_args!("{:<16}{result}", kind.kind));
    for firings in kind.ran.chunk_by(|one, next| one.process == next.process) {
        let markers: Vec<_> = firings.iter().map(|firing| escape_line(&firing.marker)).collect();
        let process =
            firings.first().map(|firing| escape_line(&firing.process)).unwrap_or_default();
        print::out(format_args!("  through `{process}`: {}", markers.join(", ")));
    }
    for (label, text) in [("cure", kind.cure), ("note", kind.note.as_deref())] {
        text.into_iter()
            .for_each(|text| print::out(format_args!("  {label}: {}", escape_line(text))));
    }
}
