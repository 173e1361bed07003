//! `pinion ui`, and the review of `pinion apply -i`

use crate::exit::{NO, Outcome, YES};
use crate::{print, project};
use pinion_error::Error;
use pinion_gate::text::escape_line;
use pinion_ui::Start;
use std::io::{IsTerminal, stdin, stdout};

#[derive(clap::Args)]
#[command(after_help = "On the screen, `?` lists the keys.\n\nExample:\n  pinion ui")]
pub struct Args {}

pub fn run(_: Args) -> Outcome {
    require_terminal(
        "`pinion jobs --all`, `pinion log --follow`, `pinion approve`, `pinion diff` and `pinion apply`",
    )?;
    project::recover_if_in_a_project();
    show(Start::Jobs).map(|_| YES)
}

/// It is a no if the person leaves without applying.
pub fn review(start: Start) -> Outcome {
    require_terminal("`pinion diff`, and `pinion apply` with `--accept PATH` or `--skip PATH`")?;
    let conclusion = show(start)?;
    print::out(escape_line(conclusion.as_deref().unwrap_or("Nothing was applied.")));
    Ok(if conclusion.is_some() { YES } else { NO })
}

fn show(start: Start) -> Result<Option<String>, Error> {
    pinion_ui::show(project::home()?, project::own_folder(None)?, start)
}

fn require_terminal(plain_commands: &str) -> Result<(), Error> {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    if stdin().is_terminal() && stdout().is_terminal() && !is_dumb {
        return Ok(());
    }
    Err(Error::new("the screen needs a terminal that can move its cursor")
        .with_help(format!("without one, use {plain_commands}")))
}
