//! What is known of one job, and what is still to be read.

use crate::draw::text::masked;
use pinion_error::Error;
use pinion_gate::secrets::Detector;
use pinion_job::approvals::hosts;
use pinion_job::history::History;
use pinion_job::overview::{self, Activity, State, Work};
use pinion_job::{Asked, StoredJob};
use pinion_store::{Record, log};
use std::cmp::{Ordering, Reverse};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Instant, SystemTime};

/// How much of a log is read at once.
const LOG_BYTES: u64 = 1 << 20;

pub struct Job {
    pub dir: PathBuf,
    born: Option<SystemTime>,
    stamp: Stamp,
    unread: Unread,
    /// `None` until it is read, and while the job is being made.
    pub facts: Option<Result<Facts, Error>>,
    pub activity: Activity,
    pub requests: Vec<Request>,
    /// Kept only for a job that runs or has requests, as it holds the log open.
    pub history: Option<History>,
    pub work: Option<Result<Work, Error>>,
    /// When its changes are counted again, though it has stayed quiet.
    pub(super) next_idle_count: Instant,
    /// When its changes may be counted again, and whether it has changed since the last count.
    pub(super) next_count: Instant,
    pub(super) needs_count: bool,
}

#[derive(Clone)]
pub struct Facts {
    pub record: Record,
    pub state: State,
    pub task: String,
    pub detector: Rc<Detector>,
}

/// A command or a host that a person could allow.
#[derive(Clone)]
pub struct Request {
    pub asked: Asked,
    /// Otherwise it is a host that was refused.
    pub waits: bool,
    /// The command or the host, masked.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unread {
    All,
    Log,
    Nothing,
}

/// When the folder last changed, as it does at a start or a stop, and the log's length.
#[derive(Default, PartialEq, Eq)]
struct Stamp(Option<SystemTime>, Option<u64>);

impl Stamp {
    fn of(dir: &Path) -> Self {
        let changed = dir.metadata().and_then(|folder| folder.modified()).ok();
        Self(changed, dir.join(log::FILE).metadata().ok().map(|file| file.len()))
    }
}

impl Facts {
    /// A job that was discarded may have left its name to another.
    pub fn is_same_job(&self, other: &Self) -> bool {
        let identity = |it: &Self| (it.record.dir().to_owned(), it.record.created());
        identity(self) == identity(other)
    }

    pub fn of(record: Record) -> Result<Self, Error> {
        let (task, detector) = (overview::task(&record)?.unwrap_or_default(), record.detector()?);
        Ok(Self { state: State::of(&record), task, detector: detector.into(), record })
    }
}

impl Job {
    pub(super) fn new(dir: PathBuf) -> Self {
        let born = dir.metadata().and_then(|it| it.created().or_else(|_| it.modified())).ok();
        let (stamp, facts, activity, requests, history, work) = Default::default();
        let (unread, next_count, needs_count) = (Unread::All, Instant::now(), true);
        Self {
            dir,
            born,
            stamp,
            unread,
            facts,
            activity,
            requests,
            history,
            work,
            next_idle_count: next_count,
            next_count,
            needs_count,
        }
    }

    pub fn name(&self) -> String {
        self.dir.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// `None` also for a damaged job.
    pub fn sound(&self) -> Option<&Facts> {
        self.facts.as_ref()?.as_ref().ok()
    }

    pub fn is_running(&self) -> bool {
        self.sound().is_some_and(|facts| facts.state == State::Running)
    }

    pub(super) fn order(one: &Self, other: &Self) -> Ordering {
        let key = |job: &Self| Reverse((job.is_running(), job.born));
        key(one).cmp(&key(other)).then_with(|| one.dir.cmp(&other.dir))
    }

    pub(super) fn look(&mut self) {
        if self.unread == Unread::Nothing && Stamp::of(&self.dir) != self.stamp {
            self.unread = Unread::All;
        }
    }

    /// A supervisor that was killed leaves no trace in the job's folder.
    pub(super) fn look_closely(&mut self) {
        self.look();
        if self.is_running() && self.sound().is_some_and(|facts| !facts.record.is_running()) {
            self.unread = Unread::All;
        }
    }

    pub(super) fn needs_facts(&self) -> bool {
        self.unread == Unread::All
    }

    pub(super) fn needs_log(&self) -> bool {
        self.unread == Unread::Log
    }

    pub(super) fn read_facts(&mut self, home: &Path, state: &Path) {
        let created = |job: &Self| job.sound().map(|facts| facts.record.created());
        let before = created(self);
        self.stamp = Stamp::of(&self.dir);
        let record = Record::open_folder(&self.dir, home, state).transpose();
        self.facts = record.map(|record| record.and_then(Facts::of));
        // It is damaged now, or another job has taken its name.
        if created(self) != before {
            (self.activity, self.requests, self.history, self.work) = Default::default();
        }
        (self.unread, self.needs_count) = (Unread::Log, true);
    }

    pub(super) fn read_log(&mut self) {
        self.unread = Unread::Nothing;
        if let Some(facts) = self.sound().cloned()
            && let Err(error) = self.catch_up(&facts)
        {
            self.facts = Some(Err(error));
        }
    }

    fn catch_up(&mut self, facts: &Facts) -> Result<(), Error> {
        let record = &facts.record;
        let mut history = self.history.take().map_or_else(|| History::open(record, 0), Ok)?;
        let has_news = history.catch_up(record, LOG_BYTES)?;
        if has_news && history.bytes_read() < self.stamp.1.unwrap_or(0) {
            (self.history, self.unread) = (Some(history), Unread::Log);
            return Ok(());
        }
        self.activity = Activity::of(record, &history)?;
        self.activity
            .last_call
            .iter_mut()
            .for_each(|it| it.text = masked(&facts.detector, &it.text));
        let is_current = overview::is_current(facts.state, &history);
        self.requests = if is_current { requests(facts, &history)? } else { Vec::new() };
        self.history = (self.is_running() || !self.requests.is_empty()).then_some(history);
        Ok(())
    }
}

fn requests(facts: &Facts, history: &History) -> Result<Vec<Request>, Error> {
    let request =
        |asked, waits, text: &str| Request { asked, waits, text: masked(&facts.detector, text) };
    let calls = history.waiting_calls().filter_map(|number| history.step(number));
    let calls =
        calls.map(|it| request(Asked::Call(it.number), true, it.command().unwrap_or_default()));
    let hosts = hosts::wanted(&facts.record, history)?.into_iter();
    let hosts =
        hosts.map(|it| request(Asked::Host(it.host.clone()), it.waiting > 0, &it.host.to_string()));
    Ok(calls.chain(hosts).collect())
}
