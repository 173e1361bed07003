//! The commands, one file each.

mod check;
mod init;
mod pin;
mod schema;

use crate::failure::{COULD_NOT_TELL, Outcome};
use clap::{Parser, Subcommand};

/// Stands between a coding agent and a Linux machine.
///
/// You freeze a plan. Every call crosses one gate, the kernel confines it to a copy-on-write view
/// of the project, and nothing lands until you apply the diff.
#[derive(Parser)]
#[command(name = "pinion", version, after_help = "Example:\n  pinion demo")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the plan and approve it for new jobs
    Pin(pin::Args),
    /// Give the verdict on a command or on calls, or lint the plan; nothing runs
    Check(check::Args),
    /// Write and pin a plan from what the project and PATH have
    Init(init::Args),
    /// Print the plan's JSON Schema
    Schema(schema::Args),
}

impl Command {
    pub fn run(self) -> Outcome {
        match self {
            Self::Pin(args) => pin::run(args),
            Self::Check(args) => check::run(args),
            Self::Init(args) => init::run(args),
            Self::Schema(args) => schema::run(args),
        }
    }

    /// The exit code when Pinion itself fails.
    pub fn failure_code(&self) -> u8 {
        COULD_NOT_TELL
    }
}
