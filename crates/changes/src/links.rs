//! Where a link would lead once changes have landed.

use crate::error::Error;
use crate::node::{Deltas, Node};
use crate::tree::Tree;
use pinion_gate::ProjectPath;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// The project as it would be after `deltas`.
pub(crate) struct Landed<'a> {
    pub root: &'a Path,
    pub project: &'a Tree,
    pub deltas: &'a Deltas,
}

pub(crate) enum End {
    Inside(ProjectPath),
    /// Passes through some place outside the project, where anything may stand.
    Outside,
    Loop,
}

impl Landed<'_> {
    /// Follows every link in `path`. A missing part is taken for a folder, as it may become one.
    pub fn follow(&self, path: &ProjectPath) -> Result<End, Error> {
        let mut here = ProjectPath::root();
        let mut ahead: Vec<Vec<u8>> = path.parts().rev().map(Vec::from).collect();
        let mut followed = 0;
        while let Some(name) = ahead.pop() {
            let next = if name == b".." { here.parent() } else { here.join(&name) };
            let Some(next) = next else { return Ok(End::Outside) };
            let Some(target) = self.target(&next)? else {
                here = next;
                continue;
            };
            followed += 1;
            if followed > MAX_LINKS {
                return Ok(End::Loop);
            }
            let mut names = parts(&target);
            if target.starts_with(b"/") {
                if !parts(self.root.as_os_str().as_bytes()).all(|part| names.next() == Some(part)) {
                    return Ok(End::Outside);
                }
                here = ProjectPath::root();
            }
            ahead.extend(names.rev().map(Vec::from));
        }
        Ok(End::Inside(here))
    }

    fn target(&self, path: &ProjectPath) -> Result<Option<Vec<u8>>, Error> {
        let node = match self.deltas.get(path) {
            Some(delta) => delta.new.clone(),
            // No file has so long a name, and asking would be an error.
            None if path.parts().any(|part| part.len() > 255) => None,
            None => self.project.glance(path)?,
        };
        Ok(match node {
            Some(Node::Link { target }) => Some(target),
            _ => None,
        })
    }
}

fn parts(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|part| !matches!(*part, b"" | b"."))
}
