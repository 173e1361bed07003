//! Running a permitted command in the work cell.

use super::grant::View;
use super::last_folder::FolderNote;
use super::{LocalBackend, Permitted, Work};
use crate::cells;
use crate::command::{Finished, Input, Joined, Output, Running};
use pinion_error::Error;
use pinion_gate::{Command, Keep};
use pinion_job::Problem;
use pinion_job::{Attachment, Order, descriptors};
use pinion_sandbox::{Cell, Program};
use pinion_store::ReasonCode;
use pinion_store::{Answer, Status};
use rustix::fs::OFlags;
use std::sync::{RwLock, TryLockError, TryLockResult};
use std::time::Duration;

const CANCELLED: &str = "The caller cancelled the command.";
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

impl LocalBackend {
    pub(super) fn run(
        &self,
        permitted: Permitted<'_>,
        order: &Order<'_>,
    ) -> Result<Answer, Problem> {
        let (command, attachment) = (permitted.command(), order.attachment);
        if let pinion_job::Proposal::AsLanded(_, left_out) = order.proposal {
            return self.run_in_own_cell(permitted, View::AsLanded(left_out), order);
        }
        if command.grant.is_some() || command.keep == Keep::Nothing {
            return self.run_in_own_cell(permitted, View::Job, order);
        }
        let turn = self.await_turn(RwLock::try_read, attachment)?;
        let work = self.work()?;
        let mut program = self.prepare(&work, command, order)?;
        let interceptor = work.egress.as_ref().and_then(|egress| egress.interceptor.clone());
        if let Some(Err(error)) = interceptor.as_ref().map(|it| it.supply(&order.caller.secrets)) {
            return Err(Problem::Failed(ReasonCode::SecretUnset, error.to_string()));
        }
        let refusals = work.egress.as_ref().map(|egress| {
            egress.add_to(self.state.gate().plan(), &mut program.env);
            egress.refusals.gather_for(order.call)
        });
        let (mark, output) = (self.breaches.mark(), Output::for_order(self.output_bytes(), order));
        if command.background {
            return self.start_background(&work.cell, &program, command, order.call, refusals);
        }
        let note =
            attachment.wants_folder().then(|| FolderNote::ask_of(&mut program, &command.script));
        let input = match attachment.is_in_the_job() && !command.takes_input {
            true => Input::Withheld,
            false => Input::Passed,
        };
        let joined = descriptors::stdio(attachment).map(|stdio| Joined { stdio, input });
        let mut running =
            Running::start(&work.cell, &program, joined, Some(&self.state.masker()), &output)?;
        drop(turn);
        // A caller that is slow to read must not keep a stopped job locked.
        let (cell, unanswered) = (std::sync::Arc::clone(&work.cell), work.unanswered.clone());
        drop(work);
        let finished = self.await_end(&mut running, &cell, command, &output, order)?;
        if let Some(note) = note {
            order.ended_in(&note.and_then(|note| note.take(&cell)).unwrap_or(program.cwd.into()));
        }
        drop(cell);
        let denied_hosts = refusals.and_then(|refusals| refusals.hosts());
        let answer = self.conclude(running, finished, command, mark, &output, order);
        let notes =
            interceptor.and_then(|it| super::intercept::notes(&it, &command.script, &answer));
        let notes = notes.or_else(|| cells::level::explain_exit(self.record().level(), &answer));
        Ok(unanswered.explain(Answer { denied_hosts, notes, ..answer }))
    }

    /// Waits while the job is paused for another call. The caller may give up meanwhile.
    pub(super) fn await_turn<'a, G>(
        &'a self,
        take: fn(&'a RwLock<()>) -> TryLockResult<G>,
        attachment: Attachment<'_>,
    ) -> Result<G, Problem> {
        loop {
            match take(&self.turn) {
                Ok(turn) => return Ok(turn),
                Err(TryLockError::Poisoned(turn)) => return Ok(turn.into_inner()),
                Err(TryLockError::WouldBlock) => {}
            }
            if attachment.gives_up_within(Duration::from_millis(5)) {
                return Err(Problem::Failed(ReasonCode::Cancelled, CANCELLED.into()));
            }
        }
    }

    pub(super) fn output_bytes(&self) -> u64 {
        self.state.gate().plan().limits.output_bytes.get()
    }

