//! `pinion diff`

use crate::changes::escaping::Escaping;
use crate::changes::programs::{self, Pager};
use crate::changes::settle::{self, AtTerminal, SettleArgs};
use crate::changes::{self, show};
use crate::exit::{NO, Outcome, YES};
use crate::jobs::{self, PickArgs};
use crate::print;
use pinion_changes::{Change, Changes, Class, LeftOut, Selection};
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::text::plural;
use pinion_job::StoredJob;
use pinion_store::Record;
use serde_json::json;
use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pinion diff\n  pinion diff --stat src\n  pinion diff --tool meld\n  pinion diff --job fix --patch > fix.patch"
)]
pub struct Args {
    #[command(flatten)]
    pick: PickArgs,
    /// Show only the changes at or below these paths, deleted files in full
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print one line for each change
    #[arg(long, conflicts_with_all = ["json", "patch"])]
    stat: bool,
    /// Run `CMD BEFORE AFTER` on two folders with copies of the changed files
    #[arg(long, value_name = "CMD", conflicts_with_all = ["json", "patch", "stat"])]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    tool: Option<String>,
    /// Print the changes as JSON
    #[arg(long)]
    json: bool,
    /// Print a patch that `git apply` takes
    #[arg(long, conflicts_with = "json")]
    patch: bool,
    /// Exit 1 if anything is held
    #[arg(long)]
    check: bool,
    /// Include this ignored path, or in a patch this file with a secret (repeatable)
    #[arg(long, value_name = "PATH")]
    accept: Vec<PathBuf>,
    /// Write the job's commits to a bundle that `git fetch` takes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "patch", "check", "accept", "paths", "stat", "tool"])]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    compare: changes::compare::CompareArgs,
}

pub fn run(args: Args) -> Outcome {
    let project = args.pick.project()?;
    let job = args.pick.latest(&project)?;
    pinion_local::settle(&job)?;
    if args.compare.is_asked() {
        return args.compare.run(&project, &job, &args.paths, args.json, args.stat);
    }
    if let Some(file) = &args.bundle {
        return bundle(&job, file);
    }
    let flags = SettleArgs { accept: args.accept, skip: Vec::new() };
    let (mut changes, selection) =
        pinion_job::apply::read(&job, &AtTerminal::new(&project, &flags, false))?;
    changes::mention_interruption(&job, &changes);
    let (digest, is_empty) = (changes.digest(), !changes::any_real(&changes));
    let all: Vec<_> = changes.all().collect();
    let paths = args.paths.iter().map(|path| settle::named(&project, &all, path));
    let paths =
        paths.collect::<Result<Vec<_>, _>>().map_err(|error| explain_landed(&job, error))?;
    let summary = summary(&job, &changes, changes.unsettled(&selection)?.len());
    if !paths.is_empty() {
        changes.narrow(&paths);
    }
    let held = changes.unsettled(&selection)?.len();
    if args.json {
        print::json(&json!({
            "job": job.name(),
            "digest": digest,
            "changes": changes.entries(),
            "folders": changes.folders(),
        }));
    } else if args.patch {
        patch(&changes, &selection, &project.home)?;
    } else if let Some(tool) = &args.tool {
        programs::compare_with(tool, &changes, &project.root, &project.state)?;
    } else {
        let mut pager = Pager::new(&project.root);
        let out = &mut |line| pager.line(line);
        let is_named = |change: &Change| paths.iter().any(|path| change.path.starts_with(path));
        if args.stat {
            show::stat(&changes, out)?
        } else {
            show::diff(&changes, &is_named, out)?
        }
        [summary, format!("Digest {digest}")].into_iter().for_each(out);
        drop(pager);
        changes::mention_commits(&job, &changes);
    }
    changes::mention_left_behind(&job, &changes);
    // Without `--job`, `apply` would take that other job, which the person has not seen.
    if args.pick.job.is_none() && is_empty {
        let earlier = jobs::all(&project)?.into_iter().rev().skip(1).find(changes::awaits_apply);
        if let Some(name) = earlier.as_ref().map(Record::name) {
            let warning = Error::new(format!("an earlier job, {name}, has changes to apply"));
            print::warning(warning.with_help(format!("see them with `pinion diff --job {name}`")));
        }
    }
    Ok(if args.check && held > 0 { NO } else { YES })
}

