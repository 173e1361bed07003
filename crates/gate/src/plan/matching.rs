//! Finds a proposed line in the plan, and rebuilds it from the plan's own words.

use super::keys::{Shell, ShellCommand};
use crate::ProjectPath;
use crate::shell::{self, Filter, Join, Redirect, Step, parse};
use std::collections::BTreeSet;
use std::path::Path;

/// The plan's lines, each read once.
#[derive(Clone, Debug)]
pub(crate) struct Matcher {
    allowed: Vec<Line>,
    commands: Vec<(Line, ShellCommand)>,
}

#[derive(Clone, Debug)]
struct Line {
    text: String,
    steps: Option<Vec<Step>>,
}

pub(crate) enum Listed<'a> {
    /// A script to run in the root.
    Allowed(String),
    Command(usize, &'a ShellCommand),
}

impl Line {
    fn new(text: &str) -> Self {
        Self { text: text.into(), steps: parse(text) }
    }

    fn same(&self, other: &Self) -> bool {
        self.text == other.text || (self.steps.is_some() && self.steps == other.steps)
    }

    /// The one command of a line that has no more.
    fn single(&self) -> Option<&Step> {
        match self.steps.as_deref()? {
            [step] => Some(step),
            _ => None,
        }
    }
}

impl Matcher {
    pub fn new(shell: &Shell) -> Self {
        Self {
            allowed: shell.allow.iter().map(|line| Line::new(line)).collect(),
            commands: shell
                .command
                .iter()
                .map(|entry| (Line::new(&entry.run), entry.clone()))
                .collect(),
        }
    }

    pub fn find(&self, root: &Path, cwd: &ProjectPath, text: &str) -> Option<Listed<'_>> {
        let line = Line::new(text);
        let entry = |cwd: &ProjectPath, line: &Line| {
            self.whole(cwd, line).or_else(|| self.extended(cwd, line))
        };
        entry(cwd, &line)
            .or_else(|| {
                let (folder, rest) = after_cd(root, cwd, text)?;
                entry(&folder, &Line::new(rest))
            })
            .or_else(|| self.chain(root, cwd, line.steps.as_deref()?).map(Listed::Allowed))
    }

    /// The line as one entry of the plan. A `[[shell.command]]` wins, as it may restrict.
    fn whole(&self, cwd: &ProjectPath, line: &Line) -> Option<Listed<'_>> {
        let mut commands = self.commands.iter().enumerate();
        match commands.find(|(_, (listed, entry))| listed.same(line) && entry.folder() == *cwd) {
            Some((index, (_, entry))) => Some(Listed::Command(index, entry)),
            None if cwd.is_root() => {
                let listed = self.allowed.iter().find(|listed| listed.same(line))?;
                Some(Listed::Allowed(listed.text.clone()))
            }
            None => None,
        }
    }

    /// The line as entries of `shell.allow`, joined by glue.
    fn chain(&self, root: &Path, cwd: &ProjectPath, steps: &[Step]) -> Option<String> {
        // Every (last step succeeded, folder) that the line can be in. `a && cd x; b` has two.
        let mut states = BTreeSet::from([(true, cwd.clone())]);
        let mut script = String::new();
        let mut commands = 0;
        for step in steps {
            let (reached, mut next): (BTreeSet<_>, BTreeSet<_>) =
                states.into_iter().partition(|(ok, _)| match step.join {
                    Join::Then => true,
                    Join::And => *ok,
                    Join::Or => !ok,
                });
            push_join(&mut script, step.join);
            if let Some(target) = step.cd_target() {
                for (_, folder) in reached {
                    next.insert((true, folder.resolve(root, target.as_bytes())?));
                }
                // Listed commands all run in the root, where the script starts.
                script.push(':');
            } else {
                if reached.is_empty() || reached.iter().any(|(_, folder)| !folder.is_root()) {
                    return None;
                }
                next.extend([(true, ProjectPath::root()), (false, ProjectPath::root())]);
                script.push_str(&self.rebuild(step)?);
                commands += 1;
            }
            if next.len() > 16 {
                return None;
            }
            states = next;
        }
        (commands > 0).then_some(script)
    }

    /// The line as one entry of `shell.allow` that has several steps, with glue after the last.
    /// Such an entry is no link of a chain: `x || a && b` would run `b` without `a`.
    fn extended(&self, cwd: &ProjectPath, line: &Line) -> Option<Listed<'_>> {
        let (last, leading) = line.steps.as_deref().filter(|_| cwd.is_root())?.split_last()?;
        let (listed_last, listed_leading) =
            self.allowed.iter().filter_map(|listed| listed.steps.as_deref()?.split_last()).find(
                |(end, start)| *start == leading && end.join == last.join && extends(last, end),
            )?;
        let restricted = |(listed, entry): &(Line, ShellCommand)| {
            let steps = listed.steps.as_deref().and_then(<[Step]>::split_last);
            restricts(entry) && steps == Some((listed_last, listed_leading))
        };
        if leading.is_empty() || self.commands.iter().any(restricted) {
            return None;
        }
        let mut script = String::new();
        for (listed, glued) in listed_leading.iter().zip(leading).chain([(listed_last, last)]) {
            push_join(&mut script, listed.join);
            script.push_str(&spell(listed, glued)?);
        }
        Some(Listed::Allowed(script))
    }

    fn rebuild(&self, step: &Step) -> Option<String> {
        let same = |listed: &&Step| extends(step, listed);
        let restricted = |(line, entry): &(Line, ShellCommand)| {
            restricts(entry) && line.single().as_ref().is_some_and(same)
        };
        // After one of these, the folder of the next command would be unknown.
        let moves = matches!(step.words.get(step.assignments), Some(name) if ["cd", "pushd", "popd"].contains(&name.as_str()));
        if moves || self.commands.iter().any(restricted) {
            return None;
        }
        spell(self.allowed.iter().filter_map(Line::single).find(same)?, step)
    }
}

