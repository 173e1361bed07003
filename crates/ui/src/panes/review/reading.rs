//! One reading of a job's changes, with the answers about it. Only this can land from the screen.

use super::file::{Answer, Committed, File, files};
use crate::action::{Answered, ApplyMode, conclude, current};
use crate::job_list::Facts;
use pinion_changes::{Changes, Delivery, Route, Selection, rows};
use pinion_error::Error;
use pinion_gate::text::plural;
use pinion_gate::{ProjectPath, shell};
use pinion_job::apply::{CommitsApply, Options, ShownApply, read_commits, read_to_show};
use pinion_job::{StoredJob, control};
use pinion_local::CellVerifiers;
use pinion_store::Record;
use pinion_store::log::Head;
use std::collections::{HashMap, HashSet};

pub struct Reading {
    pub facts: Facts,
    pub changes: Changes,
    pub files: Vec<File>,
    committed: Committed,
    /// How many calls the job had made.
    calls: u64,
}

impl Reading {
    /// `way` is the only one that is offered, if it is set.
    pub fn of(job: &Record, way: Option<&ApplyMode>) -> Result<Self, Error> {
        let facts = Facts::of(current(job)?)?;
        let job = &facts.record;
        pinion_local::settle(job)?;
        let calls = calls_made(job);
        let changes = match job.is_applied() {
            true => Changes::none(&job.gate()?, job.dir())?,
            false => read_to_show(job)?,
        };
        let committed = committed(job, &changes, way);
        let files = files(&changes, &committed, &facts.detector);
        Ok(Self { facts, changes, files, committed, calls })
    }

    pub fn calls_since(&self) -> u64 {
        calls_made(&self.facts.record).saturating_sub(self.calls)
    }

    /// A file that keeps the commits from landing, as they cannot be split.
    pub fn split_in_commit(&self) -> Option<&File> {
        self.files.iter().find(|file| file.is_split() && self.committed.contains_key(&file.path))
    }

    /// Merges each conflict that is `wanted`, if its edits do not overlap.
    pub fn merge(&mut self, wanted: impl Fn(&ProjectPath) -> bool) {
        self.changes.merge(&wanted);
        let rows = rows::file_rows(&self.changes);
        let rows: HashMap<_, _> = rows.iter().map(|row| (&row.change.path, row)).collect();
        for file in self.files.iter_mut().filter(|it| it.is_conflict && it.paths().any(&wanted)) {
            if let Some(row) = rows.get(&file.path) {
                *file = File::of(row, &self.changes, &self.committed, &self.facts.detector);
            }
        }
    }

    /// An answer holds for as long as its file is exactly as it was shown. A skip that no longer
    /// holds never turns into a yes by itself.
    pub fn keep_answers_of(&mut self, earlier: &Self) {
        let seen = |reading: &Self, file: &File| {
            let print =
                |path| reading.changes.change(path).map(|it| reading.changes.fingerprint(it));
            file.paths().map(print).collect::<Vec<_>>()
        };
        self.merge(|path| earlier.changes.change(path).is_some_and(|it| it.merged_into.is_some()));
        let answered = earlier.files.iter().filter(|file| !file.is_untouched());
        let answered: HashMap<_, _> = answered.map(|file| (&file.path, file)).collect();
        let has_same_commits = self.changes.has_commits_of(&earlier.changes);
        for at in 0..self.files.len() {
            let Some(before) = answered.get(&self.files[at].path) else { continue };
            if before.answer != Answer::None
                && (!self.files[at].is_held_in_commit
                    || has_same_commits && before.is_held_in_commit)
                // A yes to a merge is no yes to replacing the person's version.
                && (before.is_conflict || !self.files[at].is_conflict)
                && seen(earlier, before) == seen(self, &self.files[at])
            {
                self.files[at].answer = before.answer.clone();
            } else if before.has_skip() && self.files[at].can_land() {
                self.files[at].ask_again();
            }
        }
    }

