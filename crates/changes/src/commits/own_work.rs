//! Uncommitted work of the person's that the job's commits took along, as `git add -A` does.

use super::history::History;
use crate::change::Change;
use crate::changes::Changes;
use crate::kept_base;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{ObjectId, Version};
use pinion_view::{BaseEntry, Workspace};
use std::collections::BTreeSet;

const OWN_WORK: &str = "the job's commit has work of yours that you had not committed";
const TAKEN_BACK: &str = "the job's commit may have work of yours that you have since taken back";

/// A file's content, or `None` where there is no file.
type Blob = Option<ObjectId>;

impl History {
    /// Each of `steps` is a tree and the one that follows it.
    pub fn hold_own_work(
        &mut self,
        found: &mut [Change],
        steps: &[[ObjectId; 2]],
        changes: &Changes,
        view: &Workspace,
    ) -> Result<(), Error> {
        let base = self.git.objects.tree_of(self.job.base)?;
        let persons = self.git.objects.tree_of(self.person.commit)?;
        let mut kept = kept_base::steps(&changes.job_dir)?;
        let free: BTreeSet<_> =
            found.iter().filter(|it| !it.held).map(|it| it.path.clone()).collect();
        let (mut own_work, mut taken_back) = (BTreeSet::new(), BTreeSet::new());
        for path in free {
            let spelled = self.job.repo.spell(&path);
            if self.submodules.contains(&spelled) {
                continue;
            }
            let Some(given) = self.base_version(&path, view)? else { continue };
            let find = |tree| self.git.objects.find(tree, &spelled);
            let versions = [find(base)?, find(persons)?];
            if versions.iter().flatten().any(Version::is_submodule) {
                continue;
            }
            let (given, committed) = (blob(given), versions.map(blob));
            let applies = kept.remove(&path).unwrap_or_default();
            let landed = self.landed_by_keep(&path, &applies, &committed)?;
            let known = [committed.as_slice(), landed.as_slice()].concat();
            // What the person did to the file after such an apply is in none of the commits.
            if !landed.is_empty() && !self.has_other_blob(&spelled, steps, &known)? {
                continue;
            }
            let earlier = kept_base::earlier(given, applies, |entry| {
                Ok(self.stored_version(&path, entry)?.map(blob))
            })?;
            if !committed.iter().any(|it| *it == given || earlier.contains(it)) {
                own_work.insert(path);
            } else if earlier.is_empty()
                && view.has_later_base(&path)?
                && self.has_other_blob(&spelled, steps, &committed)?
            {
                // The job followed a stash or a removal, so only its commits still have the work.
                taken_back.insert(path);
            }
        }
        hold_as_own_work(found, &own_work);
        hold(found, &taken_back, TAKEN_BACK);
        Ok(())
    }

    /// The versions that `apply --keep` landed, and that only the job's work separates from a
    /// `committed` one. `applies` has the latest first.
    fn landed_by_keep(
        &mut self,
        path: &ProjectPath,
        applies: &[[BaseEntry; 2]],
        committed: &[Blob],
    ) -> Result<Vec<Blob>, Error> {
        let mut landed = Vec::<Blob>::new();
        for [before, after] in applies.iter().rev().cloned() {
            let before = self.stored_version(path, before)?.map(blob);
            if before.is_some_and(|it| committed.contains(&it) || landed.contains(&it)) {
                landed.extend(self.stored_version(path, after)?.map(blob));
            }
        }
        Ok(landed)
    }

    /// Whether one of `steps` gives the file content that is not among `known`.
    fn has_other_blob(
        &self,
        spelled: &[u8],
        steps: &[[ObjectId; 2]],
        known: &[Blob],
    ) -> Result<bool, Error> {
        for &[old, new] in steps {
            let content = blob(self.git.objects.find(new, spelled)?);
            if !known.contains(&content) && content != blob(self.git.objects.find(old, spelled)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn blob(version: Option<Version>) -> Blob {
    version.map(|it| it.id)
}

pub(super) fn hold_as_own_work(found: &mut [Change], paths: &BTreeSet<ProjectPath>) {
    hold(found, paths, OWN_WORK);
}

fn hold(found: &mut [Change], paths: &BTreeSet<ProjectPath>, why: &'static str) {
    for change in found.iter_mut().filter(|it| !it.held && paths.contains(&it.path)) {
        (change.held, change.why) = (true, why);
    }
}
