//! What a command's answer says of the things that the job lacks.
//!
//! The agent reads these notes, and the job chose the output. So the output only picks among what
//! was found without it, and no path in it is ever looked up on the host.

use crate::files::name;
use crate::lacks::{self, Lack};
use crate::needs::{NeedSource, Needs};
use crate::policy::{is_always_shown, is_shown, looks_private, spell};
use crate::search::Search;
use crate::tools::among;
use crate::{Pointers, Project, Variables, prefix};
use pinion_gate::Plan;
use pinion_gate::plan::quoted;
use pinion_gate::text::escape_line;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAX_NOTES: usize = 4;
const TAIL_LINES: usize = 60;
/// How long what was found is believed. Failing tests are common, and each would search again.
const FRESH: Duration = Duration::from_secs(10);
/// How tools say that something is not there.
const MISSING: [&str; 14] = [
    "no such file",
    "not found",
    "not find",
    "n't find",
    "not exist",
    "n't exist",
    "no module named",
    "not installed",
    "cannot open",
    "can't open",
    "cannot load",
    "not resolve",
    "offline",
    "enoent",
];
/// How tools fail to fill a cache that starts empty.
const UNFILLED: [&str; 16] = [
    "download",
    "enotcached",
    "eai_again",
    "enotfound",
    "econnrefused",
    "connection refused",
    "failed to connect",
    "dial tcp",
    "unreachable",
    "name resolution",
    "dns error",
    "unknownhost",
    "lookup disabled",
    "read-only",
    "permission denied",
    "eacces",
];
/// How a note starts that rests on the spelling of a path alone.
const GUESS: &str = "the job sees nothing at ";

/// How every note's cure starts.
const PERSON: &str = "a person can";

/// Whether a note of an answer is about something that the job lacks.
pub fn is_advice(note: &str) -> bool {
    note.contains(PERSON)
}

/// A command that has exited.
pub struct Outcome<'a> {
    pub line: &'a str,
    pub output: &'a str,
    pub failed: bool,
}

/// A program that a job would find elsewhere, or without its settings.
struct OtherVersion {
    program: String,
    lacks: Vec<Lack>,
    /// Settings that no plan can show.
    left_out: Option<String>,
}

/// Remembers what it found, and what it has warned of, for one job.
pub struct Adviser {
    project: Project,
    found: Option<(Instant, Needs)>,
    programs_checked: HashSet<String>,
}

/// Whether a note is one that [`hint`](crate::hint) can give a person for certain.
pub fn is_guess(note: &str) -> bool {
    note.starts_with(GUESS)
}

impl Adviser {
    pub fn new(project: Project) -> Self {
        Self { project, found: None, programs_checked: HashSet::new() }
    }

    /// Each note is safe to print. `variables` is called only if there is something to look for.
    pub fn notes(
        &mut self,
        plan: &Plan,
        job: &str,
        path: &std::ffi::OsStr,
        variables: impl Fn() -> Variables,
        outcome: &Outcome<'_>,
    ) -> Vec<String> {
        let then = format!("then run `pinion pin --job {job}`");
        let mut notes = Vec::new();
        let mut told: Vec<Lack> = Vec::new();
        for OtherVersion { program, lacks, left_out } in
            self.other_versions(plan, path, &variables, outcome.line)
        {
            let cures: Vec<_> = lacks.iter().map(Lack::cure).collect();
            let cure = match left_out {
                Some(file) => format!("take the credential out of {file}, which is hidden for it"),
                None => format!("{}, {then}", cures.join(", ")),
            };
            notes.push(escape_line(&format!(
                "`{program}` in the job may not be the one that runs outside it; {PERSON} {cure}"
            )));
            told.extend(lacks);
        }
        if !outcome.failed || outcome.output.trim().is_empty() {
            return notes;
        }
        let mut tail: Vec<_> = outcome.output.lines().rev().take(TAIL_LINES).collect();
        tail.reverse();
        let lacks = self.lacks(plan, &variables);
        let likely = likely(&lacks, outcome.line, &tail.join("\n"));
        let guess = guess(&self.project, plan, &tail).filter(|(path, _)| {
            !lacks.iter().flat_map(|lack| &lack.path).any(|lacking| path.starts_with(lacking))
        });
        notes.extend(guess.map(|(path, folder)| {
            let (path, folder) = (path.display(), quoted(&folder));
            escape_line(&format!(
                "{GUESS}{path}; if the machine has it, {PERSON} add {folder} to files.outside, {then}"
            ))
        }));
        for lack in likely.into_iter().filter(|lack| !told.iter().any(|it| it.value == lack.value))
        {
            let (value, why, cure) = (escape_line(&lack.value), lack.why(), lack.cure());
            notes.push(format!("the job lacks {value} ({why}); {PERSON} {cure}, {then}"));
        }
        notes.truncate(MAX_NOTES);
        notes
    }

