//! What is wrong with a plan, and where.

use crate::text::{escape_block, escape_line};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use pinion_error::Error;
use std::fmt;
use std::ops::Range;

/// Why a plan was refused.
#[derive(Clone, Debug)]
pub struct PlanError {
    cause: String,
    help: Option<String>,
    span: Option<Range<usize>>,
}

impl PlanError {
    pub(crate) fn new(fault: Error, span: Option<Range<usize>>) -> Self {
        Self { cause: escape_block(fault.cause()), help: fault.help().map(escape_block), span }
    }

    /// The error as a person reads it, safe to print: the cause, the place underlined, the fix.
    /// `name` is the plan's file name and `text` its content.
    pub fn render(&self, name: &str, text: &str) -> String {
        self.locate(name, text).to_string()
    }

    /// What [`render`](Self::render) shows, with the fix apart.
    #[doc(hidden)]
    pub fn locate(&self, name: &str, text: &str) -> Error {
        let name = escape_line(name);
        let place = self.span.clone().and_then(|span| underline(&name, &super::tidy(text), span));
        let place = place.unwrap_or_else(|| format!(" --> {name}"));
        self.with_cause(&format!("{}\n{place}", self.cause))
    }

    fn with_cause(&self, cause: &str) -> Error {
        self.help.iter().fold(Error::new(cause), Error::with_help)
    }
}

#[doc(hidden)]
impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        error.with_cause(&error.cause)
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
        self.with_cause(&self.cause).fmt(f)
    }
}

impl std::error::Error for PlanError {}
