//! Files that Pinion has made from the repository's, and their mounts in the client's cell.

use crate::profile::Profile;
use crate::repository::File;
use pinion_error::{Context, Error};
use pinion_fs::Tree;
use pinion_local::cells::Scratch;
use pinion_sandbox::Mount;
use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// `own` gives the person's folder of a name. `view` is the job's, and lies at `root`.
pub fn mounts(
    profile: &Profile,
    own: impl Fn(&Path) -> Option<PathBuf>,
    (view, root): (&Tree, &Path),
    scratch: &mut Scratch,
) -> Result<Vec<Mount>, Error> {
    let mut tops = BTreeMap::<PathBuf, Vec<_>>::new();
    for (at, file) in &profile.staged {
        let covered = profile.covered.iter().find(|folder| at.starts_with(folder)).cloned();
        let shown =
            || Some(profile.folder.join(at.strip_prefix(&profile.folder).ok()?.iter().next()?));
        if let Some(top) = covered.or_else(shown)
            && let Ok(below) = at.strip_prefix(&top)
        {
            tops.entry(top).or_default().push((below, file));
        }
    }
    let mut mounts = Vec::new();
    for (top, files) in tops {
        // A mount point would be a change of the job's.
        if top.strip_prefix(root).is_ok_and(|below| !matches!(view.folder(below), Ok(Some(_)))) {
            continue;
        }
        let folder = scratch.folder()?;
        write(&folder, files)?;
        mounts.push(match top.strip_prefix(&profile.folder).ok().and_then(&own) {
            Some(persons) => Mount::layers(&[folder, persons], top),
            None => Mount::read_only(folder, top),
        });
    }
    Ok(mounts)
}

/// No cell may see `folder` yet.
pub fn write<'a>(
    folder: &Path,
    files: impl IntoIterator<Item = (&'a Path, &'a File)>,
) -> Result<(), Error> {
    for (below, file) in files {
        let path = folder.join(below);
        let mode = PermissionsExt::from_mode(if file.executable { 0o755 } else { 0o644 });
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, &file.content))
            .and_then(|()| std::fs::set_permissions(&path, mode))
            .context(format_args!("copy {}", below.display()))?;
    }
    Ok(())
}
