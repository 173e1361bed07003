//! Landing some of a file's hunks.
//!
//! The text that they make takes the place of the job's. So the verifiers, the digest, the undo and
//! the base of a job that stays open all see what really lands.

use crate::change::{Change, Class};
use crate::changes::Changes;
use crate::error::Error;
use crate::found::Merge;
use crate::hunks::Splice;
use crate::merges::merged_mode;
use crate::node::{Delta, Node};
use crate::selection::Selection;
use crate::sensitive::{self, Effect};
use crate::three_way::{Merged, merge_text};
use pinion_gate::ProjectPath;

/// What [`Changes::take_choices`] replaced.
#[derive(Default)]
#[must_use]
pub struct WholeFiles(Vec<(Change, Delta, Option<Merge>)>);

/// The three sides of a file.
struct Texts {
    base: Vec<u8>,
    job: Vec<u8>,
    /// The project's, for a conflict.
    yours: Option<Vec<u8>>,
}

impl Texts {
    /// The base with `chosen`, which are in order.
    fn spliced(&self, chosen: &[Splice]) -> Option<Vec<u8>> {
        let [base, job] = [&self.base, &self.job]
            .map(|text| Vec::from_iter(text.split_inclusive(|&byte| byte == b'\n')));
        let (mut text, mut copied) = (Vec::new(), 0);
        for Splice { old, new } in chosen {
            text.extend(base.get(copied..old.start)?.concat());
            text.extend(job.get(new.clone())?.concat());
            copied = old.end;
        }
        text.extend(base.get(copied..)?.concat());
        Some(text)
    }

    /// `part` with the person's edit, unless the two overlap.
    fn merged(&self, part: &[u8]) -> Option<Vec<u8>> {
        match self.yours.as_ref().map(|yours| merge_text(&self.base, part, yours)) {
            None => Some(part.into()),
            Some(Some(Merged::Clean(text))) => Some(text),
            Some(_) => None,
        }
    }
}

impl Changes {
    /// Whether the hunks of `change` can land one by one. Those of a conflict are then merged, which
    /// needs the file at one path on all three sides.
    pub fn can_split(&self, change: &Change) -> bool {
        let (path, found) = (&change.path, &self.found);
        let is_file = |node: Option<&Node>| matches!(node, Some(Node::File { .. }));
        let is_in_place = change.moved_from.is_none() && is_file(self.project_version(path).node);
        is_file(self.job_version(path).node)
            && is_file(self.shown_base(change).and_then(|base| base.node))
            && !self.holds_secret(path)
            && (is_in_place || !change.conflict)
            && change.moved_from.as_ref().is_none_or(|from| !found.bases.contains_key(from))
    }

    /// For each of `hunks`, whether it overlaps the person's edit of the same file.
    pub fn overlaps(&self, change: &Change, hunks: &[Splice]) -> Result<Vec<bool>, Error> {
        if !change.conflict || self.found.merges.contains_key(&change.path) {
            return Ok(vec![false; hunks.len()]);
        }
        let texts = self.texts(change)?;
        let merged = |hunk| texts.merged(&texts.spliced(std::slice::from_ref(hunk))?);
        Ok(hunks.iter().map(|hunk| merged(hunk).is_none()).collect())
    }

    /// Cuts each file for which `selection` has hunks down to those. A refusal changes nothing.
    pub fn take_choices(&mut self, selection: &Selection) -> Result<WholeFiles, Error> {
        let mut whole = WholeFiles::default();
        for (path, chosen) in selection.hunks() {
            if let Err(error) = self.cut_down(path, chosen, &mut whole) {
                self.put_back(whole);
                return Err(error);
            }
        }
        Ok(whole)
    }

    /// Makes the files whole again, for another choice.
    pub fn put_back(&mut self, whole: WholeFiles) {
        for (change, delta, merge) in whole.0 {
            self.replace(change, delta, merge);
        }
    }

    /// Refuses if the project no longer has what the files that land were compared with.
    pub fn check_project(&self, selection: &Selection) -> Result<(), Error> {
        for (path, delta) in self.landing(selection)?.deltas {
            let is_comparable = match &delta.old {
                Some(Node::File { hash, .. }) => hash.is_some(),
                _ => !delta.only_folders() && delta.other_half().is_none(),
            };
            if is_comparable && self.project.node(&path)? != delta.old {
                return Err(Error::ProjectMoved(path));
            }
        }
        Ok(())
    }

    /// The same in two readings of a job only if all that a person was shown of `change` is.
    pub fn fingerprint(&self, change: &Change) -> String {
        let sides =
            (self.found.deltas.get(&change.path), self.shown_base(change).map(|it| it.node));
        let shown = (sides, change.why, change.conflict, &change.moved_from);
        pinion_fs::sha256(format!("{shown:?}").as_bytes())
    }

