//! The `pinion` binary: arguments, printing and wiring.

#[allow(dead_code, reason = "shared by commands that are being added")]
mod command_line;
mod commands;
#[allow(dead_code, unused_imports, reason = "`hint` serves commands that are being added")]
mod detect;
#[allow(dead_code, reason = "shared by commands that are being added")]
mod failure;
#[allow(dead_code, reason = "shared by commands that are being added")]
mod lines;
mod plan_report;
#[allow(dead_code, reason = "shared by commands that are being added")]
mod print;
#[allow(dead_code, reason = "shared by commands that are being added")]
mod project;

use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    let cli = commands::Cli::parse();
    let failure_code = cli.command.failure_code();
    ExitCode::from(cli.command.run().unwrap_or_else(|failure| {
        failure.report();
        failure_code
    }))
}