    /// An apply moves the base, so only the job's side tells whether what is left was skipped.
    pub fn keep_skips_of(&mut self, applied: &Self) {
        let skipped = applied.files.iter().filter(|file| file.has_skip());
        let skipped: HashSet<_> = skipped.map(|file| &file.path).collect();
        for file in self.files.iter_mut().filter(|it| it.can_land() && skipped.contains(&it.path)) {
            if file.paths().all(|path| self.changes.has_job_version_of(&applied.changes, path)) {
                file.answer = Answer::Skip;
            } else {
                file.ask_again();
            }
        }
    }

    /// Whether a file that would land has changed in the project since.
    pub fn is_outdated(&self, way: &ApplyMode) -> bool {
        let checked = self.changes.check_project(&self.selection(way));
        matches!(checked, Err(pinion_changes::Error::ProjectMoved(_)))
    }

    fn selection(&self, way: &ApplyMode) -> Selection {
        let mut selection = Selection::default();
        let counts =
            |file: &&File| !file.is_only_in_commits || matches!(way, ApplyMode::Commits(_));
        self.files.iter().filter(counts).for_each(|file| file.add_to(&mut selection));
        selection
    }

    /// Gives a sentence about what landed.
    pub fn apply(&mut self, way: &ApplyMode) -> Result<String, Error> {
        let selection = self.selection(way);
        let (job, verifiers) = (&current(&self.facts.record)?, &CellVerifiers);
        let mut person = Answered { selection: selection.clone(), warnings: Vec::new() };
        let (name, keep) = (job.name(), matches!(way, ApplyMode::Keep));
        keep.then(|| control::require_current(job.dir())).transpose()?;
        let landed =
            self.changes.all().filter(|change| self.changes.lands(change, &selection)).count();
        let mut words = format!("Applied job {name}: {}.", plural(landed, "change"));

        let outcome = if let ApplyMode::Commits(route) = way {
            // The digest leaves out the project and the base. An answer must not settle a later
            // conflict, and hunks fit only the base that they were cut from.
            self.changes.check_project(&selection)?;
            // Commits are read afresh, so the job must be as it was shown.
            let options = &Options { expect: Some(self.changes.digest()), ..Options::default() };
            let git = pinion_local::start_git;
            let (report, deliveries) =
                CommitsApply { job, route, options, verifiers, git }.run(&mut person)?;
            let landed = |Delivery { commits, step, .. }: &Delivery| {
                format!(" Landed {} on {}.", plural(commits.len(), "commit"), step.name())
            };
            words =
                format!("Applied job {name}.{}", deliveries.iter().map(landed).collect::<String>());
            report.outcome
        } else {
            let (selection, options) = (&selection, &Options { keep, ..Options::default() });
            ShownApply { job, selection, options, verifiers }.run(&mut self.changes, &mut person)?
        };
        conclude(outcome, &format!("`pinion apply --job {name}{}`", flags(way)))?;
        words += if keep { " It stays open." } else { "" };
        Ok(person.warnings.iter().fold(words, |words, warning| format!("{words}\n{warning}")))
    }
}

/// Commits that cannot be read do not keep the files from landing. An apply of the commits reads
/// them again, and says what is wrong.
fn committed(job: &Record, changes: &Changes, way: Option<&ApplyMode>) -> Committed {
    let route = match way {
        _ if !changes.has_commits() => return Committed::new(),
        Some(ApplyMode::Close | ApplyMode::Keep) => return Committed::new(),
        Some(ApplyMode::Commits(route)) => route.clone(),
        None => Route::Commits,
    };
    let Ok(commits) = read_commits(job, &route, changes, pinion_local::start_git) else {
        return Committed::new();
    };
    commits.entries().map(|change| (change.path.clone(), change.clone())).collect()
}

/// What asks `pinion apply` for the same way.
fn flags(way: &ApplyMode) -> String {
    match way {
        ApplyMode::Close => String::new(),
        ApplyMode::Keep => " --keep".into(),
        ApplyMode::Commits(Route::Commits) => " --commits".into(),
        ApplyMode::Commits(Route::Branch(name)) => format!(" --branch {}", shell::quote(name)),
    }
}

fn calls_made(job: &Record) -> u64 {
    Head::of(job.dir()).map_or(0, |head| head.calls)
}
