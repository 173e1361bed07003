//! `pinion completions`

use super::Cli;
use crate::exit::{Outcome, YES};
use crate::print;
use clap::CommandFactory;
use clap_complete::{Shell, generate};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use std::io;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    pinion completions bash > ~/.local/share/bash-completion/completions/pinion\n  \
    pinion completions man | man -l -")]
pub struct Args {
    /// The shell, or `man` for the manual page
    shell: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    Bash,
    Zsh,
    Fish,
    Man,
}

pub fn run(args: Args) -> Outcome {
    // The generators panic on a closed pipe, so they write to memory.
    let (mut cli, mut text) = (Cli::command(), Vec::new());
    match args.shell {
        Target::Bash => generate(Shell::Bash, &mut cli, "pinion", &mut text),
        Target::Zsh => generate(Shell::Zsh, &mut cli, "pinion", &mut text),
        Target::Fish => generate(Shell::Fish, &mut cli, "pinion", &mut text),
        Target::Man => manual(cli, &mut text)?,
    }
    print::out(String::from_utf8_lossy(&text).trim_end());
    Ok(YES)
}

/// One page for all commands, so that there is one file to install.
fn manual(cli: clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let man = Man::new(cli.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    examples(&cli, page)?;
    page.extend(b".SH COMMANDS\n");
    commands(&cli, page)
}

fn commands(parent: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let about = command.get_long_about().or(command.get_about());
        let mut heading = Roff::new();
        heading.control("SS", command.get_bin_name());
        heading.text([roman(about.map(ToString::to_string).unwrap_or_default())]);
        heading.to_writer(page)?;

        let (man, mut sections) = (Man::new(command.clone()), Vec::new());
        man.render_synopsis_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        // Here they are paragraphs below the command's heading, not sections of the page.
        for line in sections.split_inclusive(|&byte| byte == b'\n') {
            page.extend(if line.starts_with(b".SH") { b".PP\n" } else { line });
        }
        examples(command, page)?;
        commands(command, page)?;
    }
    Ok(())
}

fn examples(command: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let Some(text) = command.get_after_long_help().or(command.get_after_help()) else {
        return Ok(());
    };
    let mut roff = Roff::new();
    for paragraph in text.to_string().split("\n\n") {
        // Indented lines are commands, which must not be refilled.
        roff.control("PP", []).control(if paragraph.contains("\n  ") { "nf" } else { "fi" }, []);
        for line in paragraph.lines() {
            roff.text([roman(line)]);
        }
    }
    roff.control("fi", []).to_writer(page)
}
