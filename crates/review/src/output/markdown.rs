//! The decision table for a review note: what to trust, what to revert, what to test next.

use super::printable;
use crate::report::{Finding, Report, Severity};

impl Report {
    pub fn to_markdown(&self) -> String {
        let mut rows = Vec::new();
        let change = |f: &Finding| {
            format!("{}:{}: {} (`{}`)", cell(&f.path), f.place.line, cell(&f.message), f.rule)
        };
        for finding in &self.findings {
            let (trust, revert) = match finding.severity {
                Severity::Advisory => ("Not yet", "No".to_owned()),
                _ => ("No", format!("Yes, or {}", cell(finding.fix))),
            };
            rows.push([change(finding), trust.into(), revert, cell(finding.test)]);
        }
        for entry in &self.suppressed {
            let trust = format!("Only if this holds: {}", cell(&entry.reason));
            rows.push([change(&entry.finding), trust, "No".into(), cell(entry.finding.test)]);
        }
        for file in &self.not_reviewed {
            let change = format!("{}: not reviewed: {}", cell(&file.path), cell(&file.reason));
            rows.push([change, "No".into(), "Unknown".into(), "a person reads it".into()]);
        }
        for cap in &self.pinned_caps {
            let change = format!("{}:{}: the cap {}", cell(&cap.path), cap.line, cell(&cap.name));
            let trust = format!("Yes, if {} asserts it", cell(&cap.test_path));
            rows.push([change, trust, "No".into(), "input one past the cap".into()]);
        }
        let mut text = String::new();
        if !rows.is_empty() {
            text += "| Change | Trust | Revert | Test next |\n|---|---|---|---|\n";
            text.extend(rows.iter().map(|row| format!("| {} |\n", row.join(" | "))));
            text += "\n";
        }
        text + &self.summary() + "\n"
    }
}

/// Text from the tree stays text: it cannot end the cell, or start markup, a link or a mention.
fn cell(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).replace("://", ":\u{0}//").chars() {
        match c {
            '\u{0}' => escaped.push('\\'),
            '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '@' | '#' | '$' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped
}
