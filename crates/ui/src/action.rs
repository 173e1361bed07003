//! What the screen can do to a job. Each is what a command does, by the same functions.

use pinion_changes::{Change, Changes, Progress, Route, Selection};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_gate::text::plural;
use pinion_job::apply::{self, Outcome, Person};
use pinion_job::approvals::answer::{self, CommandApproval, HostApproval, Saving};
use pinion_job::approvals::save::Draft;
use pinion_job::history::{History, Step};
use pinion_job::{Asked, Revised, Revision, StoredJob, control};
use pinion_store::Record;

/// How chosen changes go home.
#[derive(Clone)]
pub enum ApplyMode {
    /// The files land, and the job is closed.
    Close,
    /// The files land, and the job stays open.
    Keep,
    Commits(Route),
}

#[derive(Clone)]
pub enum Action {
    OnJob(Box<Record>, JobAction),
    OnReview(ReviewAction),
    Leave,
}

#[derive(Clone)]
pub enum JobAction {
    Allow(Asked),
    AllowAndSave(Asked),
    Refuse(Asked),
    Rewind(u64),
    Fork { name: String, before: u64 },
    Sync,
    Stop,
    Undo,
}

#[derive(Clone)]
pub enum ReviewAction {
    Read,
    /// Takes the job's version of a conflict in place of the person's.
    Replace(ProjectPath),
    Apply(ApplyMode),
}

impl Action {
    /// Signing commits may ask for a passphrase.
    pub fn may_prompt(&self) -> bool {
        matches!(self, Self::OnReview(ReviewAction::Apply(ApplyMode::Commits(_))))
    }
}

impl JobAction {
    pub fn on(self, job: &Record) -> Action {
        Action::OnJob(job.clone().into(), self)
    }

    /// Gives a sentence about what was done.
    pub fn carry_out(self, job: &Record) -> Result<String, Error> {
        let mut job = current(job)?;
        if matches!(
            self,
            Self::Refuse(_) | Self::Allow(Asked::Host(_)) | Self::AllowAndSave(Asked::Host(_))
        ) {
            control::require_current(job.dir())?;
        }
        let (name, site) = (job.name().to_owned(), job.site().clone());
        let open_plan = || Draft::open(&site, None, &ProjectPath::root());
        Ok(match self {
            Self::Allow(asked) => {
                allow(&mut job, asked, None).map(|()| format!("Allowed for job {name}."))?
            }
            Self::AllowAndSave(asked) => {
                allow(&mut job, asked, Some(&open_plan))?;
                "Allowed, saved in the plan, and pinned.".into()
            }
            Self::Refuse(Asked::Call(call)) => answer::refuse_call(&job, &step(&job, call)?)
                .map(|()| format!("Refused call {call}."))?,
            Self::Refuse(Asked::Host(host)) => {
                answer::refuse_hosts(&job, &[host]).map(|()| "Refused the host.".into())?
            }
            Self::Rewind(call) => {
                revise(&job, &Revision::Rewind(call), &format!("Back before call {call}"))?
            }
            Self::Sync => revise(&job, &Revision::Sync, "On the project as it is now")?,
            Self::Fork { name, before } => pinion_local::fork(&job, &name, Some(before))
                .map(|_| format!("Made job {name}."))?,
            Self::Stop => job
                .stop("a person killed it")
                .map(|_| format!("Stopped {name}. Its changes stay."))?,
            Self::Undo => {
                let report = apply::undo(&job, &mut Answered::default())?;
                conclude(report.outcome, &format!("`pinion undo --job {name}`"))?;
                format!("Undid job {name}: {}.", plural(report.changes.len(), "change"))
            }
        })
    }
}

/// The job as it is now, with any interrupted apply of its project settled.
pub fn current(job: &Record) -> Result<Record, Error> {
    pinion_changes::recover(&job.site().state, &job.site().root)?;
    let replaced =
        || Error::new(format!("job {} was discarded, and another has its name", job.name()));
    Some(job.reopen()?).filter(|now| now.created() == job.created()).ok_or_else(replaced)
}

fn step(job: &Record, call: u64) -> Result<Step, Error> {
    History::read(job, 0)?.step(call).ok_or_else(|| Error::new(format!("there is no call {call}")))
}

fn allow(job: &mut Record, asked: Asked, saving: Saving<'_, '_>) -> Result<(), Error> {
    match asked {
        Asked::Call(call) => {
            CommandApproval::prepare(job, &step(job, call)?, &[], saving)?.carry_out(job)
        }
        Asked::Host(host) => {
            HostApproval::prepare(Some(job), &[host], saving)?.carry_out(Some(job))
        }
    }
}

fn revise(job: &Record, revision: &Revision, done: &str) -> Result<String, Error> {
    let Revised { call, changed, marked, left, uncommitted, notes } =
        pinion_local::revise(job, revision)?;
    let mut lines = vec![format!(
        "{done}; {} changed. Rewinding call {call} takes this back.",
        plural(changed, "file")
    )];
    for (items, what) in [
        (marked, "Has conflict markers"),
        (left, "Left as it was"),
        (uncommitted, "Now uncommitted"),
    ] {
        lines.extend(items.iter().map(|item| format!("{what}: {item}")));
    }
    lines.extend(notes);
    Ok(lines.join("\n"))
}

/// An error unless the project has changed. `command` is the one that can settle what is held.
pub fn conclude(outcome: Outcome, command: &str) -> Result<(), Error> {
    match outcome {
        Outcome::Done { unlogged: None } => Ok(()),
        Outcome::Done { unlogged: Some(error) } => {
            Err(error.within("it is done, but the log does not say so"))
        }
        Outcome::Refused(error) => Err(error),
        Outcome::Held(held) => {
            let lines =
                held.iter().take(30).map(|change| format!("\n{}: {}", change.path, change.why));
            let cause = format!("{} held, so nothing was changed:", plural(held.len(), "change"));
            Err(Error::refusal(cause + &lines.collect::<String>())
                .with_help(format!("run {command} with `--accept PATH` or `--skip PATH`")))
        }
    }
}

/// A person who has given all their answers beforehand.
#[derive(Default)]
pub struct Answered {
    pub selection: Selection,
    pub warnings: Vec<Error>,
}

impl Person for Answered {
    fn select(&self, _: &[&Change]) -> Result<Selection, Error> {
        Ok(self.selection.clone())
    }

    fn can_ask(&self) -> bool {
        false
    }

    fn ask(&mut self, _: &[Change], _: Option<&Changes>, _: &mut Selection) -> Result<bool, Error> {
        Ok(false)
    }

    fn watch(&mut self, _: Progress) {}

    fn warn(&mut self, warning: Error) {
        self.warnings.push(warning);
    }
}
