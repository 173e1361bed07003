//! Running a permitted command in the work cell.

use super::grant::View;
use super::{Supervisor, Work};
use crate::command::{Finished, Output, Running};
use crate::tools::Problem;
use crate::{Answer, Attachment, Caller, Error, Nudge, Status, cells};
use pinion_gate::{Command, Keep};
use pinion_sandbox::{Cell, Program};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use std::sync::{RwLock, TryLockError, TryLockResult};

const CANCELLED: &str = "The caller cancelled the command.";
const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

impl Supervisor {
    pub(super) fn run(
        &self,
        command: &Command,
        call: u64,
        caller: &Caller,
        attachment: Attachment<'_>,
    ) -> Result<Answer, Problem> {
        if command.grant.is_some() || command.keep == Keep::Nothing {
            return self.run_apart(command, View::Job, call, caller, attachment);
        }
        let turn = self.await_turn(RwLock::try_read, attachment)?;
        let work = self.work()?;
        let program = self.prepare(&work, command, caller, attachment)?;
        let (mark, output) = (self.limits.mark(), self.output());
        if command.background {
            return self.start_background(&work.cell, &program, command, call);
        }
        let mut running =
            Running::start(&work.cell, &program, attachment.stdio, Some(&self.masker()), &output)?;
        drop(turn);
        // A caller that is slow to read must not keep a stopped job locked.
        let cell = std::sync::Arc::clone(&work.cell);
        drop(work);
        let finished = self.await_end(&mut running, &cell, command, attachment)?;
        drop(cell);
        Ok(self.conclude(running, finished, command, mark, &output))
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
            let mut fds: Vec<_> =
                attachment.nudges.iter().map(|nudges| PollFd::new(nudges, PollFlags::IN)).collect();
            let nudged = poll(&mut fds, Some(&Timespec { tv_sec: 0, tv_nsec: 5_000_000 })) == Ok(1);
            let nudge = attachment.nudges.filter(|_| nudged).map(|nudges| nudges.receive());
            if !matches!(nudge, None | Some(Ok((Nudge::Resized, _)))) {
                return Err(Problem::Failed("cancelled", CANCELLED.into()));
            }
        }
    }

    pub(super) fn output(&self) -> Output {
        Output::new(self.gate().plan().limits.output_bytes.get())
    }

    /// Brings the view up to date, and checks where the command's folder leads.
    pub(super) fn prepare(
        &self,
        work: &Work,
        command: &Command,
        caller: &Caller,
        attachment: Attachment<'_>,
    ) -> Result<Program, Problem> {
        work.catch_up()?;
        let site = self.record.site();
        let mut cwd = site.root.clone();
        if !command.cwd.is_root() {
            self.files(work, |files| {
                let folder =
                    files.open(&files.resolve(&command.cwd)?, OFlags::PATH | OFlags::DIRECTORY);
                folder.map_err(|error| {
                    Problem::Failed("not-found", format!("cannot enter {}: {error}", command.cwd))
                })
            })?;
            cwd.push(command.cwd.as_path());
        }
        let mut env = caller.env.clone();
        for (name, value) in [
            ("PATH", DEFAULT_PATH.as_ref()),
            ("HOME", site.home.as_os_str()),
            ("PINION_JOB", self.record.name().as_ref()),
        ] {
            if !env.iter().any(|(set, _)| set == name) {
                env.push((name.into(), value.into()));
            }
        }
        // Nobody is there to leave an editor.
        if attachment.stdio.is_none() && env.iter().all(|(name, _)| name != "GIT_EDITOR") {
            env.push(("GIT_EDITOR".into(), "true".into()));
        }
        env.extend(work.workspace.lead().map(|_| cells::git_looks_above()));
        let args = [cells::shell(), "-c", "--", &command.script].map(Into::into).into();
        Ok(Program { args, env, cwd: cwd.into() })
    }

    pub(super) fn await_end(
        &self,
        running: &mut Running,
        cell: &Cell,
        command: &Command,
        attachment: Attachment<'_>,
    ) -> Result<Finished, Error> {
        let finished = running.wait(cell, Some(command.timeout), attachment.nudges)?;
        // A short command can pass a limit between two looks of the watcher.
        if running.left_processes() {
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
    ) -> Answer {
        let breach = self.limits.breach_since(mark);
        running.detach();
        let (passed_on, answer) = (output.check_passed_on(), output.take());
        if let Err(error) = passed_on {
            return answer.failed(Status::Error, "io", error);
        }
        match (breach, finished) {
            (Some(message), _) => answer.failed(Status::Error, "limit", message),
            (None, Finished::Exited(exit)) => Answer { exit_code: Some(exit.code()), ..answer },
            (None, Finished::Cancelled) => answer.failed(Status::Error, "cancelled", CANCELLED),
            (None, Finished::TimedOut) => {
                let seconds = command.timeout.as_secs_f64();
                let key = match command
                    .timeout
                    .as_secs()
                    .cmp(&self.gate().plan().limits.command_seconds.get())
                {
                    std::cmp::Ordering::Less => "timeout_seconds",
                    std::cmp::Ordering::Equal => "limits.command_seconds",
                    std::cmp::Ordering::Greater => "limits.job_seconds",
                };
                answer.failed(
                    Status::Timeout,
                    "limit",
                    format!("The command was ended after {seconds} seconds ({key})."),
                )
            }
        }
    }
}
