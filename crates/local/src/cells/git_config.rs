//! The few of the user's git settings that a job needs, to commit as they would.
//! The rest can hold tokens and name helpers that the job does not have.

use std::fs;
use std::path::{Path, PathBuf};

const HEADER: &str = "# Pinion copied these from your git settings.\n";
const PASSED: [&str; 7] = [
    "user.name",
    "user.email",
    "init.defaultbranch",
    "core.autocrlf",
    "core.eol",
    "pull.rebase",
    "safe.directory",
];

/// Writes `.gitconfig` into a new private home, if there is anything to pass on.
pub(super) fn seed(home: &Path, root: &Path, private: &Path) -> std::io::Result<()> {
    let xdg = std::env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let mut settings = Vec::new();
    for file in [xdg.join("git/config"), home.join(".gitconfig")] {
        read(&file, home, root, 0, &mut settings);
    }
    let mut text = String::new();
    for (key, value) in settings.iter().filter(|(key, _)| PASSED.contains(&key.as_str())) {
        let (section, name) = key.split_once('.').unwrap_or_default();
        text.push_str(&format!("[{section}]\n\t{name} = {value}\n"));
    }
    let named = settings.iter().rfind(|(key, _)| key == "core.excludesfile");
    if let Ok(rules) =
        fs::read(named.map_or(xdg.join("git/ignore"), |(_, path)| expand(path, home, home)))
    {
        fs::write(private.join(".gitignore_global"), [HEADER.as_bytes(), &rules].concat())?;
        text.push_str("[core]\n\texcludesfile = ~/.gitignore_global\n");
    }
    if text.is_empty() {
        Ok(())
    } else {
        fs::write(private.join(".gitconfig"), format!("{HEADER}{text}"))
    }
}

/// Whether this is a file that [`seed`] wrote, by its name.
pub(super) fn is_ours(path: &Path) -> bool {
    let written = |file: &fs::Metadata| {
        file.is_file()
            && file.created().ok().zip(file.modified().ok()).is_some_and(|(born, changed)| {
                changed.duration_since(born).unwrap_or_default().as_millis() < 5
            })
    };
    (path.ends_with("home/.gitconfig") || path.ends_with("home/.gitignore_global"))
        && path.symlink_metadata().is_ok_and(|file| written(&file))
        && fs::read(path).is_ok_and(|text| text.starts_with(HEADER.as_bytes()))
}

/// Collects `section.key` and the value as it is spelled, following includes.
fn read(file: &Path, home: &Path, root: &Path, depth: u32, settings: &mut Vec<(String, String)>) {
    let Some(bytes) = fs::read(file).ok().filter(|_| depth < 8) else { return };
    let folder = file.parent().unwrap_or(home);
    let mut section = String::new();
    for mut line in
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().map(str::trim)
    {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let condition = header.split_once("\"gitdir:").or(header.split_once("\"gitdir/i:"));
            let applies = condition.is_some_and(|(_, pattern)| {
                root.join(".git").starts_with(expand(
                    pattern.trim_end_matches(['"', '*']),
                    home,
                    folder,
                ))
            });
            section = if applies { "include".into() } else { header.trim().to_ascii_lowercase() };
            line = rest;
        }
        let Some((name, value)) = line.split_once('=') else { continue };
        let (key, value) =
            (format!("{section}.{}", name.trim().to_ascii_lowercase()), value.trim());
        if key == "include.path" {
            read(&expand(value, home, folder), home, root, depth + 1, settings);
        } else if !value.ends_with('\\') {
            settings.push((key, value.into()));
        }
    }
}

fn expand(path: &str, home: &Path, folder: &Path) -> PathBuf {
    let path = path.trim_matches('"');
    path.strip_prefix("~/").map_or(folder.join(path), |rest| home.join(rest))
}
