//! Call in, answer out: what every entrance talks to.

use crate::attachment::Attachment;
use crate::proposal::Proposal;
use pinion_gate::{Call, Gate};
use pinion_store::Answer;
use std::sync::Arc;

/// The way to a job's pipeline, in this process or in another.
pub trait Executor: Send + Sync {
    /// The job's name.
    fn job(&self) -> &str;

    /// The frozen plan, for describing it. The verdict that counts is given in [`submit`](Self::submit).
    fn gate(&self) -> Arc<Gate>;

    /// Any failure is an answer with the status `error`. Calls may overlap.
    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer;

    /// Whether the job runs, as far as this process knows without asking another.
    fn is_known_to_run(&self) -> bool {
        false
    }

    fn call(&self, call: Call) -> Answer {
        self.submit(Proposal::Call(call), Attachment::default())
    }
}
