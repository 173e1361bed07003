//! What a review found.

use std::ops::Range;

use serde::Serialize;

use crate::ir::Unit;
use crate::work::spend;

/// Most serious first. An advisory finding does not fail a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    High,
    Medium,
    Advisory,
}

/// A stretch of one line. Lines and columns count from 1, columns in characters.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub line: usize,
    pub column: usize,
    /// The line without its indentation, cut around the place if it is long.
    pub code: String,
    /// The characters of `code` to underline.
    #[serde(skip)]
    pub(crate) marked: Range<usize>,
}

const CODE_WIDTH: usize = 160;

impl Place {
    pub(crate) fn of(unit: Unit, span: Range<usize>) -> Self {
        let line = unit.line_of(span.start);
        let whole = unit.line_span(line);
        let text = |range: Range<usize>| unit.file.source.get(range).unwrap_or_default();
        let before = text(whole.start..span.start);
        spend(before.len() / 8);
        let lead = before.trim_start();
        let lead = lead
            .get(lead.ceil_char_boundary(lead.len().saturating_sub(CODE_WIDTH / 2))..)
            .unwrap_or_default();
        let code: String = lead
            .chars()
            .chain(text(span.start..whole.end).trim_end().chars())
            .take(CODE_WIDTH)
            .collect();
        let start = lead.chars().count();
        let end = (start + text(span).chars().take(CODE_WIDTH).count()).min(code.chars().count());
        Self { line, column: before.chars().count() + 1, code, marked: start..end }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FlowStep {
    pub path: String,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub path: String,
    #[serde(flatten)]
    pub place: Place,
    pub severity: Severity,
    pub message: String,
    /// The lines that lead there.
    pub flow: Vec<FlowStep>,
    pub fix: &'static str,
    pub test: &'static str,
    /// The enclosing function and the code itself, which outlast a move to another line.
    #[serde(skip)]
    pub(crate) function: String,
    #[serde(skip)]
    pub(crate) anchor: String,
}

/// A finding that a comment set aside.
#[derive(Clone, Debug, Serialize)]
pub struct Suppressed {
    #[serde(flatten)]
    pub finding: Finding,
    pub reason: String,
}

/// A file or folder that was left out, and why.
#[derive(Clone, Debug, Serialize)]
pub struct Omission {
    pub path: String,
    pub reason: String,
}

/// A cap that a test names.
#[derive(Clone, Debug, Serialize)]
pub struct PinnedCap {
    pub name: String,
    pub path: String,
    pub line: usize,
    pub test_path: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// In order of severity, then of path and line.
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Suppressed>,
    /// Source files that could not be read to the end.
    pub not_reviewed: Vec<Omission>,
    /// What was left out on purpose.
    pub skipped: Vec<Omission>,
    pub pinned_caps: Vec<PinnedCap>,
    pub files_reviewed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No rule fired. That is not the same as safe.
    NothingFound,
    Findings,
    /// No rule fired, but some file could not be reviewed.
    Incomplete,
}

impl Report {
    /// Respells every path, as for a reader who stands in another folder.
    pub fn respell_paths(&mut self, spell: impl Fn(&str) -> String) {
        let findings =
            self.findings.iter_mut().chain(self.suppressed.iter_mut().map(|s| &mut s.finding));
        let omissions =
            self.not_reviewed.iter_mut().chain(&mut self.skipped).map(|entry| &mut entry.path);
        let caps = self.pinned_caps.iter_mut().flat_map(|cap| [&mut cap.path, &mut cap.test_path]);
        findings
            .flat_map(|f| f.flow.iter_mut().map(|step| &mut step.path).chain([&mut f.path]))
            .chain(omissions)
            .chain(caps)
            .for_each(|path| *path = spell(path));
    }

    pub fn outcome(&self) -> Outcome {
        if self.findings.iter().any(|finding| finding.severity != Severity::Advisory) {
            Outcome::Findings
        } else if self.not_reviewed.is_empty() {
            Outcome::NothingFound
        } else {
            Outcome::Incomplete
        }
    }
}
