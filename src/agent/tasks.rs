//! The file of `agent --tasks`, and the result that a finished task leaves in its job.

use super::attempt::TaskResult;
use crate::lines::{Line, Lines};
use pinion_agent::Outcome;
use pinion_error::{Context, Error};
use pinion_fs::{Durability, sha256};
use pinion_gate::MAX_CALL_BYTES;
use pinion_gate::text::json_fault;
use pinion_store::Record;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::Path;

const MAX_TASKS: usize = 100_000;
const SHAPE: &str = r#"write one task a line, like {"job": "fix-1", "task": "Fix the test"}"#;
const RESULT: &str = "task.json";
const LOCK: &str = "task.lock";
const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub job: String,
    #[serde(rename = "task")]
    pub text: String,
}

/// `task.json`
#[derive(Serialize, Deserialize)]
struct Kept<R> {
    version: u32,
    /// The digest of the task's text.
    task: String,
    result: R,
}

pub fn read(file: &Path) -> Result<Vec<Task>, Error> {
    let (mut tasks, mut lines_of_jobs) = (Vec::new(), HashMap::new());
    for line in Lines::open(file).map_err(|error| error.with_help(SHAPE))? {
        let line = line?;
        let here = |error: Error| error.within(format!("{}, line {}", file.display(), line.number));
        let task = parse(&line).map_err(here)?;
        if let Some(first) = lines_of_jobs.insert(task.job.clone(), line.number) {
            let cause = format!("line {first} names the job {} too", task.job);
            return Err(here(Error::new(cause).with_help("give each task a job of its own")));
        }
        if tasks.len() == MAX_TASKS {
            let cause = format!("there are over {MAX_TASKS} tasks");
            return Err(here(Error::new(cause).with_help("split the file")));
        }
        tasks.push(task);
    }
    if tasks.is_empty() {
        return Err(Error::new(format!("{} holds no task", file.display())).with_help(SHAPE));
    }
    Ok(tasks)
}

fn parse(line: &Line) -> Result<Task, Error> {
    let bad = |cause: &str| Error::new(cause).with_help(SHAPE);
    if line.bytes.len() > MAX_CALL_BYTES {
        return Err(bad(&format!("it is over {MAX_CALL_BYTES} bytes")));
    }
    // Serde would take a list of two strings too.
    if !line.bytes.trim_ascii_start().starts_with(b"{") {
        return Err(bad("it is not a JSON object"));
    }
    let task: Task = serde_json::from_slice(&line.bytes)
        .map_err(|error| bad(&json_fault(&line.bytes, &error)))?;
    Record::check_name(&task.job)?;
    if task.text.trim().is_empty() { Err(bad("its task is empty")) } else { Ok(task) }
}

impl Task {
    /// The result of an earlier run that finished this very task.
    pub fn earlier_result(&self, record: &Record) -> Result<Option<TaskResult>, Error> {
        let file = record.dir().join(RESULT);
        let bytes = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.context(format_args!("read {}", file.display()))?,
        };
        match serde_json::from_slice::<Kept<TaskResult>>(&bytes) {
            Ok(kept) if kept.version == VERSION => {
                Ok((kept.task == sha256(self.text.as_bytes())).then_some(kept.result))
            }
            _ => Err(Error::new(format!("{} is damaged, or of a newer Pinion", file.display()))
                .with_help("remove it to run the task again")),
        }
    }

    /// Keeps the result, unless it says that the task was cut short from outside.
    pub fn keep(&self, record: &Record, result: &TaskResult) -> Result<(), Error> {
        if matches!(result.outcome, Outcome::Error | Outcome::Killed) {
            return Ok(());
        }
        let kept = Kept { version: VERSION, task: sha256(self.text.as_bytes()), result };
        let file = record.dir().join(RESULT);
        let write = || pinion_fs::replace(&file, &serde_json::to_vec(&kept)?, Durability::PowerCut);
        write().context(format_args!("write {}", file.display()))
    }
}

/// Keeps other `--tasks` commands from the job, until the file is dropped.
pub fn claim(record: &Record) -> Result<File, Error> {
    let step = "lock the task";
    let file = File::create(record.dir().join(LOCK)).context(step)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::new("another `pinion agent --tasks` is running this task")
                .with_help("run this again when that one has ended"))
        }
        locked => locked.context(step).map(|()| file),
    }
}
