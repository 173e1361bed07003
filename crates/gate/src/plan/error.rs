//! What is wrong with a plan, and where.

use crate::text::{escape_block, escape_line};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt;
use std::ops::Range;

/// Why a plan was refused.
#[derive(Clone, Debug)]
pub struct PlanError {
    message: String,
    span: Option<Range<usize>>,
}

impl PlanError {
    /// `message` is the cause, and on a later line `help:` and the fix.
    pub(crate) fn new(message: impl AsRef<str>, span: Option<Range<usize>>) -> Self {
        Self { message: escape_block(message.as_ref()), span }
    }

    /// The error as a person reads it, safe to print: the cause, the place underlined, the fix.
    /// `name` is the plan's file name and `text` its content.
    pub fn render(&self, name: &str, text: &str) -> String {
        let name = escape_line(name);
        let (cause, help) = self.message.split_once('\n').unwrap_or((&self.message, ""));
        let place = self.span.clone().and_then(|span| underline(&name, &super::tidy(text), span));
        let place = place.unwrap_or_else(|| format!(" --> {name}"));
        format!("{cause}\n{place}\n{help}").trim_end().into()
    }
}

/// How much of a line is shown on each side of the place, and of the place itself.
const MARGIN: usize = 160;

fn underline(name: &str, text: &str, span: Range<usize>) -> Option<String> {
    // An error at the very end belongs to the last line that holds something.
    let (before, rest) =
        text.split_at(text.floor_char_boundary(span.start.min(text.trim_end().len())));
    let number = before.matches('\n').count() + 1;
    let (before, rest) = (before.rsplit('\n').next()?, rest.split('\n').next()?);
    let (marked, after) = rest.split_at(rest.ceil_char_boundary(span.len().min(MARGIN)));
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(MARGIN))..];
    let after = &after[..after.floor_char_boundary(MARGIN)];
    let [before, marked, after] = [before, marked, after].map(escape_block);
    let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let snippet = Snippet::source(format!("{before}{marked}{after}\n"))
        .path(name)
        .line_start(number)
        .annotation(mark);
    Some(Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]))
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for PlanError {}
