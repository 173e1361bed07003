//! `pinion: allow(RULE) REASON` comments.

use crate::ir::{MARKER, Unit};
use crate::report::Finding;
use crate::rules::suppressions::{BAD, NEW};
use crate::rules::{RULES, guard_removed};

pub(crate) struct Suppression {
    pub rules: Vec<String>,
    pub reason: String,
    /// The line that it covers: its own, or the next if it stands alone.
    pub line: usize,
    /// What a comparison reports if the base lacks it.
    pub as_new: Finding,
}

/// A file's suppressions, and a finding for each malformed one.
pub(crate) fn read(unit: Unit) -> (Vec<Suppression>, Vec<Finding>) {
    let (mut good, mut bad) = (Vec::new(), Vec::new());
    for span in &unit.comments {
        let comment = unit.source.get(span.clone()).unwrap_or_default();
        let text = comment.trim_start_matches(['#', '/', '*', ' ', '\t']).trim_end_matches("*/");
        let Some(rest) =
            text.strip_prefix(MARKER).and_then(|rest| rest.trim_start().strip_prefix("allow"))
        else {
            continue;
        };
        match parse(rest) {
            Ok((rules, reason)) => {
                let own = unit.line_of(span.start);
                let before =
                    unit.source.get(unit.line_span(own).start..span.start).unwrap_or_default();
                let line = if before.trim().is_empty() { unit.line_of(span.end) + 1 } else { own };
                let message = format!("this change suppresses {}: {reason}", rules.join(", "));
                good.push(Suppression {
                    rules,
                    reason,
                    line,
                    as_new: Finding::new(&NEW, unit, span.clone(), message),
                });
            }
            Err(message) => bad.push(Finding::new(&BAD, unit, span.clone(), message)),
        }
    }
    (good, bad)
}

fn parse(text: &str) -> Result<(Vec<String>, String), String> {
    let inner = text.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
    let (list, reason) = inner.ok_or("this suppression names no rule, so it has no effect")?;
    let rules: Vec<String> = list.split(',').map(|id| id.trim().to_owned()).collect();
    let allowed = |id: &str| {
        RULES.iter().any(|rule| rule.id == id)
            && ![BAD.id, NEW.id, guard_removed::RULE.id].contains(&id)
    };
    if let Some(unknown) = rules.iter().find(|id| !allowed(id)) {
        return Err(format!("`{unknown}` is not a rule that can be suppressed"));
    }
    let reason = reason.trim_start_matches([':', '-', ' ']).trim();
    if !reason.contains(char::is_alphabetic) {
        return Err("this suppression gives no reason, so it has no effect".to_owned());
    }
    Ok((rules, reason.to_owned()))
}
