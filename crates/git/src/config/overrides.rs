//! A verifier that runs git on a tree would run the commands in the tree's settings. They are
//! overruled from the environment, so that the files stay as they are for a verifier to judge.

use super::setting::{Setting, parse};
use rustix::fs::CWD;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

const MAX_FILES: usize = 256;
const MAX_BYTES: u64 = 1 << 20;
const ALWAYS: [(&str, &str); 3] =
    [("core.fsmonitor", ""), ("core.hooksPath", "/dev/null"), ("safe.directory", "*")];

/// Variables for git, given the repository's folders on the host.
pub fn overrides(git_folders: &[PathBuf]) -> Vec<(String, String)> {
    let Some(settings) = disarmed(git_folders) else {
        // Git refuses to run with this.
        return vec![("GIT_CONFIG_COUNT".into(), "the settings could not be checked".into())];
    };
    let mut env = vec![("GIT_CONFIG_COUNT".into(), settings.len().to_string())];
    for (number, (key, value)) in settings.into_iter().enumerate() {
        env.push((format!("GIT_CONFIG_KEY_{number}"), key));
        env.push((format!("GIT_CONFIG_VALUE_{number}"), value.into()));
    }
    env
}

/// Every include counts, whatever its condition.
fn disarmed(git_folders: &[PathBuf]) -> Option<BTreeMap<String, &'static str>> {
    let mut disarmed = BTreeMap::from(ALWAYS.map(|(key, value)| (key.to_owned(), value)));
    let names = ["config", "config.worktree"];
    let mut files: Vec<_> =
        git_folders.iter().flat_map(|it| names.map(|name| it.join(name))).collect();
    for _ in 0..MAX_FILES {
        let Some(file) = files.pop() else { return Some(disarmed) };
        let text = pinion_fs::read_start(CWD, &file, MAX_BYTES).unwrap_or_default();
        for setting in parse(&text).filter(|_| (text.len() as u64) < MAX_BYTES)? {
            if setting.section.starts_with("include") && setting.name == "path" {
                files.push(file.with_file_name("").join(OsStr::from_bytes(setting.text())));
            }
            if let Some(value) = harmless(&setting) {
                disarmed.insert(key(&setting)?, value);
            }
        }
    }
    None
}

fn key(Setting { section, subsection, name, .. }: &Setting) -> Option<String> {
    Some(match subsection {
        Some(middle) => format!("{section}.{}.{name}", str::from_utf8(middle).ok()?),
        None => format!("{section}.{name}"),
    })
}

/// The value that disarms a key which names a command. Where git needs one, it fails.
fn harmless(setting: &Setting) -> Option<&'static str> {
    match (&*setting.section, &*setting.name) {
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
