//! What a list of jobs says about each, in `pinion jobs` and on the screen.

use crate::approvals::hosts;
use crate::history::{History, subject, subject_as_logged};
use crate::stored::StoredJob;
use pinion_changes::{Class, Selection};
use pinion_error::Error;
use pinion_store::{Record, log};
use serde::Serialize;
use std::time::Duration;

const SUBJECT_CHARS: usize = 200;
/// A stopped job's refused hosts are offered for this long, as it may be continued.
const RECENT: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// By a start verifier.
    Refused,
    Applied,
    Open,
    Unchanged,
}

impl State {
    pub fn of(job: &Record) -> Self {
        match () {
            () if job.is_running() => Self::Running,
            () if job.is_unverified() => Self::Refused,
            () if job.is_applied() => Self::Applied,
            () if job.has_view() => Self::Open,
            () => Self::Unchanged,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Refused => "refused",
            Self::Applied => "applied",
            Self::Open => "open",
            Self::Unchanged => "unchanged",
        }
    }
}

/// Whether what the job asks for is offered to a person: it runs, or has made a call lately.
pub fn is_current(state: State, history: &History) -> bool {
    let is_recent = || {
        let last = history.steps().next_back().and_then(|step| step.call["time"].as_u64());
        last.is_some_and(|time| log::now().saturating_sub(Duration::from_millis(time)) < RECENT)
    };
    state == State::Running || state != State::Applied && is_recent()
}

/// The plan's task, or else the first prompt. It is masked, and not escaped.
pub fn task(job: &Record) -> Result<Option<String>, Error> {
    let planned = job.gate()?.plan().task.clone().filter(|task| !task.trim().is_empty());
    let Some(task) = planned.or(job.prompt().map(Into::into)) else { return Ok(None) };
    Ok(Some(job.detector()?.masker_for(task.as_bytes()).mask_str(&task).into()))
}

/// What the log tells.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Activity {
    /// The wrapped agent, or else the command that made the job.
    pub client: String,
    pub last_call: Option<LastCall>,
    /// How many calls and hosts wait for a person.
    pub waiting: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LastCall {
    pub call: u64,
    /// The tool and what it was aimed at, escaped.
    #[serde(skip)]
    pub text: String,
    #[serde(rename = "text")]
    as_logged: String,
    pub verdict: &'static str,
    /// Seconds since 1970.
    pub time: u64,
}

impl Activity {
    pub fn of(job: &Record, history: &History) -> Result<Self, Error> {
        let last_call = history.steps().next_back().map(|step| LastCall {
            call: step.number,
            text: subject(&step.call).chars().take(SUBJECT_CHARS).collect(),
            as_logged: subject_as_logged(&step.call).chars().take(SUBJECT_CHARS).collect(),
            verdict: step.verdict(),
            time: step.call["time"].as_u64().unwrap_or(0) / 1000,
        });
        let hosts = hosts::wanted(job, history)?.iter().filter(|it| it.waiting > 0).count();
        let client = history.client().unwrap_or(job.entrance()).into();
        Ok(Self { client, last_call, waiting: history.waiting_calls().count() + hosts })
    }
}

/// What the view tells. This reads every changed file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// Those that wait for an apply, without scratch.
    pub changes: usize,
    pub held: usize,
    pub behind: bool,
}

impl Work {
    pub fn of(job: &Record) -> Result<Self, Error> {
        if !job.has_view() || job.is_applied() {
            return Ok(Self::default());
        }
        let all = job.changes(&Selection::default())?;
        let view = job.workspace(&job.gate()?)?;
        Ok(Self {
            changes: all.all().filter(|change| change.class != Class::Scratch).count(),
            held: all.all().filter(|change| change.held).count(),
            behind: view.map_or(Ok(false), |view| view.is_behind())?,
        })
    }

    /// `5, 2 held`
    pub fn in_short(self) -> String {
        match self {
            Self { changes: 0, .. } => String::new(),
            Self { changes, held: 0, .. } => changes.to_string(),
            Self { changes, held, .. } => format!("{changes}, {held} held"),
        }
    }
}

/// How long ago `time` was, such as `8s` or `3d`. It counts from 1970.
pub fn age(time: Duration) -> String {
    match log::now().saturating_sub(time).as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// The project's root, with `~` for the home. It is not escaped.
pub fn project_name(job: &Record) -> String {
    let site = job.site();
    match site.root.strip_prefix(&site.home) {
        Ok(below) => format!("~/{}", below.display()),
        Err(_) => site.root.display().to_string(),
    }
}
