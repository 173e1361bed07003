//! The commits as they land: on the person's latest, without what is skipped, and signed.

use super::history::{History, Route};
use super::review::SOME_FILE;
use crate::changes::Changes;
use crate::classify::{Facts, classify};
use crate::node::Delta;
use crate::selection::Selection;
use pinion_error::Error;
use pinion_gate::text::escape_bytes;
use pinion_git::{Change, Commit, Edit, Merged, Move, ObjectId, Signer, Version, index};
use std::collections::{BTreeMap, BTreeSet};

const OTHER_WAYS: &str = "bring the job up to date with `pinion sync`, or use `--branch NAME`";

/// What each of the job's commits has become. A submodule's are there for its parent to name.
pub(super) type Replacements = BTreeMap<ObjectId, ObjectId>;

pub(super) struct Replayed {
    pub commits: Vec<ObjectId>,
    /// `None` if nothing lands in this repository.
    pub step: Option<Move>,
    /// Holds the person's staged work, where it had to be merged with the commits.
    pub staged_tree: Option<ObjectId>,
}

impl History {
    pub fn replay(
        &self,
        route: &Route,
        changes: &Changes,
        selection: &Selection,
        signer: Option<&Signer>,
        replaced: &mut Replacements,
    ) -> Result<Replayed, Error> {
        let objects = &self.git.objects;
        let skipped = self.paths.iter().filter(|(_, path)| changes.leaves_out(path, selection));
        let skipped: Vec<_> = skipped.map(|(spelled, _)| spelled).collect();
        let is_moved =
            *route == Route::Commits && !(skipped.is_empty() && self.continues_the_persons()?);
        // Each commit's tree in the job's own history, as it is without what is skipped.
        let (mut trees, mut own, mut commits) = (BTreeMap::new(), Replacements::new(), Vec::new());
        let replacement = |own: &Replacements, id| match own.get(&id) {
            None if is_moved => self.person.commit,
            known => known.copied().or(Some(id)),
        };
        for &id in &self.commits {
            let old = objects.commit(id)?;
            let first = old.parents.first().copied();
            let known = first.and_then(|it| trees.get(&it).copied());
            let before = known.map_or_else(|| objects.tree_of(first), Ok)?;
            let links = self.replaced_submodules(old.tree, replaced)?;
            let kept = self.versions(before, skipped.iter().copied())?;
            let after = objects.edit(old.tree, &[&links[..], &kept].concat())?;
            trees.insert(id, after);

            let mut parents = Vec::new();
            let wanted = old.parents.iter().filter_map(|&parent| replacement(&own, parent));
            for parent in wanted.chain(self.person.commit.filter(|_| is_moved && first.is_none())) {
                parents.extend((!parents.contains(&parent)).then_some(parent));
            }
            let onto = objects.tree_of(parents.first().copied())?;
            // A replayed submodule has the person's commits already, so its new name wins.
            let before =
                objects.edit(before, &self.versions(onto, links.iter().map(|it| &it.0))?)?;
            let tree =
                if is_moved { self.merged(&old, [before, onto, after], changes)? } else { after };

            let was_empty = old.parents.len() < 2 && old.tree == objects.tree_of(first)?;
            let is_same = tree == old.tree && parents == old.parents;
            let new = match parents[..] {
                [parent] if tree == onto && !was_empty && !is_same => {
                    own.insert(id, parent);
                    continue;
                }
                _ if is_same && !(signer.is_some() && self.new.contains(&id)) => id,
                _ => self.write(old, tree, parents, signer)?,
            };
            own.insert(id, new);
            commits.push(new);
        }
        let tip = self.head.and_then(|head| replacement(&own, head));
        replaced.extend(own.into_iter().filter(|(old, new)| old != new));
        self.conclude(route, tip, commits)
    }

    /// Whether the person can move to the job's `HEAD` as it is, and neither lose a commit nor
    /// get one back that they dropped.
    fn continues_the_persons(&self) -> Result<bool, Error> {
        // A submodule that is on no branch goes wherever it is checked out.
        let is_loose = !self.job.repo.folder.is_root() && self.person.branch.is_none();
        if is_loose && self.person.commit == self.job.base {
            return Ok(true);
        }
        let mut below = BTreeSet::new();
        for &id in &self.commits {
            below.extend(self.git.objects.commit(id)?.parents);
        }
        let below = &below - &self.commits.iter().copied().collect();
        let Some(onto) = self.person.commit else { return Ok(below.is_empty()) };
        let mut is_within = below.contains(&onto);
        for &id in &below {
            is_within = is_within && self.git.is_ancestor(id, onto)?;
        }
        Ok(is_within)
    }

