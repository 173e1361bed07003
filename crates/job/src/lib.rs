//! The pipeline that every call takes, and what a person does to a job: approving and applying.
//!
//! ```text
//! entrance ──Proposal──> Pipeline: decide, log, wait for a person, mask, log ──Permit──> Backend
//!          <──────────── Event: waiting, output; then the Answer <───────────────────────┘
//! ```
//!
//! `docs/architecture.md` gives the order in which locks are taken.
//!
//! Internal to Pinion: the interface may change in any release.

pub mod apply;
pub mod approvals;
mod attachment;
mod backend;
mod caller;
pub mod comparison;
pub mod control;
mod declined;
mod deferred_threads;
mod executor;
mod greeting;
mod guest;
pub mod history;
mod host;
pub mod overview;
mod pipeline;
mod proposal;
mod revision;
mod secrets;
mod state;
mod stored;
pub mod toolbox;

pub use attachment::{Attachment, CallerEvent, Event, Stream, descriptors};
pub use backend::{Backend, Calls, Order, Problem};
pub use caller::Caller;
pub use declined::Asked;
pub use deferred_threads::{defer_threads, spawn_soon};
pub use executor::Executor;
pub use guest::Guest;
pub use host::{Host, Lifetime, serve_detached};
pub use pipeline::Pipeline;
pub use proposal::{ClientUse, Effect, Proposal};
pub use revision::{Revised, Revision, check_call, log_revision};
pub use state::JobState;
pub use stored::StoredJob;
