//! The repository's own set-up for a client: what it has, and what of that is safe to pass on.
//!
//! No client reads it by itself, as it can name programs that would run beside the login.

pub mod front_matter;
pub mod hook_output;
mod programs;
mod reader;
pub mod scripts;
pub mod skill_commands;

pub use programs::{Dialect, Kind, Program, Programs, WORD};
pub use reader::{File, Repository};
