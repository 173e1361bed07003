//! The one way of every call, from any entrance to any back end.

mod activity;
mod judge;

use crate::attachment::{Attachment, Event as Heard};
use crate::backend::{Backend, Order, Problem};
use crate::caller::Caller;
use crate::declined::Asked;
use crate::proposal::Proposal;
use crate::revision::{Revised, Revision, log_revision};
use crate::state::JobState;
use activity::Activity;
use judge::Judgement;
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::{Decision, Permit, Reason, Refusal};
use pinion_store::log::{Event, PermitEvent, PersonsStep, StopReason};
use pinion_store::{Answer, ReasonCode, Status};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How often a waiting call looks for an approval.
const APPROVAL_POLL: Duration = Duration::from_millis(25);

pub struct Pipeline<B> {
    state: Arc<JobState>,
    backend: B,
    activity: Activity,
    /// Held by the thread that ends the job, until that is done.
    ending: Mutex<()>,
}

impl<B: Backend> Pipeline<B> {
    pub fn new(state: Arc<JobState>, backend: B) -> Self {
        Self { state, backend, activity: Activity::default(), ending: Mutex::default() }
    }

    pub fn state(&self) -> &Arc<JobState> {
        &self.state
    }

    pub fn backend(&self) -> &B {
        &self.backend
    }

    /// Decides, logs, waits for a person, carries out, masks and logs.
    pub fn submit(
        &self,
        caller: &Caller,
        proposal: &Proposal,
        attachment: Attachment<'_>,
    ) -> Answer {
        let _under_way = self.activity.begin();
        let log = self.state.log();

        let Judgement { decision, events } =
            match judge::judge(&self.state, &self.backend, proposal) {
                Ok(judgement) => judgement,
                Err(problem) => return self.mask(Answer::from(&problem)),
            };

        // What cannot be logged does not happen.
        let call = match events.into_iter().try_fold(0, |_, event| log.append_call(event)) {
            Ok(call) => call,
            Err(error) => {
                return Answer::error(ReasonCode::Log, format!("The call did not run: {error}"));
            }
        };

        let started = Instant::now();
        let permit = match decision {
            Decision::Refuse(refusal) => {
                return Answer { call, ..Answer::blocked(refusal.reason()) };
            }
            Decision::Permit(permit) if matches!(proposal, Proposal::Client(_)) => {
                if call > 0 && may_change(&permit) {
                    self.backend.before_change(call);
                }
                return Answer { call, ..Answer::ok() };
            }
            Decision::Permit(permit) => Ok(permit),
            _ => self.wait_for_a_person(call, proposal, attachment),
        };

        self.stop_if_out_of_time();
        let order = Order { call, proposal, caller, attachment, masker: &self.state.masker() };
        let outcome = match permit {
            _ if self.state.is_stopped() => Ok(Answer::default()),
            Ok(permit) if may_change(&permit) => {
                self.backend.before_change(call);
                let outcome = self.backend.carry_out(permit, &order);
                // What changed before a server ended belongs to the calls made since it began.
                if !matches!(proposal, Proposal::Repository { is_server: true, .. }) {
                    self.backend.after_change(call);
                }
                outcome
            }
            Ok(permit) => self.backend.carry_out(permit, &order),
            Err(refusal) => Err(refusal.into()),
        };
        let (answer, refusal) = match outcome {
            Ok(answer) => (answer, None),
            Err(Problem::Refused(refusal)) => (Answer::blocked(refusal.reason()), Some(refusal)),
            Err(Problem::Failed(reason, message)) => (Answer::error(reason, message), None),
        };

        let answer = self.mask(Answer { call, ..self.unless_stopped(answer) });

        let (rule, ms) =
            (refusal.as_ref().map(Refusal::rule), started.elapsed().as_millis() as u64);
        match log.append(&Event::Result { answer: &answer, rule, ms }) {
            Ok(()) => answer,
            Err(error) => {
                answer.failed(Status::Error, ReasonCode::Log, format!("The call ran, but {error}"))
            }
        }
    }

