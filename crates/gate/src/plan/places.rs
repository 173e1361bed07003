//! Finds where a key or a list's entry stands in a plan's text.

use std::ops::Range;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The places in one plan. A key is spelled like `stage`, `shell.allow[2]`,
/// `shell.command[0].hosts[1]` or `network.resolve.docs.example.com`; entries count from 0.
#[derive(Debug, Default)]
pub struct Places {
    spans: std::collections::HashMap<String, Range<usize>>,
    line_ends: Vec<usize>,
}

impl Places {
    /// Text that is not TOML has no places.
    pub fn new(text: &str) -> Self {
        let text = super::tidy(text);
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        let mut places = Self { line_ends, ..Self::default() };
        if let Ok(document) = DeTable::parse(&text) {
            places.add_table("", document.get_ref(), 0);
        }
        places
    }

    /// The line, from 1, where the key's value or the table starts. `None` if it is not written.
    pub fn line(&self, key: &str) -> Option<usize> {
        let start = self.span(key)?.start;
        Some(self.line_ends.partition_point(|&end| end < start) + 1)
    }

    pub(super) fn span(&self, key: &str) -> Option<Range<usize>> {
        self.spans.get(key).cloned()
    }

    fn add_table(&mut self, prefix: &str, table: &DeTable<'_>, depth: usize) {
        for (name, value) in table {
            // A host is found by the spelling that `Host` displays.
            let host = name.get_ref().parse::<crate::Host>().ok();
            let name = match host.filter(|_| prefix == "network.resolve.") {
                Some(host) => host.to_string(),
                None => name.get_ref().to_string(),
            };
            self.add(format!("{prefix}{name}"), value, depth);
        }
    }

    fn add(&mut self, key: String, value: &Spanned<DeValue<'_>>, depth: usize) {
        match value.get_ref() {
            // No valid plan goes deeper, or has longer keys.
            _ if depth > 4 || key.len() > 512 => return,
            DeValue::Table(table) => self.add_table(&format!("{key}."), table, depth + 1),
            DeValue::Array(entries) => {
                for (index, entry) in entries.iter().enumerate() {
                    self.add(format!("{key}[{index}]"), entry, depth + 1);
                }
            }
            _ => {}
        }
        self.spans.insert(key, value.span());
    }
}
