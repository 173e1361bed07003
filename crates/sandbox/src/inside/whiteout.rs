//! An overlay's layer that hides paths.

use rustix::fs::{CWD, FileType, Mode, mknodat};
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::Path;
use std::{fs, io};

/// Makes the empty folder `layer` hide paths of `lower`, and look like it otherwise.
pub fn white_out(layer: &Path, lower: &OsStr, hidden: &[OsString]) -> io::Result<()> {
    let mut folders = std::collections::BTreeSet::from([Path::new("")]);
    for path in hidden.iter().map(Path::new) {
        if let Some(parent) = path.parent().filter(|parent| !folders.contains(parent)) {
            folders.extend(parent.ancestors());
            fs::create_dir_all(layer.join(parent))?;
        }
        mknodat(CWD, layer.join(path), FileType::CharacterDevice, Mode::empty(), 0)?;
    }
    for folder in folders.into_iter().rev() {
        let (like, folder) = (Path::new(lower).join(folder).metadata()?, layer.join(folder));
        // Only root has the ids of others.
        let _ = chown(&folder, Some(like.uid()), Some(like.gid()));
        fs::set_permissions(folder, like.permissions())?;
    }
    Ok(())
}
