//! Uncommitted work of the person's that the job took out of its files, as `git stash` does.

use super::base_commit::BaseCommit;
use super::traces::Traces;
use crate::change::{Change, Class, INSIDE_WRITE, Kind};
use crate::changes::Changes;
use crate::node::Node;
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_view::{JobRepo, Workspace};
use std::collections::BTreeMap;

const REVERTED: &str = "it takes back your uncommitted work";
const STASHED: &str = "it may take back your uncommitted work: the job stashed or reset files";
const SYNCED: &str = "it may take back work of yours that was uncommitted when the job got it";
const UNSAVED: &str = "it takes back a save of yours that the runner was sent";
const BESIDE_UNSAVED: &str = "it may take back a save of yours, as another change of the job does";
const UNCHECKED: &str = "it may take back your uncommitted work: your repository has lost the \
                         job's base commit; restore that, or check this change and accept it";

impl Changes {
    /// Holds each change that removes uncommitted work of the person's, merged or not.
    pub(crate) fn hold_taken_back(&mut self, view: &Workspace) -> Result<(), Error> {
        let mut reasons = BTreeMap::new();
        for job in &self.found.repos {
            reasons.extend(self.taken_back_in(job, view)?);
        }
        let lost = self.lost_saves()?;
        for path in lost.restored {
            reasons.entry(path).or_insert(UNSAVED);
        }
        for path in self.taken_back_before_sync()? {
            reasons.entry(path).or_insert(SYNCED);
        }
        let mut doubtful = lost.doubtful;
        doubtful.retain(|path| !reasons.contains_key(path));
        reasons.extend(doubtful.iter().map(|path| (path.clone(), BESIDE_UNSAVED)));
        self.found.doubtful = doubtful;
        let merged = self.found.merges.values_mut().map(|merge| &mut merge.change);
        for change in self.found.entries.iter_mut().chain(merged) {
            if let Some(&why) = reasons.get(&change.path)
                && (!change.held || change.why == INSIDE_WRITE)
            {
                (change.held, change.why) = (true, why);
            }
        }
        let unchecked = reasons.iter().filter(|(_, why)| **why == UNCHECKED);
        self.found.unchecked = unchecked.map(|(path, _)| path.clone()).collect();
        self.found.taken_back = reasons.into_keys().collect();
        Ok(())
    }

    /// The held paths whose hold a sync could wipe out.
    pub(crate) fn at_stake_in_sync(&self) -> impl Iterator<Item = &ProjectPath> {
        self.found.taken_back.difference(&self.found.doubtful)
    }

    /// Whether `text` is the job's version of such a file.
    pub fn takes_back(&self, text: &[u8]) -> bool {
        self.at_stake_in_sync().any(|path| match self.job_version(path).node {
            Some(Node::File { size, hash: Some(hash), .. }) => {
                *size == text.len() as u64 && *hash == pinion_fs::sha256(text)
            }
            _ => false,
        })
    }

    fn taken_back_in(
        &self,
        job: &JobRepo,
        view: &Workspace,
    ) -> Result<BTreeMap<ProjectPath, &'static str>, Error> {
        let (files, mut reasons) = (self.changed_files(job), BTreeMap::new());
        if files.is_empty() {
            return Ok(reasons);
        }
        let traces = Traces::of(job);
        let checked_out = traces.checked_out(job);
        let Some(mut commit) = BaseCommit::open(self, job, checked_out, &files, view.home())?
        else {
            let had = files.iter().filter(|it| job.base.is_some() && it.kind != Kind::Added);
            return Ok(had.map(|it| (it.path.clone(), UNCHECKED)).collect());
        };
        if commit.is_stand_in {
            for Change { path, .. } in files {
                if commit.has_persons_work(path)? || commit.is_restored(path)? {
                    reasons.insert(path.clone(), UNCHECKED);
                }
            }
            return Ok(reasons);
        }
        for Change { path, .. } in &files {
            if commit.is_restored(path)? || commit.is_checked_out_over(path)? {
                reasons.insert(path.clone(), REVERTED);
            }
        }
        // With no such sign, it is ordinary work to delete or rewrite what the person left.
        let is_sure = !reasons.is_empty() || traces.stash.is_some_and(|id| !commit.is_known(id));
        let has_reset = traces.has_reset();
        for Change { path, kind, .. } in files {
            let is_lost = match kind {
                _ if reasons.contains_key(path) || self.found.moves.contains_key(path) => false,
                Kind::Modified | Kind::Deleted if is_sure => commit.lacks_persons_work(path)?,
                Kind::Modified if has_reset => commit.undoes_an_edit(path)?,
                _ => false,
            };
            if is_lost {
                reasons.insert(path.clone(), STASHED);
            }
        }
        Ok(reasons)
    }

    /// The changes that the job itself made in this repository, and in none within it.
    fn changed_files(&self, job: &JobRepo) -> Vec<&Change> {
        let is_here = |path: &ProjectPath| {
            let folders = self.found.repos.iter().map(|it| &it.repo.folder);
            let around = folders.filter(|folder| path.starts_with(folder));
            around.max_by_key(|folder| folder.as_bytes().len()) == Some(&job.repo.folder)
        };
        let is_read = |path: &ProjectPath| {
            !self.hidden.contains(path)
                && self.found.deltas.get(path).is_some_and(|it| it.other_half().is_none())
        };
        let real = self.entries().iter().filter(|it| it.class != Class::Scratch);
        real.filter(|it| is_read(&it.path) && is_here(&it.path)).collect()
    }
}
