//! A verifier that runs git on the tree would run the commands in the tree's git settings. They are
//! overruled from the environment, so that the files stay as they are for a verifier to judge.

use super::small_file;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 64;

/// Variables for git, given the repository's folders on the host.
pub fn overrides(git_folders: &[PathBuf]) -> Vec<(String, String)> {
    let mut settings = BTreeMap::from(
        [("core.fsmonitor", ""), ("core.hooksPath", "/dev/null"), ("safe.directory", "*")]
            .map(|(key, value)| (key.to_owned(), value)),
    );
    let names = ["config", "config.worktree"];
    let mut files: Vec<_> =
        git_folders.iter().flat_map(|it| names.map(|name| it.join(name))).collect();
    for _ in 0..MAX_FILES {
        let Some(file) = files.pop() else { break };
        let text = small_file(&file).unwrap_or_default();
        for (key, value) in entries(&String::from_utf8_lossy(&text)) {
            if key.starts_with("include") && key.ends_with(".path") {
                files.push(file.parent().unwrap_or(Path::new("/")).join(value));
            }
            settings.extend(harmless(&key).map(|value| (key, value)));
        }
    }
    let mut env = vec![("GIT_CONFIG_COUNT".into(), settings.len().to_string())];
    for (number, (key, value)) in settings.into_iter().enumerate() {
        env.push((format!("GIT_CONFIG_KEY_{number}"), key));
        env.push((format!("GIT_CONFIG_VALUE_{number}"), value.into()));
    }
    env
}

/// The value that disarms a key which names a command. Where git needs one, it fails.
fn harmless(key: &str) -> Option<&'static str> {
    match (key.split('.').next()?, key.rsplit('.').next()?) {
        ("filter", "clean" | "smudge" | "process") => Some(""),
        ("filter", "required") => Some("false"),
        ("diff", "textconv") => Some("cat"),
        ("diff", "external" | "command") | ("gpg", "program") | ("merge", "driver") => {
            Some("false")
        }
        ("core", "sshcommand" | "alternaterefscommand") | ("remote", "uploadpack") => Some("false"),
        _ => None,
    }
}

/// `section.subsection.name`, and the value as it is spelled.
fn entries(text: &str) -> Vec<(String, String)> {
    let (mut section, mut entries) = (String::new(), Vec::new());
    for mut line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let quoted = header.split_once('"').filter(|(name, _)| !name.contains(']'));
            let quoted = quoted.and_then(|(name, rest)| Some((name, rest.split_once("\"]")?)));
            (section, line) = match (quoted, header.split_once(']')) {
                (Some((name, (sub, rest))), _) => {
                    (format!("{}.{}", name.trim().to_lowercase(), sub.replace('\\', "")), rest)
                }
                (None, Some((name, rest))) => (name.trim().to_lowercase(), rest),
                (None, None) => continue,
            };
        }
        if let Some((name, value)) = line.split_once('=') {
            let key = format!("{section}.{}", name.trim().to_lowercase());
            entries.push((key, value.trim().trim_matches('"').into()));
        }
    }
    entries
}
