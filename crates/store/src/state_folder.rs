//! The state folder, which holds pins and jobs.

use pinion_error::Error;
use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Where the environment puts the state folder.
pub fn named(here: &Path, home: &Path) -> PathBuf {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(folder) = set("PINION_STATE_DIR") {
        // A client's configuration passes `~` on unexpanded.
        return folder
            .strip_prefix("~")
            .map_or_else(|_| here.join(&folder), |rest| home.join(rest));
    }
    let base = set("XDG_STATE_HOME").filter(|folder| folder.is_absolute());
    base.unwrap_or_else(|| home.join(".local/state")).join("pinion")
}

/// Checks the folder, makes it if need be, and returns its real path.
pub fn open(named: &Path, root: &Path) -> Result<PathBuf, Error> {
    let state = resolve(named);
    let refuse = |cause: &str, help: &str| {
        Error::new(format!("the state folder {} {cause}", named.display())).with_help(help)
    };
    if state.starts_with(root) {
        return Err(refuse(
            &format!("is inside the project {}", root.display()),
            "run Pinion in the project's own folder, or set PINION_STATE_DIR to a folder outside it",
        ));
    }
    let elsewhere = "set PINION_STATE_DIR to a new folder of your own";
    let unusable = |error: io::Error| refuse(&format!("cannot be used: {error}"), elsewhere);
    let found = fs::metadata(&state)
        .or_else(|_| create(&state).and_then(|()| fs::metadata(&state)))
        .map_err(unusable)?;
    if !found.is_dir() {
        return Err(refuse("is not a folder", elsewhere));
    }
    if found.uid() != rustix::process::geteuid().as_raw() {
        return Err(refuse("belongs to another user", elsewhere));
    }
    if found.mode() & 0o077 != 0 && !make_private(&state).map_err(unusable)? {
        let help = format!("run `chmod 700` on it, or {elsewhere}");
        return Err(refuse("is not private: other users can open it", &help));
    }
    Ok(state)
}

pub fn create(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// A folder fresh from `mkdir` is closed rather than refused: nothing in it was read or planted.
fn make_private(state: &Path) -> io::Result<bool> {
    let is_empty = fs::read_dir(state)?.next().is_none();
    let mode = fs::metadata(state)?.mode();
    if is_empty && mode & 0o002 == 0 {
        fs::set_permissions(state, fs::Permissions::from_mode(0o700))?;
        return Ok(true);
    }
    // Another Pinion may just have closed and filled it.
    Ok(mode & 0o077 == 0)
}

/// Where an absolute path leads, even if its last parts or a link's target do not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().ok().or_else(|| pinion_fs::real_path(path)).unwrap_or_else(|| path.into())
}
