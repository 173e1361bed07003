//! A job's log, gathered into calls and what became of each.
//!
//! A log can be huge, so only the place of each line is kept, and a line is read when it is needed.

mod step;
mod wanted;

pub(crate) use step::subject_as_logged;
pub use step::{OUTPUTS, Progress, Step, subject};
pub use wanted::{Wanted, host_of, lacks_host, named_in};

use crate::stored::StoredJob;
use pinion_error::Error;
use pinion_store::Record;
use pinion_store::log::{Position, Reader};
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use wanted::WantedHosts;

pub struct History {
    log: Reader,
    kept_bytes: usize,
    is_running: bool,
    index: Index,
}

#[derive(Default)]
struct Index {
    /// By number.
    calls: Vec<CallLines>,
    events: Vec<Position>,
    /// The calls up to this one were taken by a supervisor that has ended.
    ended: u64,
    /// The calls that began to wait under the present supervisor.
    asked: Vec<u64>,
    hosts: WantedHosts,
    client: Option<String>,
    damaged: usize,
}

struct CallLines {
    number: u64,
    call: Position,
    result: Option<Position>,
    /// As far as the log tells: one that waits may have lost its supervisor.
    progress: Progress,
}

/// The fields that place a line in the index.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outline<'a> {
    #[serde(borrow)]
    event: Cow<'a, str>,
    call: u64,
    #[serde(borrow)]
    verdict: Cow<'a, str>,
    #[serde(borrow)]
    status: Cow<'a, str>,
}

/// A call, or any other event.
pub enum Item {
    Step(Step),
    Event(Value),
}

impl History {
    /// The whole log. A [`Step`] gives at most `kept_bytes` of each output and each written text.
    pub fn read(job: &Record, kept_bytes: usize) -> Result<Self, Error> {
        let mut history = Self::open(job, kept_bytes)?;
        history.catch_up(job, u64::MAX)?;
        history.index.damaged += usize::from(!history.is_running && history.log.has_rest());
        Ok(history)
    }

    /// It is empty until [`catch_up`](Self::catch_up).
    pub fn open(job: &Record, kept_bytes: usize) -> Result<Self, Error> {
        let (log, index) = (Reader::open(job.dir())?, Index::default());
        Ok(Self { log, kept_bytes, is_running: false, index })
    }

    /// Reads on, about `most_bytes` at most. Says whether there was anything new.
    pub fn catch_up(&mut self, job: &Record, most_bytes: u64) -> Result<bool, Error> {
        let has_news = self.log.read_on(most_bytes, |at, line| self.index.add(at, line))?;
        let was_running = std::mem::replace(&mut self.is_running, job.is_running());
        Ok(has_news || was_running != self.is_running)
    }

    pub fn bytes_read(&self) -> u64 {
        self.log.bytes_read()
    }

    pub fn call_count(&self) -> usize {
        self.index.calls.len()
    }

    /// How many lines are no event.
    pub fn damaged(&self) -> usize {
        self.index.damaged
    }

    /// The agent that was last wrapped in the job.
    pub fn client(&self) -> Option<&str> {
        self.index.client.as_deref()
    }

    pub fn step(&self, number: u64) -> Option<Step> {
        self.nth_step(self.index.find(number).ok()?)
    }

    /// `call 4: read_file README.md`
    pub fn name_call(&self, number: u64) -> String {
        let text = self.step(number).map(|step| subject(&step.call)).unwrap_or_default();
        format!("call {number}: {text:.200}")
    }

    /// Tells a person that a text came from the call `source`.
    pub fn origin(&self, source: u64) -> String {
        format!("first seen in the output of {}", self.name_call(source))
    }

    pub fn nth_step(&self, index: usize) -> Option<Step> {
        self.index.calls.get(index).map(|lines| self.load(lines, self.kept_bytes))
    }

    /// With all the output that the log has.
    pub fn whole_step(&self, number: u64) -> Option<Step> {
        let lines = self.index.calls.get(self.index.find(number).ok()?)?;
        Some(self.load(lines, usize::MAX))
    }

    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step> {
        self.index.calls.iter().map(|lines| self.load(lines, self.kept_bytes))
    }

    pub fn with_progress(&self, progress: Progress) -> impl Iterator<Item = Step> {
        let calls = self.index.calls.iter().filter(move |lines| self.progress(lines) == progress);
        calls.map(|lines| self.load(lines, self.kept_bytes))
    }

