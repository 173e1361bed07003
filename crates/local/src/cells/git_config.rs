//! The user's git settings in a job's private home.

use pinion_git::{HOME_FILES, HOME_HEADER, home_files};
use std::fs;
use std::path::Path;

/// Writes into a new private home whatever there is to pass on.
pub(super) fn seed(home: &Path, root: &Path, private: &Path) -> std::io::Result<()> {
    home_files(home, root).iter().try_for_each(|(name, text)| fs::write(private.join(name), text))
}

/// Whether this is a file that [`seed`] wrote, by its name.
pub(super) fn is_ours(path: &Path) -> bool {
    let written = |file: &fs::Metadata| {
        file.is_file()
            && file.created().ok().zip(file.modified().ok()).is_some_and(|(born, changed)| {
                changed.duration_since(born).unwrap_or_default().as_millis() < 5
            })
    };
    HOME_FILES.iter().any(|name| path.ends_with(Path::new("home").join(name)))
        && path.symlink_metadata().is_ok_and(|file| written(&file))
        && fs::read(path).is_ok_and(|text| text.starts_with(HOME_HEADER.as_bytes()))
}