/// Whether the entry sets terms that its twin in `shell.allow` must not get round.
fn restricts(entry: &ShellCommand) -> bool {
    let guarded = entry.unchanged.as_ref().is_some_and(|paths| !paths.is_empty());
    (entry.dry_run || guarded) && entry.folder().is_root()
}

/// Whether `step` is the listed one, with at most more glue after it.
fn extends(step: &Step, listed: &Step) -> bool {
    step.words == listed.words
        && step.assignments == listed.assignments
        && step.redirects.starts_with(&listed.redirects)
        && listed.filter.is_none()
}

fn push_join(script: &mut String, join: Join) {
    if !script.is_empty() {
        script.push_str(match join {
            Join::Then => "; ",
            Join::And => " && ",
            Join::Or => " || ",
        });
    }
}

/// The words of `listed`, with the redirections and the filter of `glued`.
fn spell(listed: &Step, glued: &Step) -> Option<String> {
    let (assignments, words) = listed.words.split_at_checked(listed.assignments)?;
    let mut parts = Vec::new();
    for assignment in assignments {
        let (name, value) = assignment.split_once('=')?;
        parts.push(format!("{name}={}", shell::quote(value)));
    }
    parts.push(shell::join(words));
    parts.extend(glued.redirects.iter().map(|redirect| match redirect {
        Redirect::ErrorsToOutput => "2>&1".to_owned(),
        Redirect::DropOutput => ">/dev/null".to_owned(),
        Redirect::DropErrors => "2>/dev/null".to_owned(),
    }));
    let command = parts.join(" ");
    // `command -p` keeps the project from shadowing the filter. `cat` drains the pipe, so that
    // `head` does not end the command early.
    let filter = match glued.filter {
        None => return Some(command),
        Some(Filter::Tail(lines)) => format!("command -p tail -n {lines}; command -p cat"),
        Some(Filter::Head(lines)) => format!("command -p head -n {lines}; command -p cat"),
    };
    // The exit code comes round the pipe on descriptor 3, as `sh` has no PIPESTATUS. `&& :` keeps
    // a listed `set -e` from skipping that.
    Some(format!(
        "{{ exit \"$({{ {{ ({command}) 3>&- 4>&- && :; echo $? >&3; }} | {{ {filter} >/dev/null; }} >&4; }} 3>&1)\"; }} 4>&1"
    ))
}

/// Splits off one leading `cd`. The rest may be a line that only matches byte for byte.
fn after_cd<'a>(root: &Path, cwd: &ProjectPath, text: &'a str) -> Option<(ProjectPath, &'a str)> {
    let (head, rest) = text.split_at(text.find(['&', ';', '\n'])?);
    let rest = ["&&", ";", "\n"].iter().find_map(|join| rest.strip_prefix(join))?;
    let [step] = &parse(head)?[..] else { return None };
    let folder = cwd.resolve(root, step.cd_target()?.as_bytes())?;
    Some((folder, rest.trim_start_matches([' ', '\t', '\n'])))
}
