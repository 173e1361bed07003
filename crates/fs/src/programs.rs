//! Finding a program that the project can neither supply nor swap.

use crate::links::passes_through;
use rustix::fs::{Access, access};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The person's `PATH`, less every folder that is relative, missing, or reached through the project.
pub struct SearchPath {
    root: PathBuf,
    folders: Vec<PathBuf>,
}

impl SearchPath {
    /// `root` is the project's, free of links.
    pub fn outside(root: &Path) -> Self {
        Self::of(&env::var_os("PATH").unwrap_or_default(), root)
    }

    fn of(path: &OsStr, root: &Path) -> Self {
        let folders = env::split_paths(path).filter(|it| is_outside(it, root) && it.is_dir());
        Self { root: root.into(), folders: folders.collect() }
    }

    /// The first program of that name to which no step leads through the project.
    /// A name with a slash is not searched for, and must be absolute.
    pub fn find(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        let name = name.as_ref();
        let fits = |file: &PathBuf| {
            is_outside(file, &self.root) && file.is_file() && access(file, Access::EXEC_OK).is_ok()
        };
        if name.as_os_str().as_bytes().contains(&b'/') {
            return Some(name.to_path_buf()).filter(fits);
        }
        self.folders.iter().map(|folder| folder.join(name)).find(fits)
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The `PATH` for a program that was found. An empty one would mean the current folder.
    pub fn joined(&self) -> OsString {
        let joined = env::join_paths(&self.folders).ok().filter(|path| !path.is_empty());
        joined.unwrap_or_else(|| "/usr/bin:/bin".into())
    }
}

fn is_outside(path: &Path, root: &Path) -> bool {
    path.is_absolute() && !passes_through(path, root)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn no_step_to_a_program_leads_through_the_project() {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let at = |path: &str| base.join(path);
        for folder in ["app/bin", "app-tools", "plain", "links", "other"] {
            fs::create_dir_all(at(folder)).unwrap();
            let (file, mode) =
                (at(folder).join("tool"), if folder == "plain" { 0o644 } else { 0o755 });
            fs::write(&file, "").unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        }
        for (link, target) in [
            ("into", "app/bin"),
            ("app/out", "../other"),
            ("through", "app/out"),
            ("links/inside", "../app/bin/tool"),
            ("links/in-and-out", "../app/out/tool"),
            ("links/sound", "../other/tool"),
        ] {
            symlink(target, at(link)).unwrap();
        }
        let refused = ["app/bin", "into", "app/out", "through", "app/../other", "missing"].map(at);
        let kept = ["plain", "app-tools", "links"].map(at);
        let relative = ["", "."].map(PathBuf::from);
        let all = env::join_paths(relative.iter().chain(&refused).chain(&kept)).unwrap();
        let path = SearchPath::of(&all, &at("app"));

        assert_eq!(path.folders(), &kept[..]);
        assert_eq!(path.find("tool"), Some(at("app-tools/tool")));
        assert_eq!(path.find("sound"), Some(at("links/sound")));
        assert_eq!(path.find(at("other/tool")), Some(at("other/tool")));
        for name in ["inside", "in-and-out", "./tool", "../other/tool", ""] {
            assert_eq!(path.find(name), None, "{name}");
        }
        assert_eq!(path.find(at("through/tool")), None);
        assert_eq!(SearchPath::of(OsStr::new(""), &at("app")).joined(), "/usr/bin:/bin");
    }
}
