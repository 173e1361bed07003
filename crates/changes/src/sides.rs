//! The changed files as two folders of copies, for a program of the person's to compare.

use crate::changes::Changes;
use crate::error::Error;
use crate::node::Node;
use pinion_error::Context;
use pinion_gate::ProjectPath;
use std::fs;
use std::path::Path;

impl Changes {
    /// Writes the base's files into `before` and the job's into `after`, and returns the paths that
    /// are left out as secret or too large. Secrets that the base had are masked. Nothing is
    /// executable, and a link becomes a file that holds its target.
    pub fn write_sides(&self, before: &Path, after: &Path) -> Result<Vec<ProjectPath>, Error> {
        let is_copied = |node: &Node| matches!(node, Node::File { .. } | Node::Link { .. });
        let mut left_out = Vec::new();
        for path in self.entries().iter().filter(|it| self.can_land(it)).map(|it| &it.path) {
            let new = self.job_version(path).filter(is_copied);
            // Against the project's version, the person's own lines would show as removed.
            let old = self.base_version(path).unwrap_or(new.filter(|_| false)).filter(is_copied);
            let is_secret = self.holds_secret(path) || self.hidden.contains(path);
            let texts = if is_secret { None } else { old.bytes()?.zip(new.bytes()?) };
            let Some((old_text, new_text)) = texts else {
                left_out.push(path.clone());
                continue;
            };
            let masker = self.detector.masker_for(&old_text);
            for (side, version, text) in [(before, old, old_text), (after, new, new_text)] {
                if version.node.is_some() {
                    let file = side.join(path.as_path());
                    fs::create_dir_all(file.parent().unwrap_or(side))
                        .and_then(|()| fs::write(&file, masker.mask(&text)))
                        .context(format_args!("copy {path}"))?;
                }
            }
        }
        Ok(left_out)
    }
}