    fn cut_down(
        &mut self,
        path: &ProjectPath,
        chosen: &[Splice],
        whole: &mut WholeFiles,
    ) -> Result<(), Error> {
        let refuse = |why: &str| {
            pinion_error::Error::refusal(format!("the chosen hunks of {path} {why}"))
                .with_help("choose others, or take or skip the whole file")
        };
        let change = self.change(path).filter(|change| self.can_split(change)).cloned();
        let (Some(change), Some(delta)) = (change, self.found.deltas.get(path).cloned()) else {
            return Err(refuse("cannot land by themselves").into());
        };
        let texts = self.texts(&change)?;
        let part = texts.spliced(chosen).ok_or_else(|| refuse("do not fit it"))?;
        let landing = texts.merged(&part).ok_or_else(|| refuse("overlap your edit"))?;
        // A part can be what the whole is not.
        let before = texts.yours.as_ref().unwrap_or(&texts.base);
        if self.detector.newly_in(before, &landing) {
            return Err(refuse("would spell a secret").into());
        }
        if let Some(Effect::Held(why)) = sensitive::by_content(path, Some(before), Some(&landing))
            && change.class != Class::Sensitive
        {
            return Err(refuse(&format!("are sensitive without the others: {why}")).into());
        }
        let Some(Node::File { mode, .. }) = delta.new else { return Ok(()) };

        let (mut entry, mut merge) = (change.clone(), None);
        if change.conflict {
            let (job, yours) = (self.job_version(path), self.project_version(path));
            let mode = self.base_version(path).and_then(|base| merged_mode([base, job, yours]));
            let mode = mode.ok_or_else(|| refuse("come with another mode than yours"))?;
            let new = Some(self.found.copies.add_text(mode, landing));
            entry.merged_into = Some(path.clone());
            let (target, delta) = (path.clone(), Delta { new, ..delta.clone() });
            merge = Some(Merge { target, delta, secret: false, change: entry.clone() });
        }
        let new = Some(self.found.copies.add_text(mode, part));
        let earlier_merge = self.replace(entry, Delta { new, ..delta.clone() }, merge);
        whole.0.push((change, delta, earlier_merge));
        Ok(())
    }

    fn replace(&mut self, change: Change, delta: Delta, merge: Option<Merge>) -> Option<Merge> {
        let (path, found) = (change.path.clone(), &mut self.found);
        if let Ok(at) = found.entries.binary_search_by(|entry| entry.path.cmp(&path)) {
            found.entries[at] = change;
        }
        found.deltas.insert(path.clone(), delta);
        match merge {
            Some(merge) => found.merges.insert(path, merge),
            None => found.merges.remove(&path),
        }
    }

    fn texts(&self, change: &Change) -> Result<Texts, Error> {
        let path = &change.path;
        let moved = || Error::ProjectMoved(path.clone());
        let yours = || self.project_version(path).bytes()?.ok_or_else(moved);
        Ok(Texts {
            base: self.shown_base(change).ok_or_else(moved)?.bytes()?.ok_or_else(moved)?,
            job: self.job_version(path).bytes()?.ok_or_else(|| Error::JobMoved(path.clone()))?,
            yours: change.conflict.then(yours).transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hunks::{Hunk, hunks};

    /// The added and removed lines.
    fn edits(hunks: &[&Hunk]) -> Vec<(char, Vec<u8>)> {
        let lines = hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.sign != ' ');
        lines.map(|line| (line.sign, line.text.clone())).collect()
    }

    #[test]
    fn every_choice_of_hunks_makes_exactly_those_edits() {
        for (ending, last) in [("\n", "\n"), ("\r\n", "\r\n"), ("\n", "")] {
            let base: Vec<_> = (0..50).map(|line| format!("é {line}")).collect();
            let mut job = base.clone();
            job.push("at the end".into());
            job.drain(36..39);
            job[24] = "changed".into();
            job.splice(12..12, ["one".into(), "two".into()]);
            job.remove(0);
            let [base, job] = [base, job].map(|lines| (lines.join(ending) + last).into_bytes());
            let (all, texts) = (hunks(&base, &job), Texts { base, job, yours: None });
            assert_eq!(all.len(), 5);
            for choice in 0..32 {
                let chosen: Vec<_> =
                    (0..5).filter(|bit| choice >> bit & 1 == 1).map(|at| &all[at]).collect();
                let splices: Vec<_> = chosen.iter().map(|hunk| hunk.splice.clone()).collect();
                let made = hunks(&texts.base, &texts.spliced(&splices).unwrap());
                assert_eq!(edits(&Vec::from_iter(&made)), edits(&chosen), "{choice:b}");
            }
        }
    }
}
