//! The commands, one file each.

mod agent;
mod apply;
mod approve;
mod calls;
mod canary;
mod check;
mod completions;
mod demo;
mod diff;
mod discard;
mod doctor;
#[cfg(test)]
mod documented;
mod fork;
mod groups;
pub mod hook;
mod init;
mod jobs;
mod kill;
mod log;
mod mcp;
mod packet;
mod pin;
mod probe;
mod review;
mod rewind;
mod run;
mod runner;
mod schema;
mod sync;
mod try_command;
mod ui;
mod undo;
mod wrap;

use crate::exit::{BLOCKED, COULD_NOT_RUN, COULD_NOT_TELL, NO, Outcome};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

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
    /// Write and pin a plan from what the project and PATH have
    Init(init::Args),
    /// Run Claude Code, Codex, Gemini CLI, OpenCode, Copilot CLI, pi or any other agent in a job
    Wrap(wrap::Args),
    /// Run your own command in a job; needs no plan
    Try(try_command::Args),
    /// Watch every job, answer what waits, and review by hunk
    Ui(ui::Args),
    /// Show what a job changed, and what is held
    Diff(diff::Args),
    /// Write a job's changes to the project, all or nothing
    Apply(apply::Args),
    /// Reverse an apply
    Undo(undo::Args),
    /// Run a sample project through the real gate and sandbox
    Demo(demo::Args),
    /// List the project's jobs
    Jobs(jobs::Args),
    /// Show or verify a job's log
    Log(log::Args),
    /// Add a call's exact command, or a host, to a job's plan; or list what waits
    Approve(approve::Args),
    /// Put a job's files and git state back to before a call
    Rewind(rewind::Args),
    /// Make a new job with a job's plan, base and changes
    Fork(fork::Args),
    /// Move a job onto the project as it is now, commits included
    Sync(sync::Args),
    /// End a job's processes; its changes stay
    Kill(kill::Args),
    /// Remove a job, with its changes, its undo data and its log
    Discard(discard::Args),
    /// Show the plan and approve it for new jobs
    Pin(pin::Args),
    /// Give the verdict on a command or on calls, or lint the plan; nothing runs
    Check(check::Args),
    /// Try attacks on the plan with fake secrets, and report those that it allows
    Canary(canary::Args),
    /// Print the plan's JSON Schema
    Schema(schema::Args),
    /// Run one command through the gate, in a job
    Run(run::Args),
    /// Serve calls, one JSON object a line
    Calls(calls::Args),
    /// Offer a job's tools to an MCP client, on standard input and output
    Mcp(mcp::Args),
    /// Judge an agent's tool use from its hook, without a sandbox
    Hook(hook::Args),
    /// Run a coding agent in a job, in a loop that always stops
    Agent(agent::Args),
    /// Make a runner's key or image, or serve remote jobs
    Runner(runner::Args),
    /// Review agent code for missing trust boundaries; nothing runs
    Review(review::Args),
    /// Find out whether your own gate script runs code from the tree that it judges
    Probe(probe::Args),
    /// Test a code reviewer on a pull request with known defects
    Packet(packet::Args),
    /// Try each mechanism of the sandbox, and say how to fix what fails
    Doctor(doctor::Args),
    /// Print shell completions, or the manual page
    Completions(completions::Args),
}

/// `NAME= pinion ...` is how people unset a variable for one command.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| {
            if arg.get_env().map(ToOwned::to_owned).is_some_and(is_empty) {
                arg.env(None)
            } else {
                arg
            }
        })
        .mut_subcommands(without_empty_variables)
}

/// Says where a bare word belongs, as in `pinion kill fix` and `pinion run make`.
fn with_tip(mut error: clap::Error, command: &str) -> clap::Error {
    let tip = match command {
        "check" | "run" | "try" => "put `--` before the command",
        "apply" | "discard" | "kill" | "log" | "mcp" | "pin" | "sync" | "undo" => {
            "to name a job, write `--job NAME`"
        }
        _ => return error,
    };
    let word = error.get(ContextKind::InvalidArg).map(ToString::to_string);
    if error.kind() == ErrorKind::UnknownArgument && word.is_some_and(|it| !it.starts_with('-')) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

impl Command {
    /// From this process's arguments. It exits on a usage error, and after `--help`.
    pub fn from_arguments() -> Self {
        if let Some(args) = run::shortcut() {
            return Self::Run(args);
        }
        let cli = groups::with_grouped_help(without_empty_variables(Cli::command()));
        cli.try_get_matches()
            .and_then(|matches| Cli::from_arg_matches(&matches))
            .map(|cli| cli.command)
            .unwrap_or_else(|error| {
                let name = std::env::args_os().nth(1).unwrap_or_default();
                let error = with_tip(error, &name.to_string_lossy());
                // For these commands, 2 would look like the child's own code.
                let passes_on = name == "run" || name == "try" || name == "wrap";
                if passes_on && error.use_stderr() {
                    let _ = error.print();
                    std::process::exit(COULD_NOT_RUN.into());
                }
                error.exit()
            })
    }

    /// A verifier's refusal is a no, where any other failure has [`failure_code`](Self::failure_code).
    pub fn run(self) -> Outcome {
        let no = if self.failure_code() == COULD_NOT_RUN { BLOCKED } else { NO };
        self.dispatch().or_else(|failure| {
            if !failure.is_refusal() {
                return Err(failure);
            }
            crate::print::error(failure);
            Ok(no)
        })
    }

    fn dispatch(self) -> Outcome {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Pin(args) => pin::run(args),
            Self::Check(args) => check::run(args),
            Self::Init(args) => init::run(args),
            Self::Review(args) => review::run(args),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Try(args) => try_command::run(args),
            Self::Run(args) => run::run(args),
            Self::Agent(args) => agent::run(args),
            Self::Canary(args) => canary::run(args),
            Self::Calls(args) => calls::run(args),
            Self::Wrap(args) => wrap::run(args),
            Self::Hook(args) => hook::run(args),
            Self::Mcp(args) => mcp::run(args),
            Self::Jobs(args) => jobs::run(args),
            Self::Ui(args) => ui::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Apply(args) => apply::run(args),
            Self::Undo(args) => undo::run(args),
            Self::Discard(args) => discard::run(args),
            Self::Rewind(args) => rewind::run(args),
            Self::Fork(args) => fork::run(args),
            Self::Sync(args) => sync::run(args),
            Self::Kill(args) => kill::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Log(args) => log::run(args),
            Self::Runner(args) => runner::run(args),
            Self::Probe(args) => probe::run(args),
            Self::Packet(args) => packet::run(args),
            Self::Approve(args) => approve::run(args),
        }
    }

    /// The exit code when Pinion itself fails.
    pub fn failure_code(&self) -> u8 {
        match self {
            Self::Run(_) | Self::Try(_) | Self::Wrap(_) => COULD_NOT_RUN,
            _ => COULD_NOT_TELL,
        }
    }
}
