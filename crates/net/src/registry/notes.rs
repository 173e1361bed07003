//! What a command's answer says of its requests, since few tools show a server's words.

use pinion_fs::locked;
use std::sync::{Arc, Mutex};

const MAX_KEPT: usize = 1000;
const MAX_SHOWN: usize = 5;

#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<Note>>>);

#[derive(PartialEq)]
struct Note {
    /// The package of which a release was withheld. Most such notes concern nobody.
    package: Option<String>,
    text: String,
}

impl Notes {
    pub fn add(&self, package: Option<&str>, text: &str) {
        let note = Note { package: package.map(folded), text: text.into() };
        let mut notes = locked(&self.0);
        if notes.len() < MAX_KEPT && !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Forgets all, and returns those that explain `command`, or its `output` if it failed.
    pub fn take(&self, command: &str, output: Option<&str>) -> Vec<String> {
        let notes = std::mem::take(&mut *locked(&self.0));
        if notes.is_empty() {
            return Vec::new();
        }
        let said = folded(&[command, output.unwrap_or_default()].join("\n"));
        let matters = |note: &Note| match &note.package {
            Some(package) => said.contains(package),
            None => output.is_some(),
        };
        let mut texts: Vec<_> = notes.into_iter().filter(matters).map(|note| note.text).collect();
        texts.sort();
        texts.dedup();
        texts.truncate(MAX_SHOWN);
        texts
    }
}

/// Tools spell one name in several ways.
fn folded(text: &str) -> String {
    text.to_ascii_lowercase().replace(['_', '.'], "-").replace('!', "")
}
