//! The list of commands in `pinion --help`, which clap cannot divide by itself.

use crate::print::paint;
use std::fmt::Write;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Everyday work", &["init", "wrap", "try", "ui", "diff", "apply", "undo", "demo"]),
    ("Jobs", &["jobs", "log", "approve", "rewind", "fork", "sync", "kill", "discard"]),
    ("The plan", &["pin", "check", "canary", "schema"]),
    ("Other ways to run calls", &["run", "calls", "mcp", "hook", "agent", "runner"]),
    ("Checking code", &["review", "probe", "packet"]),
    ("This machine", &["doctor", "completions"]),
];

pub fn with_grouped_help(cli: clap::Command) -> clap::Command {
    let (heading, literal) = (*cli.get_styles().get_header(), *cli.get_styles().get_literal());
    let width = cli.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);
    let mut list = paint(heading, "Commands:");
    for (index, (title, names)) in GROUPS.iter().enumerate() {
        // Scripts read the first column as commands, up to an empty line.
        let gap = if index == 0 { "" } else { "\n " };
        let _ =
            write!(list, "{gap}\n  {:width$}  {}", "", paint(heading, format_args!("{title}:")));
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let name = paint(literal, format_args!("{:width$}", command.get_name()));
            let _ = write!(list, "\n  {name}  {}", command.get_about().unwrap_or_default());
        }
    }
    let options = paint(heading, "Options:");
    cli.help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{list}\n\n{options}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let cli = super::super::Cli::command();
        let mut all: Vec<_> = cli.get_subcommands().map(clap::Command::get_name).collect();
        let mut grouped = GROUPS.map(|(_, names)| names).concat();
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, all);
    }
}
