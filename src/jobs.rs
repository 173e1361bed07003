//! From `--job`, `--plan` and `--sandbox` to a job.

mod args;
mod find;
mod open;
mod pick;

pub use args::{ExecutorArgs, JobArgs, PickArgs, Sandbox};
pub use find::{all, find_project, mention_left_behind};
pub use open::{OBSERVER, OpenJob};
