//! A question or a notice. It is about what it was opened for, whatever changes behind it.

use crate::action::Action;
use crate::draw::page::{Page, Scroll};
use crate::draw::split::{below, more};
use crate::draw::style::{BAR, BOLD, PLAIN};
use crate::draw::text::{self, span};
use crate::keys::Key;
use pinion_gate::secrets::Detector;
use ratatui_core::buffer::{Buffer, Cell};
use ratatui_core::layout::{Margin, Rect};
use std::rc::Rc;

/// A key, and what it does.
pub type Hint = (&'static str, &'static str);

/// What a key leads to.
pub enum Reaction {
    Ignored,
    Handled,
    Say(String),
    Ask(Box<Dialog>),
    Do(Action),
}

pub struct Dialog {
    title: String,
    body: Box<dyn Fn(&mut Page)>,
    /// All of it in one line, for a terminal that is too small.
    brief: Option<&'static str>,
    detector: Rc<Detector>,
    choices: Vec<(Hint, Reaction)>,
    name: Option<Name>,
    page: Page,
    scroll: Scroll,
    /// No answer counts before this.
    has_shown_end: bool,
}

struct Name {
    typed: String,
    then: Box<dyn Fn(String) -> Action>,
}

impl Dialog {
    pub fn new(title: impl Into<String>, body: impl Fn(&mut Page) + 'static) -> Self {
        let (brief, detector, choices, name, page, scroll, has_shown_end) = Default::default();
        let (title, body) = (title.into(), Box::new(body));
        Self { title, body, brief, detector, choices, name, page, scroll, has_shown_end }
    }

    /// With a sentence of the screen's own.
    pub fn saying(title: impl Into<String>, words: &'static str) -> Self {
        Self::new(title, move |page| page.say(words, PLAIN))
    }

    /// Masks a job's secrets in the body.
    pub fn masking(self, detector: &Rc<Detector>) -> Self {
        Self { detector: Rc::clone(detector), ..self }
    }

    pub fn in_brief(self, words: &'static str) -> Self {
        Self { brief: Some(words), ..self }
    }

    pub fn offering(mut self, hint: Hint, then: impl Into<Reaction>) -> Self {
        self.choices.push((hint, then.into()));
        self
    }

    pub fn asking_name(self, then: impl Fn(String) -> Action + 'static) -> Self {
        Self { name: Some(Name { typed: String::new(), then: Box::new(then) }), ..self }
    }

    pub fn hints(&self) -> Vec<Hint> {
        let mut hints: Vec<_> = match (&self.name, self.has_shown_end) {
            (_, false) => vec![("Space", "read on")],
            (Some(_), _) => vec![("Enter", "go ahead")],
            (None, _) => self.choices.iter().map(|(hint, _)| *hint).collect(),
        };
        let is_notice = self.name.is_none() && self.choices.is_empty();
        hints.push(("Esc", if is_notice { "close" } else { "cancel" }));
        hints
    }

    /// `None` while it stays open.
    pub fn press(&mut self, key: Key) -> Option<Reaction> {
        let is_its_key = |(hint, _): &(Hint, Reaction)| hint.0.chars().map(Key::Char).eq([key]);
        match (key, &mut self.name, self.choices.iter().position(is_its_key)) {
            (Key::Escape | Key::Interrupt, ..) => return Some(Reaction::Handled),
            (Key::Enter, Some(name), _) if !name.typed.trim().is_empty() => {
                return Some(Reaction::Do((name.then)(name.typed.trim().into())));
            }
            (_, Some(name), _) => key.edit(&mut name.typed),
            (_, _, Some(at)) if self.has_shown_end => return Some(self.choices.swap_remove(at).1),
            (Key::Enter, ..) if self.choices.is_empty() => return Some(Reaction::Handled),
            (Key::Char('n' | 'q'), ..) => return Some(Reaction::Handled),
            (Key::Char(' '), ..) => drop(self.scroll.press(Key::PageDown, self.page.rows.len())),
            _ => drop(self.scroll.press(key, self.page.rows.len())),
        }
        None
    }

    /// The line to draw in its place, if it has one. It then takes an answer.
    pub fn show_brief(&mut self) -> Option<&'static str> {
        self.has_shown_end |= self.brief.is_some();
        self.brief
    }

    /// It covers the lower part of `area`, or all of it.
    pub fn draw(&mut self, screen: &mut Buffer, area: Rect) {
        let width = area.width.saturating_sub(4).into();
        if self.page.width() != width {
            self.page = Page::new(width, &self.detector);
            (self.body)(&mut self.page);
        }
        let rows = self.page.rows.len() + 3 + usize::from(self.name.is_some());
        let area = below(area, usize::from(area.height).saturating_sub(rows) as u16);
        area.positions().for_each(|at| screen[at] = Cell::EMPTY);
        let body = below(area, 1).inner(Margin::new(2, 1));
        self.scroll.draw(screen, body, &self.page);
        self.has_shown_end |= self.scroll.shows_end_of(&self.page);
        if let Some(Name { typed, .. }) = &self.name {
            let row = [span("Name: ", BOLD), span(typed, PLAIN), span(" ", BAR)];
            text::put(screen, body, self.page.rows.len(), &row);
        }
        let note = more(&self.scroll, &self.page) + " ";
        let title = text::fit(
            &format!(" {}", self.title),
            usize::from(area.width).saturating_sub(note.len()),
        );
        text::put(screen, area, 0, &[span(title, BAR.patch(BOLD)), span(note, BAR)]);
    }
}

impl From<Dialog> for Reaction {
    fn from(dialog: Dialog) -> Self {
        Self::Ask(dialog.into())
    }
}

impl From<Action> for Reaction {
    fn from(action: Action) -> Self {
        Self::Do(action)
    }
}

impl From<bool> for Reaction {
    fn from(is_handled: bool) -> Self {
        if is_handled { Self::Handled } else { Self::Ignored }
    }
}
