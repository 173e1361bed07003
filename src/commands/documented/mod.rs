//! Tests that what the help and the docs show is what the program takes.
//!
//! They are unit tests because an example must reach the argument parser without being run.

mod pages;
mod shell_text;

use super::Cli;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

/// Every command that a user is shown, each with its full name.
fn commands() -> Vec<(Vec<String>, clap::Command)> {
    let (mut all, mut waiting) = (Vec::new(), vec![(vec!["pinion".to_owned()], Cli::command())]);
    while let Some((name, command)) = waiting.pop() {
        for below in command.get_subcommands().filter(|below| !below.is_hide_set()) {
            waiting.push(([&name[..], &[below.get_name().into()]].concat(), below.clone()));
        }
        all.push((name, command));
    }
    all
}

/// Why the parser refuses these words, if it does.
fn refusal(words: &[String]) -> Option<String> {
    let error = Cli::try_parse_from(words).err()?;
    let asked = matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
    (!asked).then(|| format!("`{}`: {error}", words.join(" ")))
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn the_command_tree_is_consistent() {
    Cli::command().debug_assert();
    assert!(refusal(&["pinion", "diff", "--no-such-flag"].map(String::from)).is_some());
}

#[test]
fn every_help_has_an_example_of_its_own_that_parses() {
    let mut faults = Vec::new();
    for (name, mut command) in commands() {
        let help = command.render_long_help().to_string();
        let examples = help.split_once("\nExample").map_or("", |(_, rest)| rest);
        let indented: Vec<_> = examples.lines().filter(|line| line.starts_with("  ")).collect();
        let uses = shell_text::uses_of_pinion(&indented.join("\n"));
        if !uses.iter().any(|words| words.starts_with(&name)) {
            faults.push(format!("`{} --help` has no example", name.join(" ")));
        }
        faults.extend(uses.iter().filter_map(|words| refusal(words)));
    }
    assert_none(&faults);
}

#[test]
fn every_argument_is_explained() {
    let mut faults = Vec::new();
    for (name, command) in commands() {
        let bare = command.get_arguments().filter(|a| !a.is_hide_set() && a.get_help().is_none());
        faults.extend(bare.map(|arg| format!("{}: {} has no help", name.join(" "), arg.get_id())));
    }
    assert_none(&faults);
}
