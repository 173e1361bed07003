//! The `pinion` binary: arguments, printing and wiring.

mod agent;
mod approvals;
mod changes;
mod command_line;
mod commands;
mod detect;
mod failure;
mod history;
#[allow(dead_code, reason = "shared by commands that are being added")]
mod jobs;
mod lines;
mod log_page;
mod log_text;
mod passthrough;
mod plan_report;
mod print;
#[allow(dead_code, reason = "shared by commands that are being added")]
mod project;
mod summary;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    pinion_sandbox::become_init_if_asked();
    pinion_job::become_supervisor_if_asked();
    if let Some(code) = commands::hook::shortcut() {
        return ExitCode::from(code);
    }
    let cli = commands::Cli::parse();
    let failure_code = cli.command.failure_code();
    ExitCode::from(cli.command.run().unwrap_or_else(|failure| {
        failure.report();
        failure_code
    }))
}