    fn versions<'a>(
        &self,
        tree: ObjectId,
        paths: impl Iterator<Item = &'a Vec<u8>>,
    ) -> Result<Vec<Edit>, Error> {
        paths.map(|path| Ok((path.clone(), self.git.objects.find(tree, path)?))).collect()
    }

    fn replaced_submodules(
        &self,
        tree: ObjectId,
        replaced: &Replacements,
    ) -> Result<Vec<Edit>, Error> {
        let renamed = |(path, version): Edit| {
            let version = version.filter(Version::is_submodule)?;
            Some((path, Some(Version { id: *replaced.get(&version.id)?, ..version })))
        };
        Ok(self.versions(tree, self.submodules.iter())?.into_iter().filter_map(renamed).collect())
    }

    fn merged(
        &self,
        commit: &Commit,
        [before, onto, after]: [ObjectId; 3],
        changes: &Changes,
    ) -> Result<ObjectId, Error> {
        let refusal = |what: String| {
            let subject = escape_bytes(commit.subject());
            Error::refusal(format!("the job's commit \"{subject}\" {what}")).with_help(OTHER_WAYS)
        };
        let tree = match self.git.merge(before, onto, after)? {
            Merged::Tree(tree) => tree,
            Merged::Conflict(path) => {
                return Err(refusal(format!("conflicts with yours in {}", escape_bytes(&path))));
            }
        };
        // Git follows a file that the person has moved, to a path that nobody has reviewed.
        for (path, change) in self.changed(onto, tree)? {
            let delta = Delta { old: Some(SOME_FILE), new: change.new.map(|_| SOME_FILE) };
            let class = classify(&changes.gate, &path, &delta, Facts::default());
            if class.held && !self.paths.contains_key(&change.path) {
                return Err(refusal(format!("would change {path}, which is held: {}", class.why)));
            }
        }
        Ok(tree)
    }

    fn write(
        &self,
        mut commit: Commit,
        tree: ObjectId,
        parents: Vec<ObjectId>,
        signer: Option<&Signer>,
    ) -> Result<ObjectId, Error> {
        (commit.tree, commit.parents) = (tree, parents);
        if let Some(who) = &self.committer {
            commit.committer = pinion_git::dated(Some(who));
        }
        let signature =
            signer.map(|it| it.sign(&commit.to_bytes(None), self.git.folder())).transpose()?;
        self.git.objects.write("commit", &commit.to_bytes(signature.as_deref()))
    }

    fn conclude(
        &self,
        route: &Route,
        tip: Option<ObjectId>,
        commits: Vec<ObjectId>,
    ) -> Result<Replayed, Error> {
        let (repo, who) = (&self.job.repo, self.committer.clone());
        let (step, staged_tree) = match (route.new_ref(), tip) {
            (Some(_), None) if repo.folder.is_root() => {
                return Err(Error::refusal("the job has nothing to make a branch of"));
            }
            (Some(name), Some(_)) if repo.folder.is_root() || tip != self.job.base => {
                (Some(Move::new(repo, Some(name), [None, tip], None, who)), None)
            }
            (None, Some(_)) if tip != self.person.commit => {
                let (staged, tree) = self.staged_after(tip)?;
                let (branch, ids) = (self.person.branch.clone(), [self.person.commit, tip]);
                (Some(Move::new(repo, branch, ids, Some(staged), who)), tree)
            }
            _ => (None, None),
        };
        step.iter().try_for_each(Move::check)?;
        Ok(Replayed { commits, step, staged_tree })
    }

    /// What changes in the person's index, so that they have the same work staged on top of `tip`.
    fn staged_after(
        &self,
        tip: Option<ObjectId>,
    ) -> Result<(Vec<Change>, Option<ObjectId>), Error> {
        let objects = &self.git.objects;
        let (old, new) = (objects.tree_of(self.person.commit)?, objects.tree_of(tip)?);
        let mut all = objects.changes(old, new)?;
        let staged = index::staged(&self.job.repo, all.iter().map(|it| &it.path[..]))?;
        let own = all.iter().zip(&staged).filter(|(it, staged)| ![it.old, it.new].contains(staged));
        let own: Vec<Edit> = own.map(|(it, staged)| (it.path.clone(), *staged)).collect();
        let merged = match self.git.merge(old, objects.edit(old, &own)?, new)? {
            Merged::Tree(tree) => tree,
            Merged::Conflict(path) => return Err(index::staged_in_the_way(&path)),
        };
        for (change, staged) in all.iter_mut().zip(staged) {
            (change.old, change.new) = (staged, objects.find(merged, &change.path)?);
        }
        all.retain(|it| it.old != it.new);
        Ok((all, (!own.is_empty()).then_some(merged)))
    }
}