    /// Brings the view up to date, and checks where the command's folder leads.
    pub(super) fn prepare(
        &self,
        work: &Work,
        command: &Command,
        order: &Order<'_>,
    ) -> Result<Program, Problem> {
        work.catch_up()?;
        let site = self.record().site();
        let mut cwd = site.root.clone();
        if !command.cwd.is_root() {
            self.files(work, |files| {
                let folder =
                    files.open(&files.resolve(&command.cwd)?, OFlags::PATH | OFlags::DIRECTORY);
                folder.map_err(|error| {
                    Problem::Failed(
                        ReasonCode::NotFound,
                        format!("cannot enter {}: {error}", command.cwd),
                    )
                })
            })?;
            cwd.push(command.cwd.as_path());
        }
        let mut env = order.caller.env.clone();
        for (name, value) in order.caller.ungranted_env.iter().filter(|_| command.grant.is_none()) {
            env.retain(|(earlier, _)| earlier != name);
            env.push((name.clone(), value.clone()));
        }
        for (name, value) in [
            ("PATH", DEFAULT_PATH.as_ref()),
            ("HOME", site.home.as_os_str()),
            ("PINION_JOB", self.record().name().as_ref()),
        ] {
            if !env.iter().any(|(set, _)| set == name) {
                env.push((name.into(), value.into()));
            }
        }
        // Nobody is there to leave an editor.
        if (descriptors::stdio(order.attachment).is_none() || order.attachment.is_in_the_job())
            && env.iter().all(|(name, _)| name != "GIT_EDITOR")
        {
            env.push(("GIT_EDITOR".into(), "true".into()));
        }
        self.add_tool_variables(order.caller, &mut env);
        env.extend(work.workspace.lead().map(|_| cells::git_looks_above()));
        let args = [cells::shell(), "-c", "--", &command.script].map(Into::into).into();
        Ok(Program { args, env, cwd: cwd.into() })
    }

    pub(super) fn await_end(
        &self,
        running: &mut Running,
        cell: &Cell,
        command: &Command,
        output: &Output,
        order: &Order<'_>,
    ) -> Result<Finished, Error> {
        self.recent.add(order.call, &running.recent);
        let caller_events = descriptors::caller_events(order.attachment);
        let finished = running.wait(cell, Some(command.timeout), caller_events, |withheld| {
            output.emit(order);
            if !withheld.is_empty() {
                order.withheld(withheld);
            }
        })?;
        // A short command can pass a limit between two looks of the watcher.
        if running.left_processes() || self.cgroup.is_some() {
            self.check_processes();
        }
        self.check_disk();
        Ok(finished)
    }

    /// Passes on the last output, which waits for a slow reader, so the caller holds no lock.
    /// `mark` is from before the command started.
    pub(super) fn conclude(
        &self,
        running: Running,
        finished: Finished,
        command: &Command,
        mark: u64,
        output: &Output,
        order: &Order<'_>,
    ) -> Answer {
        let breach = self.breaches.breach_since(mark);
        running.detach();
        output.emit(order);
        let (passed_on, answer) = (output.check_passed_on(), output.take());
        if let Err(error) = passed_on {
            return answer.failed(Status::Error, ReasonCode::Io, error);
        }
        match (breach, finished) {
            (Some(message), _) => answer.failed(Status::Error, ReasonCode::Limit, message),
            (None, Finished::Exited(exit)) => Answer { exit_code: Some(exit.code()), ..answer },
            (None, Finished::Cancelled) => {
                answer.failed(Status::Error, ReasonCode::Cancelled, CANCELLED)
            }
            (None, Finished::TimedOut) => {
                let seconds = command.timeout.as_secs_f64();
                let key = match command
                    .timeout
                    .as_secs()
                    .cmp(&self.state.gate().plan().limits.command_seconds.get())
                {
                    std::cmp::Ordering::Less => "timeout_seconds",
                    std::cmp::Ordering::Equal => "limits.command_seconds",
                    std::cmp::Ordering::Greater => "limits.job_seconds",
                };
                answer.failed(
                    Status::Timeout,
                    ReasonCode::Limit,
                    format!("The command was ended after {seconds} seconds ({key})."),
                )
            }
        }
    }
}