    fn lacks(&mut self, plan: &Plan, variables: impl Fn() -> Variables) -> Vec<Lack> {
        self.found.take_if(|(when, _)| when.elapsed() > FRESH);
        let (_, needs) = self.found.get_or_insert_with(|| {
            let needs = crate::find(&self.project, &variables(), Pointers::Followed, crate::GLANCE);
            (Instant::now(), needs)
        });
        lacks::among_needs(&self.project, plan, needs)
    }

    /// Each of the line's programs is checked once.
    fn other_versions(
        &mut self,
        plan: &Plan,
        path: &std::ffi::OsStr,
        variables: impl Fn() -> Variables,
        line: &str,
    ) -> Vec<OtherVersion> {
        let project = &self.project;
        let folders: Vec<_> = std::env::split_paths(path).filter(|it| it.is_absolute()).collect();
        let is_own = |folder: &Path| !is_always_shown(folder) && !folder.starts_with(&project.root);
        if !folders.iter().any(|folder| is_own(folder)) {
            return Vec::new();
        }
        let steps = line.split(['&', '|', ';', '\n', '(', '`']).take(64);
        let programs =
            steps.filter_map(|step| step.split_whitespace().find(|it| !it.contains('=')));
        let mut found = Vec::new();
        for program in programs.filter(|program| !program.contains('/')) {
            if self.programs_checked.len() > 1000 || !self.programs_checked.insert(program.into()) {
                continue;
            }
            let mut files = folders.iter().map(|it| it.join(program)).filter(|it| it.is_file());
            let Some(file) = files.next().filter(|file| is_own(file)) else { continue };
            let is_seen = |file: &PathBuf| {
                let real = file.canonicalize().unwrap_or_default();
                is_shown(project, plan, file) && is_shown(project, plan, &real)
            };
            // A shim falls back to the system's program when it misses its settings. A program
            // that has no stand-in fails, which is heard.
            let is_shim = file.parent().is_some_and(|folder| folder.ends_with("shims"));
            if if is_seen(&file) { !is_shim } else { !files.any(|it| is_seen(&it)) } {
                continue;
            }
            let variables = variables();
            let mut search = Search::new(project, &variables);
            let why = NeedSource::Program(program.into());
            search.add_program_in_folder(&file, &why);
            search.needs.settle(project);
            let mut lacks = lacks::among_needs(project, plan, &search.needs);
            // What a shim has only cached does not change its choice.
            lacks.retain(|lack| !is_seen(&file) || lack.key != "files.cache");
            let left_out = search.needs.left_out.keys().find_map(|file| spell(project, file));
            let left_out = left_out.filter(|_| lacks.is_empty());
            if !lacks.is_empty() || left_out.is_some() {
                found.push(OtherVersion { program: program.into(), lacks, left_out });
            }
        }
        found
    }
}

