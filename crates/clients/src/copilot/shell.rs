//! The shell that Copilot CLI is given in its cell: Pinion's own program, under another name.
//!
//! Copilot shows its model a rewritten command as the model's own words. So the hook leaves each
//! command as it is, and this shell redeems the ticket by the command's text.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub const SHELL: &str = "/run/pinion/copilot/bash";
/// Set for hooks that this shell starts. A hook without it must swap the command for a ticket.
const MARK: &str = "PINION_STARTED_THE_HOOK";
/// The version that the tests run, and so show to have one shell for hooks and commands.
const TESTED_VERSION: &str = "1.0.102";

/// The command that `words` ask for. For a hook, this process becomes bash instead.
pub fn command(words: &[OsString]) -> io::Result<String> {
    if is_set("COPILOT_PROJECT_DIR") && !is_set("COPILOT_AGENT_SESSION_ID") {
        return Err(Command::new(pinion_local::cells::shell()).args(words).env(MARK, "1").exec());
    }
    let command = match words {
        [.., flag, command] if flag == "-c" => command.to_str(),
        _ => None,
    };
    command.map(String::from).ok_or_else(|| io::Error::other("this shell takes only `-c COMMAND`"))
}

pub(crate) fn started_this_hook() -> bool {
    is_set(MARK)
}

pub(crate) fn is_tested_version() -> bool {
    std::env::var_os("COPILOT_CLI_BINARY_VERSION").is_some_and(|it| it == TESTED_VERSION)
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}
