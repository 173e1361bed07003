//! What is wrong with a plan, and where.

use std::fmt;
use std::ops::Range;

/// Why a plan was refused.
#[derive(Clone, Debug)]
pub struct PlanError {
    message: String,
    span: Option<Range<usize>>,
}

impl PlanError {
    pub(crate) fn new(message: impl Into<String>, span: Option<Range<usize>>) -> Self {
        Self { message: message.into(), span }
    }

    /// The error as a person reads it. `name` is the plan's file name and `text` its content.
    pub fn render(&self, name: &str, text: &str) -> String {
        let before = self.span.as_ref().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("{name}:{}: {}", before.matches('\n').count() + 1, self.message)
    }
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for PlanError {}
