//! Where a path leads. The caller reads each link, so the tree may be real, mounted or imagined.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

/// As many links as Linux follows in one path.
const MAX_LINKS: u32 = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolved {
    /// The path from the root, free of links. It is empty for the root itself.
    Inside(PathBuf),
    /// It passes through a place outside the root, where anything may stand.
    Outside,
    Loop,
}

/// Follows every link in `path`, which starts at `root`. `link_at` gets a path from the root, and
/// gives the target if a link is there. Parts that do not exist stay as they are spelled.
pub fn resolve<E>(
    root: &Path,
    path: &Path,
    mut link_at: impl FnMut(&Path) -> Result<Option<PathBuf>, E>,
) -> Result<Resolved, E> {
    let (mut here, mut links) = (PathBuf::new(), 0);
    let mut ahead: Vec<OsString> = steps(path).collect();
    while let Some(step) = ahead.pop() {
        if step == ".." {
            if !here.pop() && root.parent().is_some() {
                return Ok(Resolved::Outside);
            }
            continue;
        }
        here.push(step);
        let Some(target) = link_at(&here)? else { continue };
        links += 1;
        if links > MAX_LINKS {
            return Ok(Resolved::Loop);
        }
        here.pop();
        if target.is_relative() {
            ahead.extend(steps(&target));
        } else if let Ok(below) = target.strip_prefix(root) {
            here.clear();
            ahead.extend(steps(below));
        } else {
            return Ok(Resolved::Outside);
        }
    }
    Ok(Resolved::Inside(here))
}

/// The last first.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    let is_step = |part: &Component| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(is_step).map(|part| part.as_os_str().into())
}

/// Where an absolute path of this machine leads, even if its last parts or a link's target do not
/// exist yet. `None` for a loop.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let top = Path::new("/");
    let link_at = |place: &Path| Ok::<_, Infallible>(top.join(place).read_link().ok());
    match resolve(top, path, link_at) {
        Ok(Resolved::Inside(real)) => Some(top.join(real).components().collect()),
        _ => None,
    }
}

/// Whether `folder`, which is free of links, has a say in what `path` is: some step on the way
/// there lies in it, even if a link leads out again or the rest does not exist yet.
pub fn passes_through(path: &Path, folder: &Path) -> bool {
    let top = Path::new("/");
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let link_at = |place: &Path| {
        let place = top.join(place);
        if place.starts_with(folder) { Err(()) } else { Ok(place.read_link().ok()) }
    };
    path.starts_with(folder) || resolve(top, &path, link_at).is_err()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_until_they_leave_the_root() {
        let links = [("a/up", ".."), ("abs", "/p/a"), ("out", "/q"), ("loop", "loop")];
        let link_at = |place: &Path| {
            let found = links.iter().find(|(at, _)| Path::new(at) == place);
            Ok::<_, Infallible>(found.map(|(_, target)| target.into()))
        };
        for (path, end) in [
            ("a/up/abs/new", Resolved::Inside("a/new".into())),
            ("abs/..", Resolved::Inside("".into())),
            ("a/up/../p", Resolved::Outside),
            ("out/x", Resolved::Outside),
            ("loop", Resolved::Loop),
        ] {
            assert_eq!(resolve(Path::new("/p"), Path::new(path), link_at), Ok(end), "{path}");
        }
    }
}
