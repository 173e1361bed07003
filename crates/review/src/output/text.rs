//! Findings laid out as rustc lays out its errors.

use super::printable;
use crate::report::{Finding, FlowStep, Report, Severity};

impl Report {
    pub fn to_text(&self) -> String {
        let mut text: String = self.findings.iter().map(diagnostic).collect();
        for file in &self.not_reviewed {
            text +=
                &format!("not reviewed: {}: {}\n", printable(&file.path), printable(&file.reason));
        }
        if !self.not_reviewed.is_empty() {
            text += "help: read these yourself; fix them, or leave them out with --exclude\n";
        }
        for entry in &self.suppressed {
            let Finding { path, place, rule, .. } = &entry.finding;
            text += &format!(
                "suppressed: {}:{}: {rule}: {}\n",
                printable(path),
                place.line,
                printable(&entry.reason)
            );
        }
        for entry in &self.skipped {
            text += &format!("skipped: {}: {}\n", printable(&entry.path), entry.reason);
        }
        text + &self.summary() + "\n"
    }
}

fn diagnostic(finding: &Finding) -> String {
    let Finding { rule, place, fix, test, .. } = finding;
    let level = match finding.severity {
        Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Advisory => "note",
    };
    let pad = " ".repeat(place.line.to_string().len());
    let width = |characters| {
        printable(&place.code.chars().take(characters).collect::<String>()).chars().count()
    };
    let (start, end) = (width(place.marked.start), width(place.marked.end));
    let mut lines = vec![
        format!("{level}[{rule}]: {}", printable(&finding.message)),
        format!("{pad}--> {}:{}:{}", printable(&finding.path), place.line, place.column),
        format!("{pad} |"),
        format!("{} | {}", place.line, printable(&place.code)),
        format!("{pad} | {}{}", " ".repeat(start), "^".repeat(end.saturating_sub(start).max(1))),
    ];
    lines.extend(finding.flow.iter().map(|FlowStep { path, place }| {
        let file = if *path == finding.path { "line ".to_owned() } else { printable(path) + ":" };
        format!("{pad} = flow: {file}{}: {}", place.line, printable(&place.code))
    }));
    lines.extend([format!("{pad} = fix: {fix}"), format!("{pad} = test: {test}")]);
    lines.join("\n") + "\n\n"
}
