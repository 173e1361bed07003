//! A report, for a terminal, a program, a code host or a review note.

mod markdown;
mod sarif;
mod text;

use serde_json::{Value, json};

use crate::report::{Report, Severity};

impl Report {
    /// The report as JSON, with the format's version.
    pub fn to_json(&self) -> Value {
        let mut value = json!({ "version": 1 });
        if let (Some(fields), Value::Object(own)) = (value.as_object_mut(), json!(self)) {
            fields.extend(own);
        }
        value
    }

    /// The closing sentences, which never call code safe.
    fn summary(&self) -> String {
        let count = |severity| self.findings.iter().filter(|f| f.severity == severity).count();
        let files = counted(self.files_reviewed, "file");
        let mut text = match self.findings.len() {
            0 => format!(
                "No findings in {files}. These rules look for a few known defects, so the code still needs reading."
            ),
            all => format!(
                "{} in {files}: {} high, {} medium, {} advisory.",
                counted(all, "finding"),
                count(Severity::High),
                count(Severity::Medium),
                count(Severity::Advisory)
            ),
        };
        if !self.suppressed.is_empty() {
            text += &format!(" {} suppressed.", counted(self.suppressed.len(), "finding"));
        }
        if !self.not_reviewed.is_empty() {
            text += &format!(" {} not reviewed.", counted(self.not_reviewed.len(), "file"));
        }
        text
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Shows control, invisible and bidirectional characters as escapes.
fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '\t' => shown.push(' '),
            _ if pinion_gate::text::misleads(c) => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
}
