//! The `pinion` binary: arguments, printing and wiring.

mod agent;
mod changes;
mod command_line;
mod commands;
mod exit;
mod interrupt;
mod jobs;
mod lines;
mod log_page;
mod log_text;
mod notices;
mod passthrough;
mod plan_report;
mod print;
mod project;
mod secret_files;
mod summary;

use std::process::ExitCode;

fn main() -> ExitCode {
    pinion_sandbox::become_init_if_asked();
    pinion_local::become_supervisor_if_asked();
    if let Some(code) = commands::hook::shortcut() {
        return ExitCode::from(code);
    }
    let command = commands::Command::from_arguments();
    let failure_code = command.failure_code();
    let code = command.run().unwrap_or_else(|error| {
        print::error(error);
        failure_code
    });
    if let Some(error) = print::lost_output() {
        print::error(format!("could not write to standard output: {error}"));
        return ExitCode::from(failure_code);
    }
    passthrough::pass_on_interrupt(code);
    ExitCode::from(code)
}
