//! Text to scroll through. A long line is wrapped and never cut, and a job's lines start behind a
//! gutter, so none can hide its end or pass for a line of the screen's own.

use super::style::{BOLD, DIM, PLAIN};
use super::text::{self, Row, span};
use crate::keys::Key;
use pinion_gate::secrets::Detector;
use ratatui_core::buffer::Buffer;
use ratatui_core::layout::Rect;
use ratatui_core::style::Style;
use ratatui_core::text::Span;
use std::rc::Rc;
use unicode_width::UnicodeWidthStr;

const LABEL_WIDTH: usize = 9;
/// A row breaks after a space, if there is one this near to its end.
const LONGEST_WORD: usize = 20;

#[derive(Default)]
pub struct Page {
    width: usize,
    detector: Rc<Detector>,
    pub rows: Vec<Row>,
}

impl Page {
    /// `detector` knows the secrets of the job that it is about.
    pub fn new(width: usize, detector: &Rc<Detector>) -> Self {
        Self { width, detector: Rc::clone(detector), rows: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn gap(&mut self) {
        self.rows.push(Row::new());
    }

    /// The screen's own words.
    pub fn say(&mut self, words: &str, style: Style) {
        self.wrap([span("", PLAIN), span("", PLAIN)], &[span(words, style)]);
    }

    pub fn heading(&mut self, words: &str) {
        self.gap();
        self.say(words, BOLD);
    }

    /// A value under a label. It is left out if it is empty.
    pub fn field(&mut self, label: &str, value: &str, style: Style) {
        if !value.is_empty() {
            let gutters = [label, ""].map(|label| span(format!("{label:LABEL_WIDTH$}"), DIM));
            self.wrap(gutters, &[span(text::masked(&self.detector, value), style)]);
        }
    }

    /// Lines of a job's, such as output.
    pub fn quote(&mut self, lines: &str) {
        for line in text::masked(&self.detector, lines).lines() {
            self.wrap(
                [span("│ ", DIM), span("┆ ", DIM)],
                &[span(line.replace('\t', "    "), PLAIN)],
            );
        }
    }

    /// The first gutter starts the first row, and the second all others.
    pub fn wrap(&mut self, [first, others]: [Span<'static>; 2], line: &[Span<'_>]) {
        let room = self.width.saturating_sub(first.width()).max(2);
        let line: Vec<_> =
            line.iter().map(|it| span(text::visible(&it.content), it.style)).collect();
        if text::width(&line) <= room && line.iter().all(|it| it.content.is_ascii()) {
            return self.rows.push([first].into_iter().chain(line).collect());
        }
        let letters: Vec<_> = line.iter().flat_map(|it| it.styled_graphemes(PLAIN)).collect();
        let (mut rest, mut gutter) = (&letters[..], first);
        while !rest.is_empty() {
            let mut used = 0;
            let too_far = rest.iter().position(|letter| {
                used += letter.symbol.width();
                used > room
            });
            let after_space = |end: usize| {
                let space =
                    rest[..end].iter().rev().take(LONGEST_WORD).position(|it| it.symbol == " ");
                (end - space.unwrap_or(0)).max(1)
            };
            let taken;
            (taken, rest) = rest.split_at(too_far.map_or(rest.len(), after_space));
            let runs = taken.chunk_by(|one, next| one.style == next.style);
            let runs = runs
                .map(|run| span(String::from_iter(run.iter().map(|it| it.symbol)), run[0].style));
            self.rows.push(
                [std::mem::replace(&mut gutter, others.clone())].into_iter().chain(runs).collect(),
            );
        }
    }

    /// The first row after `start` that holds `wanted`, going round at the end.
    pub fn find(&self, wanted: &str, start: usize) -> Option<usize> {
        let has_it = |row: &Row| {
            text::matches(&row.iter().map(|span| &*span.content).collect::<String>(), wanted)
        };
        let order = (1..=self.rows.len()).map(|step| (start + step) % self.rows.len());
        order.into_iter().find(|&at| has_it(&self.rows[at]))
    }
}

/// Which rows of a page are shown.
#[derive(Default)]
pub struct Scroll {
    pub top: usize,
    /// As it was last drawn.
    pub height: usize,
}

impl Scroll {
    /// Whether the key is one that scrolls.
    pub fn press(&mut self, key: Key, rows: usize) -> bool {
        let top = moved(self.top, key, self.height);
        top.inspect(|top| self.top = rows.saturating_sub(self.height).min(*top)).is_some()
    }

    pub fn shows_end_of(&self, page: &Page) -> bool {
        self.top.saturating_add(self.height) >= page.rows.len()
    }

    pub fn draw(&mut self, screen: &mut Buffer, area: Rect, page: &Page) {
        self.height = area.height.into();
        self.top = self.top.min(page.rows.len().saturating_sub(self.height));
        for (y, row) in page.rows.iter().skip(self.top).take(self.height).enumerate() {
            text::put(screen, area, y, row);
        }
    }
}

/// Where `key` leads from `at`, if it is one that moves. The caller knows the end.
pub fn moved(at: usize, key: Key, height: usize) -> Option<usize> {
    let page = height.saturating_sub(1).max(1);
    Some(match key.without_vi() {
        Key::Up => at.saturating_sub(1),
        Key::Down => at.saturating_add(1),
        Key::PageUp => at.saturating_sub(page),
        Key::PageDown => at.saturating_add(page),
        Key::Home => 0,
        Key::End => usize::MAX,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_keeps_every_row_behind_the_gutter() {
        let line = format!("ls{}; 日本語 rm -rf {}", " ".repeat(70), "é🙂".repeat(40));
        for width in 10..90 {
            let mut page = Page::new(width, &Rc::default());
            page.quote(&line);
            let own = |row: &Row| text::width(row) <= width && "│ ┆ ".contains(&*row[0].content);
            assert!(page.rows.iter().all(own));
            let pieces = page.rows.iter().flat_map(|row| &row[1..]).map(|span| &*span.content);
            assert_eq!(pieces.collect::<String>(), line);
        }
    }
}
