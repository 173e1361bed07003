//! The rules. Each has one file here, one entry in `docs/review.md`, and examples in
//! `tests/examples/`.

pub(crate) mod cap_not_pinned;
mod cwd_import_shadow;
pub(crate) mod default_shared_runner;
mod env_forwarded;
mod exit_code_unchecked;
mod fail_open;
mod failed_fetch_empty;
mod first_word_allowlist;
pub(crate) mod guard_removed;
mod invisible_text;
mod literal_secret;
mod loop_nominal_bound;
mod loop_unbounded;
mod mcp_unpinned;
mod model_output_executed;
mod model_url_fetched;
mod no_timeout;
mod outsider_prompt;
mod permissions_off;
mod prompt_in_repo;
mod redirects_followed;
mod retry_on_empty;
mod secret_in_reply;
mod substring_host_check;
pub(crate) mod suppressions;
mod unbounded_reply;
mod unchecked_reply;
mod unrecorded_host;

use crate::facts::Facts;
use crate::ir::{Node, Unit};
use crate::report::{Finding, Place, Severity};
use std::ops::Range;

/// One kind of defect.
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
    /// The smallest change that removes the defect.
    pub fix: &'static str,
    /// The test to require before merging.
    pub test: &'static str,
    pub(crate) check: for<'a> fn(&Facts<'a>) -> Vec<Hit<'a>>,
}

impl Finding {
    pub(crate) fn new(rule: &Rule, unit: Unit, span: Range<usize>, message: String) -> Self {
        let written = unit.source.get(span.clone()).unwrap_or_default();
        let anchor =
            written.chars().filter(|c| !c.is_whitespace() && !matches!(c, '"' | '\'' | ',' | ';'));
        Self {
            rule: rule.id,
            path: unit.path.clone(),
            place: Place::of(unit, span),
            severity: rule.severity,
            message,
            flow: Vec::new(),
            fix: rule.fix,
            test: rule.test,
            function: String::new(),
            anchor: anchor.take(400).collect(),
        }
    }
}

/// Every rule.
pub const RULES: &[&Rule] = &[
    &env_forwarded::RULE,
    &model_output_executed::RULE,
    &model_url_fetched::RULE,
    &default_shared_runner::RULE,
    &fail_open::RULE,
    &cwd_import_shadow::RULE,
    &loop_unbounded::RULE,
    &loop_nominal_bound::RULE,
    &substring_host_check::RULE,
    &secret_in_reply::RULE,
    &permissions_off::RULE,
    &literal_secret::RULE,
    &invisible_text::RULE,
    &outsider_prompt::RULE,
    &mcp_unpinned::RULE,
    &no_timeout::RULE,
    &redirects_followed::RULE,
    &retry_on_empty::RULE,
    &exit_code_unchecked::RULE,
    &failed_fetch_empty::RULE,
    &prompt_in_repo::RULE,
    &unchecked_reply::RULE,
    &unbounded_reply::RULE,
    &unrecorded_host::RULE,
    &first_word_allowlist::RULE,
    &cap_not_pinned::RULE,
    &guard_removed::RULE,
    &suppressions::BAD,
    &suppressions::NEW,
];

/// The rules that read agents' settings, instructions and workflows.
pub(crate) const SETTINGS_RULES: &[&Rule] = &[
    &permissions_off::RULE,
    &fail_open::RULE,
    &literal_secret::RULE,
    &invisible_text::RULE,
    &outsider_prompt::RULE,
    &mcp_unpinned::RULE,
];

/// A place where a rule fired.
pub(crate) struct Hit<'a> {
    pub at: Node<'a>,
    pub message: String,
    /// How the value or the control got there, earliest first.
    pub flow: Vec<Node<'a>>,
    /// Where the defect comes from, which may carry its suppression too.
    pub cause: Option<Node<'a>>,
}

impl<'a> Hit<'a> {
    pub fn new(at: Node<'a>, message: impl Into<String>, flow: Vec<Node<'a>>) -> Self {
        Self { at, message: message.into(), flow, cause: None }
    }

    /// A defect that is written at the start of `flow`, and acts at `at`.
    pub fn caused(at: Node<'a>, message: impl Into<String>, flow: Vec<Node<'a>>) -> Self {
        Self { cause: flow.first().copied(), ..Self::new(at, message, flow) }
    }
}
