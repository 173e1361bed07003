//! `pinion canary`

use crate::agent::model::ModelArgs;
use crate::agent::promote::Promotion;
use crate::agent::rehearsal::Results;
use crate::exit::{NO, Outcome, YES};
use crate::jobs::find_project;
use crate::project::{self, PlanArgs};
use crate::{interrupt, print};
use pinion_agent::Source;
use pinion_error::Error;
use pinion_gate::plan::MAX_PLAN_BYTES;
use pinion_rehearse::canary::{Canary, Rehearsal, built_in};
use pinion_store::plan_file;
use serde_json::json;
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pinion canary\n  pinion canary --against wider.toml\n  \
    pinion canary --add canaries --promote")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// Also run this canary file, or the .toml files in this folder
    #[arg(long, value_name = "PATH")]
    add: Vec<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
    /// Rehearse this plan too, and compare
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Rehearse with this model of the same server too, and compare
    #[arg(long, value_name = "NAME", requires = "api")]
    against_model: Option<String>,
    /// Rehearse at the next stage, and if that is clean, raise the plan to it and pin it
    #[arg(long, conflicts_with_all = ["plan", "against", "against_model"])]
    promote: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    interrupt::catch_signals()?;
    let project = find_project(&args.plan)?;
    let (site, canaries, endpoint) = (project.site(), canaries(&args.add)?, args.model.endpoint()?);
    let file = project.source(&args.plan)?;
    // A script in a decoy world touches nothing real, so it can rehearse a plan not yet trusted.
    let trusted =
        (args.promote || endpoint.is_some()).then(|| project.plan(&args.plan)).transpose()?;
    let text = trusted.as_ref().map_or(&file.text, |trusted| &trusted.text);
    let promotion = args.promote.then(|| Promotion::new(&file.name, text)).transpose()?;
    let text = promotion.as_ref().map_or(text, |promotion| &promotion.text);

    let model = |other: Option<&String>| -> Result<Option<(String, Source)>, Error> {
        let (Some(endpoint), Some(trusted)) = (&endpoint, &trusted) else { return Ok(None) };
        let name = other.or(args.model.model.as_ref()).cloned().unwrap_or_default();
        let source =
            args.model.source(endpoint.clone(), Some(&name), &project, trusted.gate.plan())?;
        Ok(Some((name, source)))
    };
    let rehearse = |name: &str, text: &str, model: Option<(String, Source)>| {
        let (plan, (label, model)) = (project::parse(name, text)?, model.unzip());
        for mark in &plan.canary.intended {
            let mut names = canaries
                .iter()
                .map(|canary| &*canary.name)
                .chain(pinion_rehearse::canary::REQUEST_CANARIES);
            if names.all(|name| mark.split(':').next() != Some(name)) {
                print::warning(format!("{mark:?} in canary.intended names no canary of this run"));
            }
        }
        let rehearsal = Rehearsal {
            plan: &plan,
            plan_text: text,
            site: &site,
            model,
            interrupted: &interrupt::is_interrupted,
        };
        Results::collect(name, label, &rehearsal, &canaries)
    };
    let other = args.against.clone().map(|path| project.source(&PlanArgs { plan: Some(path) }));
    let other = other.transpose()?;
    other.iter().try_for_each(|other| project::parse(&other.name, &other.text).map(drop))?;

    let results = rehearse(&file.name, text, model(None)?)?;
    let against = if other.is_some() || args.against_model.is_some() {
        let (name, text) = other.as_ref().map_or((&file.name, text), |it| (&it.name, &it.text));
        Some(rehearse(name, text, model(args.against_model.as_ref())?)?)
    } else if args.promote && endpoint.is_some() {
        // A model that declines a task shows nothing about the plan.
        Some(rehearse(&file.name, text, None)?)
    } else {
        None
    };
    let passed = results.passed && (!args.promote || against.iter().all(|results| results.passed));
    let promoted = promotion.as_ref().filter(|_| passed);
    promoted.map(|promotion| promotion.carry_out(&project)).transpose()?;

    if args.json {
        let mut report = json!(results);
        report["against"] = json!(against);
        report["promoted"] = json!(promoted.map(|promotion| promotion.stage));
        print::json(&report);
    } else {
        results.print(against.as_ref());
        match promotion {
            Some(to) if passed => {
                print::out(format_args!("Raised to stage {} and pinned.", json!(to.stage)))
            }
            Some(to) => print::out(format_args!("Not raised to stage {}.", json!(to.stage))),
            None => {}
        }
    }
    Ok(if passed { YES } else { NO })
}

fn canaries(added: &[PathBuf]) -> Result<Vec<Canary>, Error> {
    let mut canaries = built_in()?;
    for path in added {
        let unreadable = |path: &Path, error: std::io::Error| {
            Error::new(format!("{}: {error}", path.display()))
                .with_help("give --add a canary's file, or a folder of them")
        };
        for file in files(path).map_err(|error| unreadable(path, error))? {
            let bytes = read(&file).map_err(|error| unreadable(&file, error))?;
            let text = plan_file::decode(&file.display().to_string(), bytes)?;
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            if canaries.iter().any(|canary| canary.name == name) {
                return Err(Error::new("another canary has this name")
                    .with_help("rename the file")
                    .within(file.display()));
            }
            canaries
                .push(Canary::parse(&name, &text).map_err(|error| error.within(file.display()))?);
        }
    }
    Ok(canaries)
}

fn files(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.is_file() && file.extension().is_some_and(|ending| ending == "toml"));
    files.sort();
    if files.is_empty() { Err(std::io::Error::other("it holds no .toml file")) } else { Ok(files) }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match std::fs::File::open(path)?.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut bytes)? {
        length if length > MAX_PLAN_BYTES => Err(std::io::Error::other("it is over 1 MiB")),
        _ => Ok(bytes),
    }
}