/// The lacks that the output or the command points to, or else any, if something was missing.
fn likely<'a>(lacks: &'a [Lack], line: &str, output: &str) -> Vec<&'a Lack> {
    let is_part = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let words: HashSet<_> =
        [line, output].iter().flat_map(|it| it.split(|c| !is_part(c))).collect();
    let lower = output.to_lowercase();
    let wants_cache =
        output.lines().any(says_missing) || UNFILLED.iter().any(|sign| lower.contains(sign));
    let rank = |lack: &Lack| {
        // A tool names itself, and the log in its cache, whatever went wrong.
        if lack.key == "files.cache" && matches!(lack.why, NeedSource::Tool(_)) && !wants_cache {
            return None;
        }
        let Some(path) = &lack.path else { return words.contains(&*lack.value).then_some(0) };
        let (NeedSource::Program(user) | NeedSource::Variable(user) | NeedSource::Named(user)) =
            &lack.why
        else {
            let is_named = matches!(lack.why, NeedSource::Tool(tool) if words.contains(tool));
            return if output.contains(&*path.to_string_lossy()) {
                Some(0)
            } else {
                is_named.then_some(2)
            };
        };
        let has_program = |word: &&str| {
            !word.is_empty()
                && [path.clone(), path.join("bin")].iter().any(|it| it.join(word).is_file())
        };
        let is_named = words.contains(&**user)
            || words.contains(name(path))
            || line.split(|c| !is_part(c)).take(32).any(|word| has_program(&word));
        if output.contains(&*path.to_string_lossy()) { Some(0) } else { is_named.then_some(1) }
    };
    let mut ranked: Vec<_> = lacks.iter().filter_map(|lack| Some((rank(lack)?, lack))).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let mut likely: Vec<_> = ranked.into_iter().map(|(_, lack)| lack).collect();
    if likely.is_empty() && output.lines().any(|it| says_missing(it) && !misses_argument(line, it))
    {
        likely.extend(lacks.iter().filter(|lack| lack.path.is_some()).take(2));
    }
    // A folder is of no use without the variable that leads to it.
    let leads_there = |variable: &&Lack| {
        let named = NeedSource::Variable(variable.value.clone());
        let is_for = |lack: &&Lack| lack.why == named || lack.why == variable.why;
        variable.path.is_none() && !likely.contains(variable) && likely.iter().any(is_for)
    };
    let variables: Vec<_> = lacks.iter().filter(leads_there).collect();
    [likely, variables].concat()
}

fn says_missing(text: &str) -> bool {
    let text = text.to_lowercase();
    // What a server lacks, no folder gives.
    !text.contains("404 not found") && MISSING.iter().any(|sign| text.contains(sign))
}

/// Whether `complaint` is only about a file of the project that the command line itself names.
fn misses_argument(line: &str, complaint: &str) -> bool {
    let is_named = |word: &str| !word.starts_with(['-', '/', '~']) && complaint.contains(word);
    complaint.contains("No such file or directory") && line.split_whitespace().skip(1).any(is_named)
}

/// A path outside the job that the output calls missing, and its folder as a plan would spell it.
fn guess(project: &Project, plan: &Plan, tail: &[&str]) -> Option<(PathBuf, String)> {
    let lines = tail.iter().rev().filter(|line| says_missing(line));
    let mut paths = lines.flat_map(|line| crate::hint::paths_in(project, line));
    let path = paths.find(|path| {
        let is_jobs_own = path.starts_with("/tmp") && !path.starts_with(&project.home);
        !is_jobs_own && !looks_private(project, path) && !is_shown(project, plan, path)
    })?;
    let part = path.ancestors().skip(1).filter(|up| among(prefix::PARTS, name(up))).last();
    let above = [part.and_then(Path::parent), part, path.parent(), Some(&path)];
    let folder = above.into_iter().flatten().find(|it| !looks_private(project, it))?;
    let folder = spell(project, folder)?;
    Some((path, folder))
}
