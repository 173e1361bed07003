//! A client's own rules for commands see only the ticket, so the person is told that they rest.

use super::Setting;
use crate::Client;
use crate::settings::{Settings, read_text};
use std::path::PathBuf;

/// A file of the person's that forbids some command.
pub fn idle_rules(setting: &Setting<'_>) -> Option<PathBuf> {
    let saying = |folder: &str, words: &[&str]| {
        let files = setting.own.join(folder).read_dir().ok()?.flatten().map(|entry| entry.path());
        files.filter(|file| file.is_file()).find(|file| {
            read_text(file).is_ok_and(|text| words.iter().all(|word| text.contains(word)))
        })
    };
    match setting.client {
        Client::Claude => {
            let file = setting.own.join("settings.json");
            let denied = Settings::read(&file).ok()?.get(&["permissions", "deny"])?.to_string();
            denied.contains("\"Bash(").then_some(file)
        }
        Client::Codex => saying("rules", &["forbidden"]),
        Client::Gemini => saying("policies", &["deny", "command"]),
    }
}
