//! The user's git settings, for a job's private home.

use crate::config::{self, Config, Setting};
use crate::repo::Repo;
use crate::text::read;
use std::path::Path;

/// Each of the files starts with this.
pub const HOME_HEADER: &str = "# Pinion copied these from your git settings.\n";
pub const HOME_FILES: [&str; 3] = [".gitconfig", ".gitignore_global", ".gitattributes_global"];

/// Each file's name and content. Conditional includes are judged for the project at `root`.
pub fn home_files(home: &Path, root: &Path) -> Vec<(&'static str, Vec<u8>)> {
    let repo = Repo::around(root);
    // A repository could name any file of the person's as its ignore file.
    let user = repo.map_or_else(|| Config::load(home, None), |it| it.settings(home)).of_user();
    let mut settings: Vec<_> =
        user.settings().iter().cloned().filter_map(config::from_elsewhere).collect();
    let [config_file, ignore_file, attributes_file] = HOME_FILES;
    let mut files = Vec::new();
    for (key, default, name) in [
        ("core.excludesfile", "ignore", ignore_file),
        ("core.attributesfile", "attributes", attributes_file),
    ] {
        if let Some(text) = read(&home.join(user.file(key, default))) {
            files.push((name, text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).to_vec()));
            settings.push(Setting::new(key, format!("~/{name}")));
        }
    }
    files.extend((!settings.is_empty()).then(|| (config_file, config::write(&settings))));
    files.into_iter().map(|(name, text)| (name, [HOME_HEADER.as_bytes(), &text].concat())).collect()
}
