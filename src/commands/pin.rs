//! `pinion pin`

use crate::exit::{NO, Outcome, YES};
use crate::jobs::PickArgs;
use crate::project::{self, PlanArgs, Project};
use crate::{plan_report, print};
use pinion_error::Error;
use pinion_gate::lint::lint;
use pinion_job::approvals::replace::Replacement;
use pinion_job::{StoredJob, control};
use std::io::{IsTerminal, Write, stderr, stdin};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion pin\n  pinion pin --yes\n  pinion pin --job fix")]
pub struct Args {
    /// Give the plan to this job too, whether or not it is running
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// Pin without asking
    #[arg(long, short)]
    yes: bool,
    /// Print JSON in place of the plan
    #[arg(long, requires = "yes")]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    let project = Project::find(&PlanArgs::default())?;
    // The file is read once, so what is pinned is what was shown.
    crate::jobs::mention_left_behind(&project);
    let source = project.source(&PlanArgs::default())?;
    let plan = project::parse(&source.name, &source.text)?;
    let findings = lint(&plan, &source.text);
    plan_report::warn_of_idle_guards(&plan, &project.root);
    // A pin that cannot be read is about to be replaced.
    let last = project.site().pinned().unwrap_or_default();
    let changed = last.as_ref() != Some(&source.text);
    let mut replacement = None;
    if args.job.is_some() {
        let job = PickArgs { job: args.job.clone(), plan: None }.latest(&project)?;
        control::require_current(job.dir())?;
        pinion_local::cells::level::check_plan(job.level(), &plan)?;
        replacement = Some(Replacement::check(job, &source.text, &plan)?);
    }
    if args.json {
        project.site().pin(&source.text)?;
        let mut fields = serde_json::json!({
            "plan": source.name, "pinned": true, "changed": changed, "findings": findings
        });
        if let Some(replacement) = &mut replacement {
            if replacement.changes_anything() {
                replacement.carry_out()?;
            }
            fields["job"] = replacement.job().name().into();
            fields["at_next_start"] = replacement.at_next_start.clone().into();
        }
        print::json(&fields);
        return Ok(YES);
    }
    let replacement = replacement.filter(Replacement::changes_anything);

    plan_report::numbered(&source.text).iter().for_each(print::out);
    let since_pin = last.filter(|_| changed).map(|last| {
        let mut lines = plan_report::differences(&last, &source.text);
        if lines.is_empty() {
            lines.push("only line endings or a byte-order mark".into());
        }
        lines
    });
    let since_pin = since_pin.unwrap_or_default();
    let job = replacement.as_ref().map(Replacement::job);
    match job.map(|job| (job.name(), plan_report::differences(job.plan_text(), &source.text))) {
        Some((name, lines)) if lines == since_pin => {
            section(&format!("Changed since the last pin, and for job {name}"), &lines);
        }
        Some((name, lines)) => {
            section("Changed since the last pin", &since_pin);
            section(&format!("Changed for job {name}"), &lines);
        }
        None => section("Changed since the last pin", &since_pin),
    }
    section("Beyond the project, this plan allows", &plan_report::openings(&plan));
    section("Look twice at", &plan_report::findings(&source.name, &findings));
    if !changed && replacement.is_none() {
        print::out("\nThis plan is already pinned.");
        return Ok(YES);
    }
    if !args.yes && !confirmed()? {
        print::out("Not pinned.");
        return Ok(NO);
    }
    project.site().pin(&source.text)?;
    // The file may have been edited while the question stood.
    let is_current = project.source(&PlanArgs::default()).is_ok_and(|now| now.text == source.text);
    if is_current {
        print::out("\nPinned. New jobs use this plan.");
    } else {
        print::out("\nPinned the plan that was shown.");
        let cause = format!("{} has changed since then, so new jobs are refused", source.name);
        print::warning(Error::new(cause).with_help("run `pinion pin` again"));
    }
    replacement.map(|replacement| give(replacement, is_current)).transpose()?;
    Ok(YES)
}

fn give(mut replacement: Replacement<'_>, new_jobs_use_it: bool) -> Result<(), Error> {
    replacement.carry_out()?;
    let (job, later) = (replacement.job(), replacement.at_next_start.join(", "));
    let name = job.name();
    let start = if new_jobs_use_it { "So does" } else { "The plan that was shown goes to" };
    print::out(format_args!("{start} job {name}, which keeps what you approved for it alone."));
    if !later.is_empty() && job.is_running() {
        print::out(format_args!(
            "These take effect only when it next starts: {later}. `pinion kill --job {name}` stops it."
        ));
    }
    Ok(())
}

fn section(title: &str, lines: &[String]) {
    if !lines.is_empty() {
        print::out(format_args!("\n{title}:\n{}", lines.join("\n")));
    }
}

fn confirmed() -> Result<bool, Error> {
    if !stdin().is_terminal() {
        return Err(Error::new("the plan was not pinned, as there is no terminal to ask on")
            .with_help("once you have read it, run `pinion pin --yes`"));
    }
    let _ = write!(stderr(), "\nPin this plan? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}
