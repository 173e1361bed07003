//! SARIF 2.1.0, as GitHub's code scanning reads it.

use serde_json::{Value, json};

use crate::report::{Finding, Place, Report, Severity};
use crate::rules::RULES;

impl Report {
    pub fn to_sarif(&self) -> Value {
        let rules = RULES.iter().map(|rule| {
            json!({
                "id": rule.id,
                "shortDescription": { "text": rule.summary },
                "fullDescription": { "text": format!("{}. To fix it, {}.", rule.summary, rule.fix) },
                "properties": { "tags": ["security"], "security-severity": score(rule.severity) },
                "help": { "text": format!("Fix: {}. Test: {}.", rule.fix, rule.test) },
                "defaultConfiguration": { "level": level(rule.severity) },
            })
        });
        // GitHub ignores `suppressions`, and would open an alert for each of these as a result.
        let suppressed = self.suppressed.iter().map(|entry| {
            let mut result = result(&entry.finding);
            result["suppressions"] = json!([{ "kind": "inSource", "justification": entry.reason }]);
            result
        });
        let unread = self.not_reviewed.iter().map(|file| {
            json!({
                "level": "error",
                "message": message(&format!("not reviewed: {}", file.reason)),
                "locations": [{ "physicalLocation": { "artifactLocation": { "uri": uri(&file.path) } } }],
            })
        });
        let driver = json!({ "name": "pinion", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>() });
        json!({
            "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": driver },
                "columnKind": "unicodeCodePoints",
                "invocations": [{
                    "executionSuccessful": self.not_reviewed.is_empty(),
                    "toolExecutionNotifications": unread.collect::<Vec<_>>(),
                }],
                "results": self.findings.iter().map(result).collect::<Vec<_>>(),
                "properties": { "suppressedResults": suppressed.collect::<Vec<_>>() },
            }],
        })
    }
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::High => "error",
        Severity::Medium => "warning",
        Severity::Advisory => "note",
    }
}

/// GitHub calls a score from 7 high, from 4 medium, and below that low.
fn score(severity: Severity) -> &'static str {
    match severity {
        Severity::High => "8.0",
        Severity::Medium => "5.0",
        Severity::Advisory => "2.0",
    }
}

/// Brackets would make a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn location(path: &str, place: &Place) -> Value {
    let (line, end) = (place.line, place.column + place.marked.len().max(1));
    json!({ "physicalLocation": {
        "artifactLocation": { "uri": uri(path) },
        "region": { "startLine": line, "startColumn": place.column, "endLine": line, "endColumn": end },
    } })
}

fn result(finding: &Finding) -> Value {
    let mut result = json!({
        "ruleId": finding.rule,
        "level": level(finding.severity),
        "message": message(&finding.message),
        "locations": [location(&finding.path, &finding.place)],
    });
    if !finding.flow.is_empty() {
        let steps = finding.flow.iter().map(|step| (&step.path, &step.place));
        let steps = steps.chain([(&finding.path, &finding.place)]);
        let steps: Vec<_> =
            steps.map(|(path, place)| json!({ "location": location(path, place) })).collect();
        result["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps }] }]);
    }
    result
}

fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(char::from(byte));
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}
