//! One file of a review, and the person's answer about it.

use crate::draw::style::{ACCENT, ALERT, BAD, BOLD, DIM, GOOD, PLAIN};
use crate::draw::text::{Row, fit, fit_end, masked, span};
use pinion_changes::rows::{self, Weight};
use pinion_changes::{Change, Changes, Class, Selection, Splice};
use pinion_gate::ProjectPath;
use pinion_gate::secrets::Detector;
use ratatui_core::style::Style;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// For each path that one of the job's commits changes, the change that most needs a look.
pub type Committed = BTreeMap<ProjectPath, Change>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Answer {
    /// What is held then needs one, and the rest lands.
    #[default]
    None,
    Accept,
    Skip,
    /// `None` for a hunk that still needs an answer.
    Hunks(Vec<(Splice, Option<bool>)>),
}

pub struct File {
    pub path: ProjectPath,
    /// The old path of a move, which gets the same answer.
    origin: Option<ProjectPath>,
    pub kind: &'static str,
    pub class: Class,
    pub label: String,
    pub remarks: Vec<(Weight, String)>,
    pub is_held: bool,
    pub is_held_in_commit: bool,
    /// It is no change to the project's files, so its answer is only about the commits.
    pub is_only_in_commits: bool,
    can_land: bool,
    /// Accepting it whole would put the job's version in place of the person's.
    pub is_conflict: bool,
    /// An earlier version was skipped, so this one does not land without an answer.
    pub was_skipped: bool,
    pub answer: Answer,
}

/// Those that are held come first, and scratch last.
pub fn files(changes: &Changes, committed: &Committed, detector: &Detector) -> Vec<File> {
    let unlisted = committed.values().filter(|it| it.held && changes.change(&it.path).is_none());
    let rows = rows::file_rows(changes).into_iter().chain(unlisted.map(rows::Row::of));
    let mut files: Vec<_> = rows.map(|row| File::of(&row, changes, committed, detector)).collect();
    files.sort_by_key(|file| (Reverse(file.is_held), file.class == Class::Scratch, file.class));
    files
}

