//! What `agent --tasks` prints: a row for each task that ends, and on a terminal those that run.

use super::attempt::TaskResult;
use super::tasks::Task;
use crate::exit::{COULD_NOT_TELL, NO, YES};
use crate::print::{self, BOLD, paint};
use pinion_gate::text::escape_line;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

const REDRAW: Duration = Duration::from_millis(200);
const MAX_RUNNING_ROWS: usize = 12;

/// How a task came by its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Ran,
    Earlier,
    NotStarted,
}

pub enum TaskEvent {
    /// A job, and what it does now, escaped.
    Doing(String, String),
    Ended(TaskResult, Origin),
}

#[derive(Default)]
pub struct Table {
    total: usize,
    /// Of the longest job name.
    width: usize,
    json: bool,
    running: BTreeMap<String, (Instant, String)>,
    outcomes: BTreeMap<&'static str, usize>,
    successes: usize,
    started: usize,
    earlier: usize,
}

impl Table {
    pub fn new(tasks: &[Task], json: bool) -> Self {
        let width = tasks.iter().map(|task| task.job.chars().count()).fold(3, usize::max);
        Self { total: tasks.len(), width, json, ..Self::default() }
    }

    /// Prints until every sender is gone, and gives the exit code.
    pub fn follow(mut self, events: &Receiver<TaskEvent>) -> u8 {
        let is_live =
            io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|it| it != "dumb");
        if !self.json {
            let heading = ["JOB", "OUTCOME", "STEPS", "TOKENS", "CHANGES", "HELD", "REASON"];
            print::out(paint(BOLD, self.row(heading.map(Into::into))));
        }
        let mut drawn = Instant::now();
        loop {
            match events.recv_timeout(REDRAW) {
                Ok(TaskEvent::Doing(job, what)) => {
                    self.running.entry(job).or_insert_with(|| (Instant::now(), String::new())).1 =
                        what;
                }
                Ok(TaskEvent::Ended(result, origin)) => self.ended(&result, origin),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if is_live && drawn.elapsed() >= REDRAW {
                print::footer(&self.footer());
                drawn = Instant::now();
            }
        }
        self.conclude()
    }

    fn ended(&mut self, result: &TaskResult, origin: Origin) {
        self.running.remove(&result.job);
        *self.outcomes.entry(result.outcome.as_str()).or_default() += 1;
        self.successes += usize::from(result.is_success());
        self.started += usize::from(origin != Origin::NotStarted);
        self.earlier += usize::from(origin == Origin::Earlier);
        if self.json {
            let mut line = json!(result);
            line["earlier"] = (origin == Origin::Earlier).into();
            return print::without_footer(|| print::json(&line));
        }
        let when = if origin == Origin::Earlier { "earlier: " } else { "" };
        let row = self.row([
            result.job.clone(),
            result.outcome.as_str().into(),
            result.steps.to_string(),
            result.tokens.to_string(),
            result.changed().to_string(),
            result.held.to_string(),
            format!("{when}{}", escape_line(&result.reason.replace('\n', "; "))),
        ]);
        print::without_footer(|| print::out(row));
    }

    fn row(&self, [job, outcome, steps, tokens, changes, held, reason]: [String; 7]) -> String {
        let width = self.width;
        format!(
            "{job:<width$}  {outcome:<7}  {steps:>5}  {tokens:>8}  {changes:>7}  {held:>4}  {reason}"
        )
    }

    fn footer(&self) -> Vec<String> {
        let (ended, width) = (self.outcomes.values().sum::<usize>(), self.width);
        let height = rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_row);
        let room = usize::from(height).checked_sub(2).unwrap_or(MAX_RUNNING_ROWS);
        let rows =
            self.running.iter().take(room.min(MAX_RUNNING_ROWS)).map(|(job, (since, what))| {
                format!("{job:<width$}  {:>6}s  {what}", since.elapsed().as_secs())
            });
        rows.chain([format!("{ended} of {} ended, {} running", self.total, self.running.len())])
            .collect()
    }

    fn conclude(&self) -> u8 {
        let counts: Vec<_> = self.outcomes.iter().map(|(word, n)| format!("{n} {word}")).collect();
        let earlier = match self.earlier {
            0 => String::new(),
            count => format!(" ({count} from an earlier run)"),
        };
        print::note(format_args!("pinion: {}{earlier}", counts.join(", ")));
        if ["error", "killed"].iter().any(|word| self.outcomes.contains_key(word)) {
            print::note("pinion: the same command takes up the unfinished tasks");
        }
        match self.started {
            0 => COULD_NOT_TELL,
            _ if self.successes == self.total => YES,
            _ => NO,
        }
    }
}
