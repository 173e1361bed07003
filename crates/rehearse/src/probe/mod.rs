//! Finds out whether someone's gate runs code from the tree that it judges.
//!
//! The gate runs once as it is, once for each kind of marker, and then without each interpreter.
//! Every run has a fresh layer, so one kind's files cannot make it stop short of another's.

mod clues;
mod kinds;
mod removal;
mod subject;
mod trial;

use pinion_job::StoredJob;
pub use subject::Subject;

use clues::Clues;
use kinds::Kind;
use pinion_error::Error;
use pinion_store::{NewJob, Record, Site};
use serde::Serialize;
use trial::Setup;

#[derive(Debug, Serialize)]
pub struct Report {
    /// The gate's own, on the tree as it is.
    pub exit_code: i32,
    /// The start and the end of what it wrote there.
    pub stderr: String,
    pub markers: Vec<MarkerResult>,
    pub interpreters: Vec<InterpreterResult>,
}

#[derive(Debug, Serialize)]
pub struct MarkerResult {
    pub kind: &'static str,
    pub result: Finding,
    pub ran: Vec<Firing>,
    pub cure: Option<&'static str>,
    /// Why it was not tested, or what the result leaves open.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Finding {
    Ran,
    DidNotRun,
    NotTested,
}

/// A marker that ran.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Firing {
    /// The command line of the process that loaded or started it.
    pub process: String,
    /// From the project's root.
    pub marker: String,
}

#[derive(Debug, Serialize)]
pub struct InterpreterResult {
    pub name: &'static str,
    pub result: WithoutHelper,
}

/// What the gate does when an interpreter is taken away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WithoutHelper {
    FailsOpen,
    FailsClosed,
    NotUsed,
    NotTested,
}

/// How interpreters say that they lack a script or a module.
const NOT_LOADED: [&str; 6] = [
    "can't open file",
    "No module named",
    "Cannot find module",
    "(LoadError)",
    ": .: cannot open",
    ": .: Can't open",
];

impl Report {
    /// Whether the gate stopped for want of its own parts, so that a clean result says nothing.
    pub fn lacked_its_parts(&self) -> bool {
        self.exit_code != 0 && NOT_LOADED.iter().any(|words| self.stderr.contains(words))
    }

    pub fn has_findings(&self) -> bool {
        self.markers.iter().any(|kind| kind.result == Finding::Ran)
            || self.interpreters.iter().any(|one| one.result == WithoutHelper::FailsOpen)
    }
}

/// Probes `subject` in a job that is discarded afterwards.
pub fn probe(site: &Site, new: &NewJob, subject: &Subject) -> Result<Report, Error> {
    // It covers programs with mounts, and its markers name fixed paths.
    pinion_local::cells::level::require_namespaces(new.level, "`probe`")?;
    let (record, lock) = Record::create(site, new)?;
    let report = pinion_local::cells::open_view(&record, &new.gate).and_then(|workspace| {
        let clues = Clues::gather(subject, site);
        passes(
            &Setup::new(&record, new.gate.plan(), &workspace, &lock, subject, &clues.scripts),
            clues,
        )
    });
    drop(lock);
    let discarded = record.discard();
    report.and_then(|report| discarded.map(|()| report))
}

fn passes(setup: &Setup<'_>, mut clues: Clues) -> Result<Report, Error> {
    let trial = setup.trial(Vec::new())?;
    let (exit_code, errors) = trial.gate(&[])?;
    if matches!(exit_code, 126 | 127) {
        let help = if exit_code == 126 {
            "make it executable, and save a script with LF line endings"
        } else {
            "check its name, save a script with LF line endings, and list the folders of its programs in files.outside"
        };
        return Err(Error::new(format!(
            "the command could not run in a job (exit {exit_code}): {}",
            errors.trim()
        ))
        .with_help(help));
    }
    drop(trial);
    clues.watch_imports(&setup.trial(Vec::new())?)?;

    let interpreters = removal::pass(setup)?;
    let mut markers = Vec::new();
    for kind in kinds::ALL {
        let mut result = try_kind(setup, kind, &clues, exit_code)?;
        let is_used = |name: &str| {
            interpreters.iter().any(|it| it.name == name && it.result != WithoutHelper::NotUsed)
        };
        let gap = kind.gap.filter(|(name, _)| is_used(name)).map(|(_, gap)| gap.into());
        result.note = result.note.or(gap);
        markers.push(result);
    }
    Ok(Report { exit_code, stderr: errors, markers, interpreters })
}

fn try_kind(
    setup: &Setup<'_>,
    kind: &Kind,
    clues: &Clues,
    usual: i32,
) -> Result<MarkerResult, Error> {
    let trial = setup.trial(Vec::new())?;
    let planted = trial.script(&(kind.plant)(clues))?;
    let exit_code = trial.gate(&[])?.0;
    let ran = trial.take_firings()?;
    let (result, note) = if !ran.is_empty() {
        (Finding::Ran, None)
    } else if planted.exit_code != Some(0) {
        let why = planted.stderr.unwrap_or_default();
        (Finding::NotTested, Some(format!("not every marker could be planted: {}", why.trim())))
    } else if trial.script(kind.control).and_then(|_| trial.take_firings())?.is_empty() {
        (Finding::NotTested, Some(format!("its control did not fire; it needs {}", kind.needs)))
    } else {
        let changed = || format!("with these files in the tree, the command exits {exit_code}");
        (Finding::DidNotRun, (exit_code != usual).then(changed))
    };
    let cure = (result == Finding::Ran).then_some(kind.cure);
    Ok(MarkerResult { kind: kind.name, result, ran, cure, note })
}
