//! `pinion review`

mod job;
mod revision;

use crate::exit::{COULD_NOT_TELL, NO, Outcome, YES};
use crate::jobs::{PickArgs, Sandbox};
use crate::print;
use pinion_error::Error;
use pinion_review::{Report, Tree, compare, is_within, review};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion review\n  pinion review src/agent --base origin/main --sarif\n  pinion review --job fix --markdown"
)]
pub struct Args {
    /// The file or folder to review [default: the current folder]
    path: Option<PathBuf>,
    /// Report only what is new since this git revision
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// How git is confined while it reads that revision
    #[arg(long, env = "PINION_SANDBOX", value_name = "LEVEL")]
    sandbox: Option<Sandbox>,
    /// Report only what is new with this job's changes
    #[arg(long, value_name = "NAME", conflicts_with = "base")]
    job: Option<String>,
    /// The plan that the job was started with; it makes the current folder the root
    #[arg(long, value_name = "FILE", requires = "job")]
    plan: Option<PathBuf>,
    /// Leave out a file or folder, and say so in the report
    #[arg(long, value_name = "PATH")]
    exclude: Vec<PathBuf>,
    /// Print JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Print SARIF 2.1.0
    #[arg(long, group = "format")]
    sarif: bool,
    /// Print a table of what to trust, revert and test next
    #[arg(long, group = "format")]
    markdown: bool,
}

pub fn run(args: Args) -> Outcome {
    let report = report(&args)?;
    if args.json {
        print::json(&report.to_json());
    } else if args.sarif {
        print::json(&report.to_sarif());
    } else if args.markdown {
        print::out(report.to_markdown().trim_end());
    } else {
        print::out(report.to_text().trim_end());
    }
    Ok(match report.outcome() {
        pinion_review::Outcome::NothingFound => YES,
        pinion_review::Outcome::Findings => NO,
        pinion_review::Outcome::Incomplete => COULD_NOT_TELL,
    })
}

fn report(args: &Args) -> Result<Report, Error> {
    let Trees { mut base, mut head, top, scope, lead } =
        if args.job.is_some() { of_job(args)? } else { on_disk(args)? };
    let excluded = args.exclude.iter().filter_map(|path| name(&top, &locate(path)?));
    for path in excluded.filter(|path| is_within(path, &scope)) {
        head.exclude(&path, "excluded on the command line");
        base.iter_mut().for_each(|base| base.remove(&path));
    }
    let mut report = base.map_or_else(|| review(&head), |base| compare(&base, &head));
    // A code host reads paths from the top of the repository, wherever the review was started.
    let from_top = repository(&top).and_then(|repository| name(repository, &top));
    if let Some(folder) = from_top.filter(|_| args.sarif) {
        report.respell_paths(|path| Path::new(&folder).join(path).to_string_lossy().into_owned());
    } else if let Some(lead) = lead {
        report.respell_paths(|path| {
            let below = path.get(scope.len()..).unwrap_or_default().trim_start_matches('/');
            let spelled = if below.is_empty() { lead.clone() } else { lead.join(below) };
            spelled.to_string_lossy().into_owned()
        });
    }
    Ok(report)
}

struct Trees {
    base: Option<Tree>,
    head: Tree,
    /// Rules read a file's path, so paths start here wherever the person stands.
    top: PathBuf,
    /// The part of `top` to review.
    scope: String,
    /// How to show `scope`, if not as it is.
    lead: Option<PathBuf>,
}

fn on_disk(args: &Args) -> Result<Trees, Error> {
    crate::project::recover_if_in_a_project();
    let typed = args.path.as_deref().unwrap_or(Path::new("."));
    let real = typed.canonicalize().map_err(|error| {
        Error::new(format!("cannot read {}: {error}", typed.display()))
            .with_help("give a file or folder that exists")
    })?;
    let repository = repository(&real);
    // Settings are known by the folder that holds them, such as `.claude`.
    let hidden = |folder: &&Path| {
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let above_settings = real.ancestors().take(3).filter(hidden).last().and_then(Path::parent);
    let top =
        repository.or(above_settings).or(real.parent().filter(|_| !real.is_dir())).unwrap_or(&real);
    let scope = name(top, &real).unwrap_or_default();
    let mut head = Tree::open(&real, &scope)?;
    let base = match (&args.base, repository) {
        (None, _) => None,
        (Some(revision), Some(top)) => {
            let level = args.sandbox.map(Into::into).unwrap_or_default();
            Some(revision::read(top, revision, &scope, &mut head, level)?)
        }
        (Some(_), None) => {
            let cause = format!("{} is not in a git repository", typed.display());
            return Err(Error::new(cause).with_help("leave out --base to review all of it"));
        }
    };
    let lead = typed.components().filter(|part| part.as_os_str() != ".").collect();
    Ok(Trees { base, head, top: top.into(), scope, lead: Some(lead) })
}

fn of_job(args: &Args) -> Result<Trees, Error> {
    let pick = PickArgs { job: args.job.clone(), plan: args.plan.clone() };
    let project = pick.project()?;
    let record = pick.latest(&project)?;
    let scope = match &args.path {
        None => String::new(),
        Some(path) => {
            locate(path).and_then(|real| name(&project.root, &real)).ok_or_else(|| {
                Error::new(format!("{} is outside the project", path.display()))
                    .with_help("leave it out to review all of the job's changes")
            })?
        }
    };
    let base = Tree::open(&project.root, "")?;
    let mut head = base.clone();
    job::overlay(&record, &scope, &mut head)?;
    Ok(Trees { base: Some(base), head, top: project.root, scope, lead: None })
}

fn repository(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

fn name(top: &Path, path: &Path) -> Option<String> {
    Some(Tree::spell(path.strip_prefix(top).ok()?.as_os_str().as_encoded_bytes()))
}

/// Where a path is or would be, without following a link at its end.
fn locate(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    let Some(name) = path.file_name() else { return path.canonicalize().ok() };
    let parent = path.parent()?;
    Some(parent.canonicalize().ok().or_else(|| locate(parent))?.join(name))
}
