//! An agent loop that always stops. Internal to Pinion.

mod context;
mod ending;
mod history;
mod job;
mod run;
mod source;
mod stall;
mod watch;

pub use ending::{Ending, Outcome};
pub use job::changes;
pub use run::{Event, Report, Run};
pub use source::{Source, describe};
pub use watch::Interrupted;
