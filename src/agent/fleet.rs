//! `agent --tasks`: many tasks, each in its own job and on a thread of this process.

use super::attempt::{Attempt, TaskResult};
use super::model::ModelArgs;
use super::progress;
use super::table::{Origin, Table, TaskEvent};
use super::tasks::{self, Task};
use crate::exit::Outcome;
use crate::interrupt::is_interrupted;
use crate::jobs::ExecutorArgs;
use crate::lines::Line;
use crate::print;
use crate::project::{LoadedPlan, Project};
use pinion_agent::{Event, Outcome as Ended};
use pinion_error::{Context, Error};
use pinion_gate::text::plural;
use pinion_store::Record;
use rustix::process::{Resource, getrlimit, setrlimit};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};

/// So many failed starts in a row have a common cause, such as a cluster that is down.
const MAX_FAILED_STARTS: usize = 5;
const OPEN_FILES_PER_TASK: u64 = 64;

pub struct Fleet<'a> {
    pub project: Project,
    /// For jobs that are new.
    pub plan: LoadedPlan,
    pub job: &'a ExecutorArgs,
    pub model: &'a ModelArgs,
    pub script: Vec<Line>,
}

impl Fleet<'_> {
    pub fn run(&self, tasks: &[Task], parallel: usize, json: bool) -> Outcome {
        let parallel = parallel.min(tasks.len());
        allow_open_files(parallel as u64 * OPEN_FILES_PER_TASK)?;
        let (next, failed_starts) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let (sender, events) = mpsc::channel();
        let work = |sender: Sender<_>| {
            while let Some(task) = tasks.get(next.fetch_add(1, Relaxed)) {
                let doing = |what| drop(sender.send(TaskEvent::Doing(task.job.clone(), what)));
                let (result, origin) = self.settle(task, &failed_starts, &doing);
                let _ = sender.send(TaskEvent::Ended(result, origin));
            }
        };
        std::thread::scope(|scope| {
            for (started, sender) in std::iter::repeat_n(sender, parallel).enumerate() {
                if let Err(error) = std::thread::Builder::new().spawn_scoped(scope, || work(sender))
                {
                    if started == 0 {
                        return Err(error).context("start a thread");
                    }
                    let tasks = plural(started, "task");
                    print::warning(format!("only {tasks} can run at once: {error}"));
                    break;
                }
            }
            Ok(Table::new(tasks, json).follow(&events))
        })
    }

    fn settle(
        &self,
        task: &Task,
        failed_starts: &AtomicUsize,
        doing: &dyn Fn(String),
    ) -> (TaskResult, Origin) {
        let not_started = |outcome, reason: String| {
            (TaskResult::without_a_run(&task.job, outcome, reason), Origin::NotStarted)
        };
        let record = Record::open(&self.project.site(), &task.job);
        let earlier = |record: Option<Record>| record.map(|it| task.earlier_result(&it));
        match record.and_then(|record| earlier(record).unwrap_or(Ok(None))) {
            Ok(Some(result)) => return (result, Origin::Earlier),
            Err(error) => return not_started(Ended::Error, error.to_string()),
            Ok(None) if is_interrupted() => {
                return not_started(Ended::Killed, "a signal came before its turn".into());
            }
            Ok(None) if failed_starts.load(Relaxed) >= MAX_FAILED_STARTS => {
                let why =
                    format!("not tried, as {MAX_FAILED_STARTS} tasks in a row could not start");
                return not_started(Ended::Error, why);
            }
            Ok(None) => doing("starting".into()),
        }
        self.attempt(task, failed_starts, doing).unwrap_or_else(|error| {
            not_started(
                if is_interrupted() { Ended::Killed } else { Ended::Error },
                error.to_string(),
            )
        })
    }

    fn attempt(
        &self,
        task: &Task,
        failed_starts: &AtomicUsize,
        doing: &dyn Fn(String),
    ) -> Result<(TaskResult, Origin), Error> {
        let mut args = self.job.clone();
        args.job.job = Some(task.job.clone());
        let job = args.open_with(&self.project, "agent", || Ok(self.plan.clone()));
        let job = job.inspect_err(|_| _ = failed_starts.fetch_add(1, Relaxed))?;
        failed_starts.store(0, Relaxed);
        let record = job.record.clone();
        let _claim = tasks::claim(&record)?;
        // Another command may have finished it meanwhile.
        if let Some(result) = task.earlier_result(&record)? {
            return Ok((result, Origin::Earlier));
        }
        let script = self.script.clone().into_iter().map(Ok);
        let attempt = Attempt::new(&self.project, job, self.model, script)?;
        doing("thinking".into());
        let finished = attempt.run(&task.text, |event, masker| {
            match event {
                Event::Calling(call) => {
                    doing(progress::short(&masker.mask_str(&pinion_agent::describe(call))));
                }
                Event::Answered(..) => doing("thinking".into()),
                _ => {}
            }
            Ok(())
        })?;
        task.keep(&record, &finished.result).unwrap_or_else(print::warning);
        Ok((finished.result, Origin::Ran))
    }
}

fn allow_open_files(wanted: u64) -> Result<(), Error> {
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.current.map(|now| now.max(wanted.min(files.maximum.unwrap_or(wanted))));
    setrlimit(Resource::Nofile, files).context("raise the limit on open files")
}