    /// Carries out a person's rewind, sync or fork. Only the control socket leads here.
    pub(crate) fn revise(&self, revision: &Revision) -> Result<Revised, Error> {
        let step = match *revision {
            Revision::Rewind(call) => PersonsStep::Rewind { call },
            Revision::Sync => PersonsStep::Sync {},
            Revision::Checkpoint | Revision::Fork { .. } => {
                return self.backend.revise(revision, 0);
            }
        };
        self.backend.check_revision(revision)?;
        let carry_out = |call| self.backend.revise(revision, call);
        log_revision(self.state.log(), step, self.backend.host(), carry_out)
    }

    /// Waits until a person has added the command to the plan, and logs the rule that lets it run.
    fn wait_for_a_person(
        &self,
        call: u64,
        proposal: &Proposal,
        attachment: Attachment<'_>,
    ) -> Result<Permit, Refusal> {
        let refusal = |rule: &str| Refusal::new(Reason::NotInPlan, rule);
        let patience = Duration::from_secs(self.state.gate().plan().limits.ask_seconds.get());
        let (started, mut asked) = (Instant::now(), None);
        attachment.emit(Heard::Waiting { call });
        while started.elapsed() < patience && !self.state.is_stopped() {
            if self.state.declined().has(&Asked::Call(call)) {
                return Err(refusal("refused by a person"));
            }
            let gate = self.state.gate();
            if asked.replace(Arc::clone(&gate)).is_none_or(|asked| !Arc::ptr_eq(&asked, &gate))
                && let Decision::Permit(permit) = judge::decide(&gate, proposal)
            {
                let logged =
                    self.state.log().append(&Event::Permit(PermitEvent::new(call, &permit)));
                return logged
                    .map(|()| permit)
                    .map_err(|it| refusal(&format!("approved, but {it}")));
            }
            if attachment.gives_up_within(APPROVAL_POLL) {
                return Err(refusal("the caller stopped waiting for approval"));
            }
        }
        Err(refusal("not approved within limits.ask_seconds"))
    }

    /// A command that the job's end cut short has no exit code of its own.
    fn unless_stopped(&self, answer: Answer) -> Answer {
        let Some((reason, why)) = self.state.why_stopped() else { return answer };
        let (status, reason) = match reason {
            StopReason::Limit => (Status::Timeout, ReasonCode::Limit),
            StopReason::Finished | StopReason::Killed => (Status::Error, ReasonCode::Killed),
        };
        let message = format!("The job was stopped: {why}.");
        Answer { exit_code: None, ..answer }.failed(status, reason, message)
    }

    fn mask(&self, mut answer: Answer) -> Answer {
        let masker = self.state.masker();
        answer.for_each_text(|text| {
            if let std::borrow::Cow::Owned(masked) = masker.mask_str(text) {
                *text = masked;
            }
        });
        answer
    }

    /// If this is false, the next call unparks this thread.
    pub(crate) fn needs_ticks(&self) -> bool {
        self.backend.needs_ticks(self.activity.watch())
    }

    pub(crate) fn stop_if_out_of_time(&self) {
        if self.state.time_left().is_zero() {
            let seconds = self.state.gate().plan().limits.job_seconds.get();
            self.stop(
                StopReason::Limit,
                &format!("it ran for {seconds} seconds (limits.job_seconds)"),
            );
        }
    }

    /// Ends every process, and refuses later calls with `message`. The changes stay.
    pub(crate) fn stop(&self, reason: StopReason, message: &str) {
        let _ending = locked(&self.ending);
        if self.state.mark_stopped(reason, message) {
            self.backend.stop(reason);
            crate::control::close(self.state.record().dir());
            self.state.log_stop(reason, message);
            self.backend.release(reason);
        }
    }
}

fn may_change(permit: &Permit) -> bool {
    use pinion_gate::Action::{Fetch, List, Read, ReadProcess, Search};
    !matches!(
        permit.action(),
        Read { .. } | List { .. } | Search { .. } | ReadProcess(_) | Fetch { .. }
    )
}

#[cfg(test)]
mod tests;
