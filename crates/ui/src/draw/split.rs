//! A list with a cursor, and a page about the entry under it.

use super::page::{Page, Scroll, moved};
use super::style::{ACCENT, BAR, BOLD, DIM, PLAIN};
use super::text::{self, Row, span};
use crate::keys::Key;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::{Margin, Rect};
use ratatui_core::style::Style;
use std::ops::Range;

/// From this width on, the page is beside the list.
const WIDE: u16 = 130;
/// The columns that the cursor's mark takes.
const MARK: u16 = 2;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    List,
    Page,
}

#[derive(Default)]
pub struct Split {
    pub cursor: Option<usize>,
    pub focus: Focus,
    pub page: Page,
    pub scroll: Scroll,
    /// The list has only the entries that match this.
    pub filter: String,
    /// The entries that were last drawn.
    pub shown: Range<usize>,
}

/// Each area begins with a rule that holds its title.
#[derive(Clone, Copy)]
pub struct Areas {
    pub list: Rect,
    pub page: Rect,
}

impl Areas {
    /// For a list of `length` entries that leaves most of the room to the page.
    pub fn for_page(area: Rect, length: usize) -> Self {
        if area.width < WIDE {
            return Self::stacked(
                area,
                (length.max(1) + 1).min(usize::from(area.height) * 2 / 5) as u16,
            );
        }
        let width = area.width * 2 / 5;
        let page = Rect { x: area.x + width + 1, width: area.width - width - 1, ..area };
        Self { list: Rect { width, ..area }, page }
    }

    pub fn stacked(area: Rect, height: u16) -> Self {
        Self { list: Rect { height, ..area }, page: below(area, height) }
    }

    pub fn row_width(self) -> usize {
        self.list.width.saturating_sub(MARK).into()
    }

    /// Where the page's rows go.
    pub fn text(self) -> Rect {
        below(self.page, 1).inner(Margin::new(MARK, 0))
    }

    pub fn page_width(self) -> usize {
        self.text().width.into()
    }
}

impl Split {
    /// Whether the key is one that moves the cursor, the page or the focus.
    pub fn press(&mut self, key: Key, length: usize) -> bool {
        match (self.focus, key.without_vi()) {
            (Focus::List, Key::Right | Key::Enter) if self.cursor.is_some() => {
                self.focus = Focus::Page
            }
            (Focus::Page, Key::Left | Key::Escape) => self.focus = Focus::List,
            (Focus::Page, key) => return self.scroll.press(key, self.page.rows.len()),
            (Focus::List, key) => {
                let Some(to) = moved(self.cursor.unwrap_or(0), key, self.shown.len()) else {
                    return false;
                };
                let to = if self.cursor.is_none() && key != Key::End { 0 } else { to };
                self.go_to(length.checked_sub(1).map(|last| to.min(last)));
            }
        }
        true
    }

    pub fn go_to(&mut self, cursor: Option<usize>) {
        if self.cursor != cursor {
            (self.cursor, self.page, self.scroll.top) = (cursor, Page::default(), 0);
        }
        if cursor.is_none() {
            self.focus = Focus::List;
        }
    }

    /// Scrolls to the next row that holds `wanted`, and gives it.
    pub fn find(&mut self, wanted: &str) -> Option<usize> {
        self.page.find(wanted, self.scroll.top).inspect(|row| self.scroll.top = *row)
    }

    /// Has the page made again before it is next drawn.
    pub fn forget_page(&mut self) {
        self.page = Page::default();
    }

    pub fn has_page_for(&self, areas: Areas) -> bool {
        self.page.width() == areas.page_width()
    }

    pub fn draw_list(
        &mut self,
        screen: &mut Buffer,
        areas: Areas,
        (title, length): (Row, usize),
        mut row: impl FnMut(usize) -> Row,
    ) {
        let place = match self.cursor {
            Some(at) => format!("{} of {length}", at + 1),
            None => String::new(),
        };
        let filter = if self.filter.is_empty() { "" } else { " with " };
        let note = format!("{place}{filter}{}", self.filter);
        rule(screen, areas.list, title, note.trim(), self.focus == Focus::List);

        let area = below(areas.list, 1);
        let (height, at) = (usize::from(area.height), self.cursor.unwrap_or(self.shown.start));
        let top = self.shown.start.min(at).max((at + 1).saturating_sub(height));
        let top = top.min(length.saturating_sub(height));
        self.shown = top..length.min(top + height);
        for (y, index) in self.shown.clone().enumerate() {
            let is_chosen = self.cursor == Some(index);
            let mut row = row(index);
            row.insert(0, span(if is_chosen { "> " } else { "  " }, BOLD));
            if is_chosen && self.focus == Focus::List {
                row.push(span(" ".repeat(area.width.into()), PLAIN));
                row.iter_mut().for_each(|span| span.style = BAR);
            }
            text::put(screen, area, y, &row);
        }
    }

    pub fn draw_page(&mut self, screen: &mut Buffer, areas: Areas, title: &str) {
        self.scroll.draw(screen, areas.text(), &self.page);
        let note = more(&self.scroll, &self.page);
        rule(screen, areas.page, titled(title), &note, self.focus == Focus::Page);
    }
}

pub fn titled(title: &str) -> Row {
    vec![span(format!(" {title} "), BOLD)]
}

/// How much of a page is out of sight.
pub fn more(scroll: &Scroll, page: &Page) -> String {
    let below = page.rows.len().saturating_sub(scroll.top + scroll.height);
    let sides = [(scroll.top, "above"), (below, "below")].into_iter().filter(|(rows, _)| *rows > 0);
    sides.map(|(rows, side)| format!("{rows} {side}")).collect::<Vec<_>>().join(", ")
}

/// `area` without its first `rows`.
pub fn below(area: Rect, rows: u16) -> Rect {
    Rect { y: area.y + rows.min(area.height), height: area.height.saturating_sub(rows), ..area }
}

/// The title is drawn over the line, and the note at its end.
fn rule(screen: &mut Buffer, area: Rect, title: Row, note: &str, has_focus: bool) {
    let style: Style = if has_focus { ACCENT } else { DIM };
    let note = if note.is_empty() { String::new() } else { format!(" {note} ") };
    let mut row = [vec![span("─", style)], title, vec![span(note, DIM), span("─", style)]].concat();
    let fill = usize::from(area.width).saturating_sub(text::width(&row));
    row.insert(row.len() - 2, span("─".repeat(fill), style));
    text::put(screen, area, 0, &row);
}
