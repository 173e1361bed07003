//! What carries a permitted call out: local cells, a runner, or the agent's own client.

use crate::attachment::{Attachment, Event, Stream};
use crate::caller::Caller;
use crate::proposal::Proposal;
use crate::revision::{Revised, Revision};
use pinion_error::Error;
use pinion_gate::secrets::Masker;
use pinion_gate::{Permit, Refusal};
use pinion_store::ReasonCode;
use pinion_store::{Answer, log::StopReason};

/// A back end neither decides nor logs a call. It acts on a permit, and on nothing else.
pub trait Backend: Send + Sync + 'static {
    /// Where calls run, as the log names it.
    fn host(&self) -> &str;

    /// Calls may overlap. The pipeline masks the answer.
    fn carry_out(&self, permit: Permit, order: &Order<'_>) -> Result<Answer, Problem>;

    /// Checks the conditions of a permit that the client will carry out, such as where links lead.
    fn check_for_client(&self, permit: &Permit) -> Result<(), Problem>;

    /// Comes before each call that may change the job's files, whoever carries it out.
    fn before_change(&self, _call: u64) {}

    /// Comes after such a call, unless the client carries it out.
    fn after_change(&self, _call: u64) {}

    /// Refuses a revision before it gets a call number.
    fn check_revision(&self, _revision: &Revision) -> Result<(), Error> {
        Ok(())
    }

    /// `call` is 0 for a revision that has no number.
    fn revise(&self, _revision: &Revision, _call: u64) -> Result<Revised, Error> {
        Err(Error::new("the job has no checkpoints"))
    }

    /// The end of what a running command has printed, masked. It may hold escape sequences.
    fn recent_output(&self, _call: u64) -> Option<Vec<u8>> {
        None
    }

    /// Called every 50 ms while the job runs.
    fn tick(&self) {}

    /// If not, ticks come only once a second, until the next call begins.
    fn needs_ticks(&self, _calls: Calls) -> bool {
        true
    }

    /// Ends all that runs. The log's `stop` event comes after it.
    fn stop(&self, _reason: StopReason) {}

    /// Tidies up after [`stop`](Self::stop), and lets go of the job's lock.
    fn release(&self, _reason: StopReason) {}
}

/// Whether the job has a call under way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    UnderWay,
    AllAnswered,
}

/// What comes with a permit.
pub struct Order<'a> {
    /// The call's number in the log.
    pub call: u64,
    pub proposal: &'a Proposal,
    pub caller: &'a Caller,
    pub attachment: Attachment<'a>,
    pub(crate) masker: &'a Masker,
}

impl Order<'_> {
    /// Passes output on to the caller, masked. A back end that emits it in pieces sends them
    /// through a [`Masker::stream`] first, since a secret can span two.
    pub fn emit(&self, stream: Stream, bytes: &[u8]) {
        self.attachment.emit(Event::Output(stream, &self.masker.mask(bytes)));
    }

    /// Tells the caller of input that the command did not get.
    pub fn withheld(&self, typed: &[u8]) {
        self.attachment.emit(Event::Withheld(typed));
    }

    pub fn ended_in(&self, folder: &std::path::Path) {
        self.attachment.emit(Event::EndedIn(folder));
    }
}

/// Why a call that the gate permitted was not carried out.
#[derive(Debug)]
pub enum Problem {
    /// A condition of the permit does not hold.
    Refused(Refusal),
    /// With a message for the agent.
    Failed(ReasonCode, String),
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Failed(ReasonCode::Sandbox, error.to_string())
    }
}

impl From<pinion_changes::Error> for Problem {
    fn from(error: pinion_changes::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<&Problem> for Answer {
    fn from(problem: &Problem) -> Self {
        match problem {
            Problem::Refused(refusal) => Self::blocked(refusal.reason()),
            Problem::Failed(reason, message) => Self::error(reason.clone(), message),
        }
    }
}
