//! The back end that carries calls out on this machine: cells, file tools, streams and limits.
//!
//! Internal to Pinion: the interface may change in any release.

mod backend;
mod bundle;
pub mod cells;
mod cgroup;
mod command;
pub mod doctor;
mod git_cell;
pub mod limits;
mod revise;
mod revise_remote;
mod session;
mod supervisor;
mod tools;
pub mod verify;

pub use backend::{LocalBackend, RUNNER_ENTRANCE, Work, log_connections};
pub use bundle::{bundle, bundled_refs};
pub use command::{Finished, Input, capture, capture_with};
pub use git_cell::start_git;
pub use revise::{fork, revise, settle};
pub use session::{Session, open_or_create};
pub use supervisor::become_supervisor_if_asked;
pub use verify::{CellVerifiers, verify_start};
