//! Carrying out a permitted call in a running job.

use super::grant::View;
use super::{Supervisor, Work};
use crate::door::{Done, Door};
use crate::tools::{Files, Problem};
use crate::{Answer, Attachment, Caller, Error, Proposal, Status, locked};
use pinion_gate::{Action, Permit, Refusal};
use std::sync::PoisonError;

impl Supervisor {
    pub fn submit(
        &self,
        caller: &Caller,
        proposal: &Proposal,
        attachment: Attachment<'_>,
    ) -> Answer {
        self.check_time();
        let current = || (!self.is_stopped()).then(|| self.gate());
        let door = Door { log: &self.log, host: &self.host, gate: self.gate(), current: &current };
        door.pass(proposal, attachment, |permit, call| {
            self.act(permit, call, caller, proposal, attachment)
        })
    }

    fn act(
        &self,
        permit: Result<Permit, Refusal>,
        call: u64,
        caller: &Caller,
        proposal: &Proposal,
        attachment: Attachment<'_>,
    ) -> Done {
        let outcome = match self.why_stopped() {
            None => {
                permit.map_err(Problem::from).and_then(|permit| match (proposal, permit.action()) {
                    (Proposal::AsLanded(_, left_out), Action::Run(command)) => {
                        self.run_apart(command, View::AsLanded(left_out), call, caller, attachment)
                    }
                    _ => self.carry_out(&permit, call, caller, attachment),
                })
            }
            Some(_) => Ok(Answer::default()),
        };
        let (answer, rule) = match outcome {
            Ok(answer) => (answer, None),
            Err(Problem::Refused(refusal)) => {
                (Answer::blocked(refusal.reason()), Some(refusal.rule().to_owned()))
            }
            Err(Problem::Failed(reason, message)) => {
                (Answer::error(reason, self.masker().mask_str(&message)), None)
            }
        };
        let answer = match self.why_stopped() {
            Some((status, reason, message)) => {
                Answer { exit_code: None, ..answer }.failed(status, reason, message)
            }
            None => answer,
        };
        Done { answer, rule }
    }

    fn why_stopped(&self) -> Option<(Status, &'static str, String)> {
        let stop = locked(&self.stopped).clone()?;
        Some(match stop.reason {
            "limit" => (Status::Timeout, "limit", stop.message),
            _ => (Status::Error, "killed", stop.message),
        })
    }

    /// Nothing acts for a call but this, and this takes nothing but a permit.
    fn carry_out(
        &self,
        permit: &Permit,
        call: u64,
        caller: &Caller,
        attachment: Attachment<'_>,
    ) -> Result<Answer, Problem> {
        match permit.action() {
            Action::Read { path, offset, limit } => {
                self.with_files(|files| files.read(path, *offset, *limit))
            }
            Action::List { path } => self.with_files(|files| files.list(path)),
            Action::Search { pattern, path } => {
                self.with_files(|files| files.search(pattern, path))
            }
            Action::Write { path, text } => self.with_files(|files| files.write(path, text)),
            Action::Edit { path, old, new } => self.with_files(|files| files.edit(path, old, new)),
            Action::Delete { path, only_if_new } => {
                self.with_files(|files| files.delete(path, *only_if_new))
            }
            Action::Run(command) => self.run(command, call, caller, attachment),
            Action::ReadProcess(process) => self.read_process(*process),
            Action::StopProcess(process) => self.stop_process(*process),
            Action::Fetch { url, host } => {
                match pinion_net::fetch(&self.route, url, host, &self.gate().plan().limits) {
                    Ok(page) => Ok(Answer {
                        truncated: Some(page.truncated),
                        ..Answer::text(self.masker().mask_str(&page.text))
                    }),
                    Err(error) => Err(error.refusal().map_or_else(
                        || Problem::Failed("fetch", error.to_string()),
                        Problem::Refused,
                    )),
                }
            }
        }
    }

    pub(crate) fn with_files<T>(
        &self,
        tool: impl FnOnce(&Files<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let _turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let work = self.work()?;
        work.catch_up()?;
        self.files(&work, tool)
    }

    pub(super) fn files<T>(
        &self,
        work: &Work,
        tool: impl FnOnce(&Files<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let top = work.cell.tree(&self.record.site().root).map_err(Error::from)?;
        tool(&Files { top, gate: &self.gate(), workspace: &work.workspace, masker: &self.masker() })
    }
}
