//! The parts that panes are drawn from. None of them knows a job.

pub mod diff;
pub mod page;
pub mod split;
pub mod style;
pub mod text;