impl File {
    pub fn of(
        row: &rows::Row<'_>,
        changes: &Changes,
        committed: &Committed,
        detector: &Detector,
    ) -> Self {
        let halves = || [row.change].into_iter().chain(row.origin);
        let held: Vec<&Change> =
            halves().filter_map(|half| committed.get(&half.path)).filter(|it| it.held).collect();
        let is_only_in_commits = changes.change(&row.change.path).is_none();
        let mut remarks = if is_only_in_commits { Vec::new() } else { row.remarks() };
        for change in &held {
            if is_only_in_commits || !halves().any(|half| half.held && half.why == change.why) {
                remarks.push((Weight::Held, format!("held in a commit: {}", change.why)));
            }
        }
        if remarks.first().is_some_and(|it| it.0 == Weight::Aside) && !held.is_empty() {
            remarks.sort_by_key(|it| Reverse(it.0));
        }
        Self {
            path: row.change.path.clone(),
            origin: row.origin.map(|origin| origin.path.clone()),
            kind: row.kind(),
            class: held.iter().map(|it| it.class).fold(row.class(), Class::min),
            label: masked(detector, &row.paths()),
            remarks,
            is_held: !held.is_empty() || halves().any(|half| half.held),
            is_held_in_commit: !held.is_empty(),
            is_only_in_commits,
            can_land: is_only_in_commits || changes.can_land(row.change),
            is_conflict: halves().any(|half| half.conflict && half.merged_into.is_none()),
            was_skipped: false,
            answer: Answer::None,
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &ProjectPath> {
        [&self.path].into_iter().chain(&self.origin)
    }

    pub fn can_land(&self) -> bool {
        self.can_land
    }

    /// Whether anything of it lands. `None` if it still needs an answer.
    pub fn lands(&self) -> Option<bool> {
        match &self.answer {
            Answer::None => (!self.is_held && !self.was_skipped).then_some(self.can_land),
            Answer::Accept => Some(self.can_land),
            Answer::Skip => Some(false),
            Answer::Hunks(hunks) => hunks.iter().try_fold(false, |any, (_, it)| Some(any | (*it)?)),
        }
    }

    pub fn is_untouched(&self) -> bool {
        self.answer == Answer::None && !self.was_skipped
    }

    /// Whether the person's last word was against any of it.
    pub fn has_skip(&self) -> bool {
        match &self.answer {
            Answer::None => self.was_skipped,
            Answer::Accept => false,
            Answer::Skip => true,
            Answer::Hunks(hunks) => hunks.iter().any(|(_, lands)| *lands == Some(false)),
        }
    }

    pub fn ask_again(&mut self) {
        self.was_skipped = true;
        self.remarks.push((Weight::Held, "changed since your skip".into()));
        self.remarks.sort_by_key(|it| Reverse(it.0));
    }

    pub fn lands_in_part(&self) -> bool {
        matches!(&self.answer, Answer::Hunks(hunks) if hunks.iter().any(|(_, it)| *it == Some(false)))
            && self.lands() == Some(true)
    }

    pub fn replaces_yours(&self) -> bool {
        self.is_conflict && self.answer == Answer::Accept
    }

    pub fn hunk_lands(&self, at: usize) -> Option<bool> {
        match &self.answer {
            Answer::Hunks(hunks) => hunks.get(at)?.1,
            _ => self.lands(),
        }
    }

    /// The other hunks keep the answer that the file had, unless that was to replace the person's.
    pub fn answer_hunk(&mut self, all: &[Splice], at: usize, lands: bool) {
        let kept = |index| self.hunk_lands(index).filter(|_| !self.replaces_yours());
        let answers = all.iter().enumerate().map(|(index, hunk)| {
            (hunk.clone(), if index == at { Some(lands) } else { kept(index) })
        });
        self.answer = Answer::Hunks(answers.collect());
    }

    /// Whether it lands by its hunks, and not as the job has it.
    pub fn is_split(&self) -> bool {
        let is_merged = self.is_conflict && self.lands() == Some(true);
        matches!(self.answer, Answer::Hunks(_)) && (self.lands_in_part() || is_merged)
    }

    pub fn add_to(&self, selection: &mut Selection) {
        let (Some(lands), true) = (self.lands(), self.answer != Answer::None) else { return };
        self.paths().for_each(|path| selection.settle_only(path.clone(), lands));
        if let (Answer::Hunks(hunks), true) = (&self.answer, self.is_split()) {
            let chosen = hunks.iter().filter(|(_, lands)| *lands == Some(true));
            selection
                .accept_hunks(self.path.clone(), chosen.map(|(hunk, _)| hunk.clone()).collect());
        }
    }

    pub fn row(&self, width: usize) -> Row {
        let (mark, style) = match self.lands() {
            _ if self.replaces_yours() => ("[!]", BAD.patch(BOLD)),
            _ if self.lands_in_part() => ("[~]", ACCENT),
            lands => mark(lands),
        };
        let room = width.saturating_sub(25);
        let (weight, remark) =
            self.remarks.first().map_or((Weight::Aside, ""), |(weight, text)| (*weight, text));
        let for_remark = if room < 50 { 0 } else { room / 2 };
        vec![
            span(format!("{mark} "), style),
            span(fit(self.class.as_str(), 11), if self.is_held { ALERT } else { DIM }),
            span(fit(self.kind, 9), DIM),
            span(fit_end(&self.label, room - for_remark) + " ", PLAIN),
            span(fit(remark, for_remark), of_weight(weight)),
        ]
    }
}

/// The sign of an answer.
pub fn mark(lands: Option<bool>) -> (&'static str, Style) {
    match lands {
        Some(true) => ("[x]", GOOD),
        Some(false) => ("[ ]", DIM),
        None => ("[?]", ALERT),
    }
}

pub fn of_weight(weight: Weight) -> Style {
    match weight {
        Weight::Aside => DIM,
        Weight::Held => ALERT,
        Weight::Conflict => BAD.patch(BOLD),
    }
}
