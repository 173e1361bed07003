//! Commands that run on while other calls are served. Each is known by its call's number.

use super::LocalBackend;
use super::refusals::CallRefusals;
use crate::command::{Finished, Output, Running};
use pinion_error::{Context, Error};
use pinion_fs::locked;
use pinion_gate::Command;
use pinion_job::CallerEvent;
use pinion_job::Problem;
use pinion_sandbox::{Cell, Channel, Program};
use pinion_store::ReasonCode;
use pinion_store::{Answer, Status};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

/// Past this many, the oldest that have ended are forgotten.
const MOST: usize = 128;

#[derive(Default)]
pub(super) struct Table(Mutex<BTreeMap<u64, Entry>>);

struct Entry {
    output: Output,
    caller_events: Channel,
    /// For the limits that were passed since it started.
    mark: u64,
    finished: Arc<OnceLock<Result<Finished, Error>>>,
    server: Option<JoinHandle<()>>,
    /// Gathered while the command runs, and kept after.
    refusals: Option<Arc<CallRefusals>>,
}

impl LocalBackend {
    /// A background command's new output, for the caller that started it. This is no call.
    pub fn follow_process(&self, process: u64) -> Answer {
        let gone = |_| Answer::error(ReasonCode::NotFound, "The background command is gone.");
        self.read_process(process).unwrap_or_else(gone)
    }

    pub(super) fn start_background(
        &self,
        cell: &Arc<Cell>,
        program: &Program,
        command: &Command,
        call: u64,
        refusals: Option<CallRefusals>,
    ) -> Result<Answer, Problem> {
        let mut table = locked(&self.background.0);
        if table.len() >= MOST {
            let ended = table
                .iter()
                .find(|(_, entry)| entry.server.as_ref().is_none_or(JoinHandle::is_finished));
            let oldest = *ended.map(|(number, _)| number).ok_or_else(|| {
                Problem::Failed(
                    ReasonCode::Limit,
                    format!("{MOST} background commands are running; stop one first."),
                )
            })?;
            table.remove(&oldest);
        }
        let mark = self.breaches.mark();
        let (output, finished) = (Output::new(self.output_bytes()), Arc::new(OnceLock::new()));
        let (caller_events, theirs) = Channel::pair().context("start a background command")?;
        let mut running = Running::start(cell, program, None, Some(&self.state.masker()), &output)?;
        self.recent.add(call, &running.recent);
        // A server is meant to outlast `command_seconds`. Unless asked, the job's end is its bound.
        let timeout = command.timeout_asked.then_some(command.timeout);
        let (cell, end) = (Arc::clone(cell), Arc::clone(&finished));
        let refusals = refusals.map(Arc::new);
        let gathering = refusals.clone();
        let serve = move || {
            let finished = running.wait(&cell, timeout, Some(&theirs), |_| {});
            gathering.iter().for_each(|refusals| refusals.stop());
            drop(cell);
            if running.left_processes() {
                let _ = end.set(finished);
                running.linger(&theirs);
                running.detach();
            } else {
                // Whoever sees the end must see all the output too.
                running.detach();
                let _ = end.set(finished);
            }
        };
        let server =
            Some(std::thread::Builder::new().spawn(serve).context("start a background command")?);
        table.insert(call, Entry { output, caller_events, mark, finished, server, refusals });
        let text = format!("started process {call}");
        Ok(Answer { process: Some(call), running: Some(true), ..Answer::text(text) })
    }

    /// The output since the last read.
    pub(super) fn read_process(&self, process: u64) -> Result<Answer, Problem> {
        let table = locked(&self.background.0);
        let entry = table.get(&process).ok_or_else(|| {
            Problem::Failed(
                ReasonCode::NotFound,
                format!("There is no background process {process} in this job now."),
            )
        })?;
        let finished = entry.finished.get();
        let mut answer = Answer {
            process: Some(process),
            running: Some(finished.is_none()),
            denied_hosts: entry.refusals.as_ref().and_then(|refusals| refusals.hosts()),
            ..entry.output.take()
        };
        answer.text = Some(
            [&answer.stdout, &answer.stderr].into_iter().flatten().map(String::as_str).collect(),
        );
        let killed = matches!(finished, Some(Ok(Finished::Exited(exit))) if exit.code() == 137);
        if let Some(message) = self.breaches.breach_since(entry.mark).filter(|_| killed) {
            return Ok(answer.failed(Status::Error, ReasonCode::Limit, message));
        }
        Ok(match finished {
            Some(Ok(Finished::Exited(exit))) => Answer { exit_code: Some(exit.code()), ..answer },
            Some(Ok(Finished::TimedOut)) => answer.failed(
                Status::Timeout,
                ReasonCode::Limit,
                "The command was ended after its timeout_seconds.",
            ),
            Some(Err(error)) => answer.failed(Status::Error, ReasonCode::Sandbox, error),
            Some(Ok(Finished::Cancelled)) | None => answer,
        })
    }

    /// Ends the command and all that it started.
    pub(super) fn stop_process(&self, process: u64) -> Result<Answer, Problem> {
        let server = locked(&self.background.0).get_mut(&process).and_then(|entry| {
            let _ = entry.caller_events.send(&CallerEvent::Cancel, &[]);
            let _ = entry.caller_events.socket().shutdown(std::net::Shutdown::Write);
            entry.server.take()
        });
        server.map(JoinHandle::join);
        self.read_process(process)
    }
}
