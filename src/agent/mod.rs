//! What `agent` and `canary` print and take.

pub mod attempt;
pub mod debug;
pub mod fleet;
pub mod model;
pub mod progress;
pub mod promote;
pub mod rehearsal;
mod table;
pub mod tasks;
