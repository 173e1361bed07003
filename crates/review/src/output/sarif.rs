//! SARIF 2.1.0.

use serde_json::{Value, json};

use crate::report::{Finding, Place, Report, Severity};
use crate::rules::RULES;

impl Report {
    pub fn to_sarif(&self) -> Value {
        let rules = RULES.iter().map(|rule| {
            json!({
                "id": rule.id,
                "shortDescription": { "text": rule.summary },
                "help": { "text": format!("Fix: {}. Test: {}.", rule.fix, rule.test) },
                "defaultConfiguration": { "level": level(rule.severity) },
            })
        });
        let found = self.findings.iter().map(|finding| result(finding, None));
        let suppressed =
            self.suppressed.iter().map(|entry| result(&entry.finding, Some(&entry.reason)));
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
                "results": found.chain(suppressed).collect::<Vec<_>>(),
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

/// Brackets would make a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn result(finding: &Finding, reason: Option<&str>) -> Value {
    let location = |place: &Place| {
        json!({ "physicalLocation": {
            "artifactLocation": { "uri": uri(&finding.path) },
            "region": { "startLine": place.line, "startColumn": place.column },
        } })
    };
    let mut result = json!({
        "ruleId": finding.rule,
        "level": level(finding.severity),
        "message": message(&finding.message),
        "locations": [location(&finding.place)],
    });
    if !finding.flow.is_empty() {
        let steps: Vec<_> = finding
            .flow
            .iter()
            .chain([&finding.place])
            .map(|step| json!({ "location": location(step) }))
            .collect();
        result["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps }] }]);
    }
    if let Some(reason) = reason {
        result["suppressions"] = json!([{ "kind": "inSource", "justification": reason }]);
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
