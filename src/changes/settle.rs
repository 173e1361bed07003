//! The person's answers about held changes: from flags, or at a prompt.

use super::progress::Meter;
use super::show::{self, LISTED};
use crate::print;
use crate::project::Project;
use pinion_changes::{Change, Changes, Class, Mergeable, Progress, Selection};
use pinion_error::Error;
use pinion_gate::text::{escape_bytes, plural};
use pinion_gate::{ProjectPath, shell};
use pinion_job::apply::Person;
use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct SettleArgs {
    /// Go ahead with this path, or all below this folder, although it is held (repeatable)
    #[arg(long, value_name = "PATH")]
    pub accept: Vec<PathBuf>,
    /// Leave this path, or all below this folder, as it is in the project (repeatable)
    #[arg(long, value_name = "PATH")]
    pub skip: Vec<PathBuf>,
}

impl SettleArgs {
    fn selection(&self, project: &Project, changes: &[&Change]) -> Result<Selection, Error> {
        let find = |paths: &[PathBuf]| -> Result<Vec<_>, Error> {
            paths.iter().map(|path| named(project, changes, path)).collect()
        };
        let (accepted, skipped) = (find(&self.accept)?, find(&self.skip)?);
        if let Some(both) = accepted.iter().find(|path| skipped.contains(path)) {
            return Err(Error::new(format!("{both} is both accepted and skipped"))
                .with_help("give only one of the two"));
        }
        let mut selection = Selection::default();
        accepted.into_iter().for_each(|path| selection.accept(path));
        skipped.into_iter().for_each(|path| selection.skip(path));
        Ok(selection)
    }
}

/// Reads a path from where the person stands, or else as `diff` prints it. One that names no
/// change is refused: a mistyped `--skip` would let land what it was meant to stop.
pub fn named(project: &Project, changes: &[&Change], given: &Path) -> Result<ProjectPath, Error> {
    let given = given.as_os_str().as_bytes();
    let fits = |path: &ProjectPath| {
        changes.iter().any(|change| {
            change.path.starts_with(path)
                || (change.class == Class::Scratch || change.moved_from.is_some())
                    && path.starts_with(&change.path)
        })
    };
    let printed = || changes.iter().find(|change| change.path.to_string().as_bytes() == given);
    [&project.cwd, &ProjectPath::root()]
        .into_iter()
        .filter_map(|from| from.resolve(&project.root, given))
        // `.` in a subfolder never means the whole project.
        .take(if given.starts_with(b".") && matches!(given.get(1), None | Some(b'/' | b'.')) {
            1
        } else {
            2
        })
        .find(|path| !given.is_empty() && (path.is_root() || fits(path)))
        .or_else(|| printed().map(|change| change.path.clone()))
        .ok_or_else(|| {
            Error::new(format!("no change is at or below \"{}\"", escape_bytes(given)))
                .with_help("write the path as `pinion diff` shows it")
        })
}

/// The person who typed the command.
pub struct AtTerminal<'a> {
    project: &'a Project,
    flags: &'a SettleArgs,
    may_ask: bool,
    /// Started by the first progress, so that the time spent asking does not count.
    meter: Option<Meter>,
}

impl<'a> AtTerminal<'a> {
    pub fn new(project: &'a Project, flags: &'a SettleArgs, may_ask: bool) -> Self {
        Self { project, flags, may_ask, meter: None }
    }
}

impl Person for AtTerminal<'_> {
    fn select(&self, changes: &[&Change]) -> Result<Selection, Error> {
        self.flags.selection(self.project, changes)
    }

    fn can_ask(&self) -> bool {
        self.may_ask && has_terminal()
    }

    fn ask(
        &mut self,
        held: &[Change],
        changes: Option<&Changes>,
        selection: &mut Selection,
    ) -> Result<bool, Error> {
        ask(held, selection, |change| {
            changes.map_or_else(|| Ok(show::line(change)), |all| show::entry(all, change))
        })
    }

    fn watch(&mut self, progress: Progress) {
        self.meter.get_or_insert_with(Meter::start).show(progress);
    }

    fn warn(&mut self, warning: Error) {
        print::warning(warning);
    }
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// What was typed before a question is no answer to it.
pub fn forget_typed() {
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
}

/// Asks until the person types one of `words`, or its first letter. `None` at the end of input.
pub fn choose(question: &str, words: &[&'static str]) -> Option<&'static str> {
    loop {
        let _ = write!(std::io::stderr(), "{question} ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).ok().filter(|&count| count > 0)?;
        let answer = answer.trim().to_lowercase();
        let fits = |word: &&str| *word == answer || answer.len() == 1 && word.starts_with(&answer);
        if let Some(word) = words.iter().copied().find(fits) {
            return Some(word);
        }
    }
}

/// Asks about each of `held`. False if the person gives up.
fn ask(
    held: &[Change],
    selection: &mut Selection,
    describe: impl Fn(&Change) -> Result<String, Error>,
) -> Result<bool, Error> {
    const WORDS: [&str; 5] = ["merge", "accept", "skip", "rest", "quit"];
    forget_typed();
    let mut answer = None;
    for (index, change) in held.iter().enumerate() {
        if answer != Some("rest") {
            print::note(describe(change)?);
            let (offer, words) =
                if change.awaits_merge() { ("[m]erge, ", &WORDS[..]) } else { ("", &WORDS[1..]) };
            let (number, total, path) = (index + 1, held.len(), &change.path);
            let others = "[a]ccept, [s]kip, skip the [r]est, [q]uit?";
            answer = choose(&format!("({number}/{total}) {path}: {offer}{others}"), words);
        }
        match answer {
            None | Some("quit") => return Ok(false),
            Some("merge") => selection.merge(change.path.clone()),
            Some(word) => selection.settle_only(change.path.clone(), word == "accept"),
        }
    }
    Ok(true)
}

/// Says what is held, and how to settle it.
pub fn report(held: &[Change]) {
    report_with(held, "");
}

/// The same for `apply --commits`, where accepting a file does not settle a conflict of commits.
pub fn report_for_commits(held: &[Change], job: &str) {
    if !held.iter().any(|change| change.merge == Some(Mergeable::Overlap)) {
        return report(held);
    }
    let cure = format!(
        "bring the job up to date with `pinion sync --job {job}` and resolve the overlap there, or \
         use `--branch NAME`; otherwise "
    );
    report_with(held, &cure);
}

fn report_with(held: &[Change], first_cure: &str) {
    held.iter().take(LISTED).for_each(|change| print::note(show::line(change)));
    if held.len() > LISTED {
        print::note(format_args!("and {} more", held.len() - LISTED));
    }
    let cause = format!("{} held, so nothing was changed", plural(held.len(), "change"));
    let typed = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let command = shell::join(&typed.collect::<Vec<_>>());
    let help = format!(
        "run `pinion {command}` with `--accept PATH` or `--skip PATH`; a folder stands for all in it"
    );
    let help = match held.iter().filter(|change| change.awaits_merge()).count() {
        0 => help,
        some => format!("`--merge` settles {}; otherwise {help}", plural(some, "conflict")),
    };
    let unmark = match held.iter().any(Change::has_markers) {
        true => {
            "remove the conflict markers in the job, through its agent or with `pinion try --job NAME`; otherwise "
        }
        false => "",
    };
    print::error(Error::refusal(cause).with_help(format!("{unmark}{first_cure}{help}")));
}
