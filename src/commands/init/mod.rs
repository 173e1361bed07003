//! `pinion init`

mod ask;
mod installs;

use crate::exit::{Outcome, YES};
use crate::project::{self, PlanArgs, Project};
use crate::{plan_report, print, secret_files};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pinion_detect::Detected;
use pinion_error::Error;
use pinion_gate::plan::Unlisted;
use pinion_gate::text::escape_line;
use pinion_gate::{PLAN_FILE, Plan};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion init\n  pinion init --unlisted contain\n  pinion init --installs"
)]
pub struct Args {
    /// What happens to a command that the plan does not list
    #[arg(long, value_name = "MODE", default_value = "block", value_parser = modes())]
    #[arg(default_value_if("installs", "true", "contain"))]
    unlisted: Unlisted,
    /// Let any command install from the registries that your tools use; MODE then defaults to contain. A plan that exists only gets the registries
    #[arg(long)]
    installs: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn modes() -> impl TypedValueParser<Value = Unlisted> {
    PossibleValuesParser::new(["block", "ask", "dry-run", "contain"])
        .try_map(|name| serde_json::from_value::<Unlisted>(name.into()))
}

pub fn run(args: Args) -> Outcome {
    let project = Project::find(&PlanArgs::default())?;
    if args.installs && project.root.join(PLAN_FILE).symlink_metadata().is_ok() {
        return installs::add_to_plan(&project, &args);
    }
    let Detected { text, named, left_out } = detect(&project, args.unlisted, args.installs)?;
    let (name, plan) = write_and_pin(&project, &text)?;
    let secrets = secret_files::Report::of(&project, &plan)?;
    if args.json {
        let [named, left_out] = [named, left_out].map(|rows| plan_report::reasons_json(&rows));
        print::json(&serde_json::json!({
            "plan": name, "pinned": true, "text": text, "named": named, "left_out": left_out,
            "hidden": secrets.hidden, "redacted": secrets.redacted
        }));
    } else {
        plan_report::numbered(&text).iter().for_each(print::out);
        plan_report::reasons(&named, &left_out).iter().for_each(print::out);
        secrets.print();
        print::out(format_args!("\nWrote and pinned {}.", escape_line(&name)));
        commit_hint(&project).into_iter().for_each(print::out);
        print::out(next_step(&plan));
    }
    pinion_clients::wrap::untrusted_set_up(&project.root, &plan).iter().for_each(print::warning);
    Ok(YES)
}

pub fn detect(project: &Project, unlisted: Unlisted, installs: bool) -> Result<Detected, Error> {
    let registries = if installs { ask::registries(project)? } else { Default::default() };
    let detected = pinion_detect::plan(&project.into(), unlisted, &registries);
    Ok(Detected { text: secret_files::with_keys(project, &detected.text)?, ..detected })
}

/// Returns the file's name and the plan.
pub fn write_and_pin(project: &Project, text: &str) -> Result<(String, Plan), Error> {
    let plan = project::parse(PLAN_FILE, text)?;
    let path = project.root.join(PLAN_FILE);
    let name = path.display().to_string();
    let written = File::create_new(&path).and_then(|mut file| {
        file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(&path)))
    });
    written.map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::new(format!("{name} already exists"))
            .with_help("approve it with `pinion pin`, or remove it to start afresh"),
        _ => Error::new(format!("cannot write {name}: {error}"))
            .with_help("run this in a folder that you can write to"),
    })?;
    project.site().pin(text)?;
    Ok((name, plan))
}

/// What to say once a plan has been written.
pub fn commit_hint(project: &Project) -> Option<&'static str> {
    let hint = "Commit it now: if an agent's commit adds it, `pinion apply --commits` is held.";
    project.is_in_a_repository().then_some(hint)
}

fn next_step(plan: &Plan) -> String {
    match plan.shell.allow.iter().find(|line| line.contains("test")) {
        Some(line) => format!("Try `pinion run -- {}` in the project's root.", escape_line(line)),
        None if plan.shell.unlisted == Unlisted::Contain => {
            "Any command may run in a job: try `pinion run -- ls`, or `pinion wrap` an agent."
                .into()
        }
        None => {
            "No test command was found: add yours to shell.allow, then run `pinion pin`.".into()
        }
    }
}