    /// The numbers of the calls that wait for a person.
    pub fn waiting_calls(&self) -> impl Iterator<Item = u64> {
        let asked = self.index.asked.iter().filter_map(|&number| self.index.find(number).ok());
        let asked = asked.filter_map(|at| self.index.calls.get(at));
        asked.filter(|lines| self.progress(lines) == Progress::Waiting).map(|lines| lines.number)
    }

    /// The events that are no part of a [`Step`], in order.
    pub fn events(&self) -> impl DoubleEndedIterator<Item = Value> {
        self.index.events.iter().map(|&at| self.log.event_at(at))
    }

    /// The steps whose progress is `wanted`, and all other events, in the log's order.
    pub fn items(&self, wanted: impl Fn(Progress) -> bool) -> impl Iterator<Item = Item> {
        let calls = self.index.calls.iter().filter(move |lines| wanted(self.progress(lines)));
        let (mut calls, mut events) = (calls.peekable(), self.index.events.iter().peekable());
        std::iter::from_fn(move || {
            match events.next_if(|&&at| calls.peek().is_none_or(|lines| at < lines.call)) {
                Some(&at) => Some(Item::Event(self.log.event_at(at))),
                None => Some(Item::Step(self.load(calls.next()?, self.kept_bytes))),
            }
        })
    }

    /// In the order first seen, without those that a person has answered.
    pub(crate) fn wanted_hosts(&self) -> impl Iterator<Item = Wanted> {
        let all = self.index.hosts.iter().cloned();
        all.map(|wanted| if self.is_running { wanted } else { Wanted { waiting: 0, ..wanted } })
    }

    /// Whether the supervisor that took the call is gone, so that no result is to come.
    fn is_orphan(&self, lines: &CallLines) -> bool {
        !self.is_running || lines.number <= self.index.ended
    }

    fn progress(&self, lines: &CallLines) -> Progress {
        match lines.progress {
            Progress::Waiting if self.is_orphan(lines) => Progress::Blocked,
            progress => progress,
        }
    }

    fn load(&self, lines: &CallLines, kept_bytes: usize) -> Step {
        let step = Step {
            number: lines.number,
            call: self.log.event_at(lines.call),
            result: lines.result.map(|at| self.log.event_at(at)).unwrap_or_default(),
            progress: self.progress(lines),
            is_orphan: self.is_orphan(lines),
        };
        step.shortened(kept_bytes)
    }
}

impl Index {
    fn find(&self, number: u64) -> Result<usize, usize> {
        self.calls.binary_search_by_key(&number, |lines| lines.number)
    }

    fn add(&mut self, at: Position, line: &[u8]) {
        let outline = serde_json::from_slice(line).ok().filter(|_| line.starts_with(b"{"));
        let Some(Outline { event, call: number, verdict, status }) = outline else {
            self.damaged += 1;
            return;
        };
        let known = self.find(number).ok().and_then(|at| self.calls.get_mut(at));
        match (&*event, known) {
            ("call", _) => self.add_call(number, at, &verdict),
            ("permit", Some(lines)) => lines.progress = Progress::Permitted,
            ("result", Some(lines)) => {
                lines.result = Some(at);
                if status == "blocked" || lines.progress == Progress::Waiting {
                    lines.progress = Progress::Blocked;
                }
            }
            ("connection", _) if verdict == "allow" => self.events.push(at),
            _ => self.add_event(at, serde_json::from_slice(line).unwrap_or_default()),
        }
    }

    fn add_call(&mut self, number: u64, call: Position, verdict: &str) {
        let progress = match verdict {
            "ask" => Progress::Waiting,
            "block" => Progress::Blocked,
            _ => Progress::Permitted,
        };
        self.asked.extend((progress == Progress::Waiting).then_some(number));
        let lines = CallLines { number, call, result: None, progress };
        match self.find(number) {
            Ok(at) => self.calls[at] = lines,
            Err(at) => self.calls.insert(at, lines),
        }
    }

    fn add_event(&mut self, at: Position, event: Value) {
        self.events.push(at);
        match event["event"].as_str() {
            Some("stop" | "sandbox") => {
                self.ended = self.calls.last().map_or(0, |lines| lines.number);
                self.asked.clear();
            }
            Some("client") => self.client = event["client"].as_str().map(Into::into),
            _ => {}
        }
        self.hosts.note(event);
    }
}
