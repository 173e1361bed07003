//! The page of one file, and the cursor among its hunks.

use super::file::{File, mark, of_weight};
use crate::draw::diff;
use crate::draw::page::{Page, Scroll};
use crate::draw::style::{ACCENT, ALERT, BAD, BOLD, DIM, PLAIN};
use crate::draw::text::{self, span};
use crate::keys::Key;
use pinion_changes::{Change, Changes, Selection, Shown, Splice};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use std::ops::Range;

/// Each test of an overlap merges the whole file. Past this many, the apply tells.
const MOST_TESTED: usize = 200;

#[derive(Default)]
pub struct Hunks {
    /// The rows of each on the page. There are none if the file lands only whole.
    rows: Vec<Range<usize>>,
    pub splices: Vec<Splice>,
    overlaps: Vec<bool>,
    pub cursor: usize,
}

impl Hunks {
    /// Writes the file's page, and notes where its hunks are.
    pub fn write(&mut self, page: &mut Page, file: &File, changes: &Changes) -> Result<(), Error> {
        *self = Self { cursor: self.cursor, ..Self::default() };
        page.field(file.kind, &file.label, BOLD);
        file.remarks.iter().for_each(|(weight, text)| page.field("Note", text, of_weight(*weight)));
        let Some(change) = changes.change(&file.path) else {
            page.say(
                "Only the job's commits have this change. A skip takes it out of them.",
                PLAIN,
            );
            return Ok(());
        };
        page.field("Calls", &calls(change), PLAIN);
        let Some(detail) = changes.detail(change)? else { return Ok(()) };
        if matches!(detail.content, Shown::Sizes(..)) && has_changed_since(file, changes) {
            page.say("It has changed since the list was read. r reads it again.", ALERT);
            return Ok(());
        }
        let hunks = diff::summary(page, &detail);
        if hunks.len() > 1 && changes.can_split(change) {
            self.splices = hunks.iter().map(|hunk| hunk.splice.clone()).collect();
            self.overlaps =
                changes.overlaps(change, &self.splices[..hunks.len().min(MOST_TESTED)])?;
        }
        for (at, hunk) in hunks.iter().enumerate() {
            let (start, (sign, style)) = (page.rows.len(), mark(file.hunk_lands(at)));
            let mut remark = Vec::new();
            if self.can_be_chosen() {
                remark.extend([
                    span(format!("  {sign}"), style),
                    span(format!(" hunk {} of {}", at + 1, hunks.len()), DIM),
                ]);
            }
            remark.extend(self.overlaps_at(at).then(|| span("  overlaps your edit", BAD)));
            diff::hunk(page, hunk, remark);
            self.rows.extend(self.can_be_chosen().then_some(start..page.rows.len()));
        }
        Ok(())
    }

    pub fn can_be_chosen(&self) -> bool {
        !self.splices.is_empty()
    }

    pub fn overlaps_at(&self, at: usize) -> bool {
        self.overlaps.get(at) == Some(&true)
    }

    /// Up and down go by hunks, but first through the rows of one that is longer than the screen.
    pub fn press(&mut self, key: Key, scroll: &mut Scroll) -> bool {
        let Some(current) = self.rows.get(self.cursor) else { return false };
        match key.without_vi() {
            Key::Down if current.end <= scroll.top + scroll.height => {
                self.go_to(self.cursor + 1, scroll)
            }
            Key::Up if current.start >= scroll.top && self.cursor > 0 => {
                self.go_to(self.cursor - 1, scroll)
            }
            Key::Home => {
                (self.cursor, scroll.top) = (0, 0);
                true
            }
            Key::End => self.go_to(self.rows.len() - 1, scroll),
            _ => false,
        }
    }

    /// False if there is no such hunk.
    pub fn go_to(&mut self, at: usize, scroll: &mut Scroll) -> bool {
        let Some(rows) = self.rows.get(at) else { return false };
        scroll.top = scroll.top.max(rows.end.saturating_sub(scroll.height)).min(rows.start);
        self.cursor = at;
        true
    }

    /// An answer must never go to a hunk that is out of sight.
    pub fn stay_within(&mut self, scroll: &Scroll) {
        let first = self.rows.partition_point(|rows| rows.end <= scroll.top);
        let last = self.rows.partition_point(|rows| rows.start < scroll.top + scroll.height);
        self.cursor = self.cursor.max(first).min(last.saturating_sub(1));
    }

    /// Marks the chosen hunk in the margin left of `area`.
    pub fn draw_cursor(&self, screen: &mut Buffer, area: Rect, scroll: &Scroll) {
        let margin = Rect { x: area.x.saturating_sub(2), width: 1, ..area };
        let rows = self.rows.get(self.cursor).cloned().unwrap_or_default();
        for y in rows.filter_map(|row| row.checked_sub(scroll.top)).take(scroll.height) {
            text::put(screen, margin, y, &[span("▌", ACCENT)]);
        }
    }
}

/// A reading keeps a copy of the job's version, and none of the project's.
fn has_changed_since(file: &File, changes: &Changes) -> bool {
    let mut only = Selection::default();
    only.skip(ProjectPath::root());
    file.paths().for_each(|path| only.settle_only(path.clone(), true));
    matches!(changes.check_project(&only), Err(pinion_changes::Error::ProjectMoved(_)))
}

/// Of many, the last.
fn calls(change: &Change) -> String {
    let (earlier, last) = change.calls.split_at(change.calls.len().saturating_sub(12));
    let last = last.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    if earlier.is_empty() { last } else { format!("{last} and {} before", earlier.len()) }
}
