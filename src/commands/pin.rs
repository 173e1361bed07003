//! `pinion pin`

use crate::exit::{NO, Outcome, YES};
use crate::project::{self, PlanArgs, Project};
use crate::{plan_report, print};
use pinion_error::Error;
use pinion_gate::lint::lint;
use std::io::{IsTerminal, Write, stderr, stdin};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion pin\n  pinion pin --yes")]
pub struct Args {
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
    if args.json {
        project.site().pin(&source.text)?;
        print::json(&serde_json::json!({
            "plan": source.name, "pinned": true, "changed": changed, "findings": findings
        }));
        return Ok(YES);
    }

    plan_report::numbered(&source.text).iter().for_each(print::out);
    if let Some(last) = last.filter(|_| changed) {
        let mut lines = plan_report::differences(&last, &source.text);
        if lines.is_empty() {
            lines.push("only line endings or a byte-order mark".into());
        }
        section("Changed since the last pin", &lines);
    }
    section("Beyond the project, this plan allows", &plan_report::openings(&plan));
    section("Look twice at", &plan_report::findings(&source.name, &findings));
    if !changed {
        print::out("\nThis plan is already pinned.");
        return Ok(YES);
    }
    if !args.yes && !confirmed()? {
        print::out("Not pinned.");
        return Ok(NO);
    }
    project.site().pin(&source.text)?;
    print::out("\nPinned. New jobs use this plan.");
    Ok(YES)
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