/// A path that names no change may be written well, and have landed.
fn explain_landed(job: &Record, error: Error) -> Error {
    if !pinion_changes::can_undo(job.dir()) {
        return error;
    }
    let name = job.name();
    error.with_help(format!(
        "what job {name} has landed is no longer a change; `pinion diff --job {name}` shows what is left"
    ))
}

fn summary(job: &Record, changes: &Changes, held: usize) -> String {
    let counted = changes.all().filter(|it| it.class != Class::Scratch || changes.can_land(it));
    let (name, count) = (job.name(), plural(counted.count(), "change"));
    match job.is_applied() {
        true => format!("Job {name} is applied; it differs from the project by {count}."),
        false => format!("Job {name}: {count}, {held} held."),
    }
}

fn patch(changes: &Changes, selection: &Selection, home: &Path) -> Result<(), Error> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = if out.get_ref().is_terminal() {
        changes.write_patch(selection, home, &mut Escaping::new(&mut out))
    } else {
        changes.write_patch(selection, home, &mut out)
    };
    let flushed = out.flush().context("write the patch");
    match written.map_err(Error::from).and_then(|left_out| flushed.map(|()| left_out)) {
        Err(error) if error.io_kind() == Some(ErrorKind::BrokenPipe) => {}
        left_out => left_out?.iter().for_each(|(path, why)| warn_left_out(path, *why)),
    }
    Ok(())
}

fn warn_left_out(path: &ProjectPath, why: LeftOut) {
    let accept = "name it with --accept to include it";
    let (why, help) = match why {
        LeftOut::Unquotable => ("your version is hidden or unreadable", "use `pinion apply`"),
        LeftOut::Secret => ("it holds a secret", accept),
        LeftOut::Suspect => ("a power cut or crash may have damaged it", accept),
        LeftOut::NoBase => (
            "you changed it too, and the version that the job started from was not kept",
            "with --accept, the patch replaces your version by the job's",
        ),
        LeftOut::TakesBack => ("it may take back your uncommitted work", accept),
        LeftOut::HalfAMove => ("it was moved to a path that is not", "accept its new path"),
    };
    let warning = Error::new(format!("{path} is not in the patch, as {why}")).with_help(help);
    print::warning(warning);
}

fn bundle(job: &Record, file: &Path) -> Outcome {
    let cannot = |error: std::io::Error| {
        Error::new(format!("cannot write {}: {error}", file.display()))
            .with_help("choose another file")
    };
    // A file that is there already is replaced only by a whole bundle.
    let draft = file.with_added_extension(format!("{}.draft", std::process::id()));
    let made = pinion_local::bundle(job, &File::create_new(&draft).map_err(cannot)?);
    let made =
        made.and_then(|made| made.then(|| fs::rename(&draft, file)).transpose().map_err(cannot));
    let _ = fs::remove_file(&draft);
    if made?.is_none() {
        print::note(format_args!("Job {} has no commits that the project lacks.", job.name()));
        return Ok(NO);
    }
    let name = pinion_gate::text::escape_line(&file.display().to_string());
    let words = [file.display().to_string()].into_iter().chain(pinion_local::bundled_refs(file)?);
    let words: Vec<_> = words.map(|word| pinion_gate::shell::quote(&word)).collect();
    let words = pinion_gate::text::escape_line(&words.join(" "));
    print::out(format_args!("Wrote {name}. Take its commits with `git fetch {words}`."));
    Ok(YES)
}
