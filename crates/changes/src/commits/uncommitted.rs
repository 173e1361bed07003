//! One more commit, of what the job left uncommitted and nothing of the person's.

use super::history::History;
use super::own_work::hold_as_own_work;
use super::stored_form::file_mode;
use crate::change::{Change, Class};
use crate::changes::Changes;
use crate::landing::Source;
use crate::node::{self, Node, ancestors, is_leaf};
use crate::selection::Selection;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_git::{Commit, Edit, LfsPointer, Merged, ObjectId, Version};
use pinion_view::Workspace;
use std::collections::BTreeSet;

/// A repository within this one, and the commit that its branch gets.
type Inner = (ProjectPath, Option<ObjectId>);

impl History {
    /// Gives the classes of what the commit changes.
    pub fn add_uncommitted(
        &mut self,
        changes: &Changes,
        view: &Workspace,
        selection: &Selection,
        inner: &[Inner],
        message: &str,
    ) -> Result<Vec<Change>, Error> {
        let tree = self.git.objects.tree_of(self.head)?;
        let (mut edits, mut own_work) =
            (self.submodule_edits(tree, changes, inner)?, BTreeSet::new());
        for path in self.candidates(changes, view, selection, inner) {
            let spelled = self.job.repo.spell(&path);
            let committed = self.git.objects.find(tree, &spelled)?;
            if self.is_in_submodule(tree, &path)? {
                continue;
            }
            let given = self.base_version(&path, view)?;
            let Some(mut new) = self.job_version(&path, changes, given)? else { continue };
            // A mode that the job left alone stays as it is committed.
            if let (Some(new), Some(Some(given)), Some(committed)) = (&mut new, given, committed)
                && new.mode == given.mode
                && ![new.mode, committed.mode].contains(&Version::LINK)
            {
                new.mode = committed.mode;
            }
            let is_untouched = new == committed || self.paths.contains_key(&spelled);
            if let Some(given) =
                given.filter(|it| !is_untouched && it.map(|it| it.id) != committed.map(|it| it.id))
            {
                let with = |version| self.git.objects.edit(tree, &[(spelled.clone(), version)]);
                match self.git.merge(with(given)?, tree, with(new)?)? {
                    Merged::Tree(merged) => new = self.git.objects.find(merged, &spelled)?,
                    Merged::Conflict(_) => drop(own_work.insert(path)),
                }
            }
            edits.extend((new != committed).then_some((spelled, new)));
        }
        let whole = self.git.objects.edit(tree, &edits)?;
        if whole == tree {
            return Ok(Vec::new());
        }
        let who = pinion_git::dated(self.committer.as_deref());
        let commit = Commit::new(whole, Vec::from_iter(self.head), &who, message.as_bytes());
        let id = self.git.objects.write("commit", &commit.to_bytes(None))?;
        self.commits.push(id);
        self.new.insert(id);
        self.head = Some(id);
        let mut found = self.classify(&[[tree, whole]], changes, view)?;
        hold_as_own_work(&mut found, &own_work);
        Ok(found)
    }

    /// What the job changed, and what it committed and may then have changed back.
    fn candidates(
        &self,
        changes: &Changes,
        view: &Workspace,
        selection: &Selection,
        inner: &[Inner],
    ) -> BTreeSet<ProjectPath> {
        let is_read =
            |path| changes.found.deltas.get(path).is_some_and(|it| it.other_half().is_none());
        let changed = changes.entries().iter().filter(|it| is_read(&it.path));
        let changed =
            changed.filter(|it| it.class != Class::Scratch || selection.accepts(&it.path));
        let committed = self.paths.values().filter(|path| {
            changes.change(path).is_none()
                && !view.is_hidden(path)
                && !view.is_ignored(path, Entry::File)
        });
        let is_here = |path: &&ProjectPath| {
            path.starts_with(&self.job.repo.folder)
                && !inner.iter().any(|(it, _)| path.starts_with(it))
        };
        let all = changed.map(|it| &it.path).chain(committed).filter(is_here);
        all.filter(|path| !changes.leaves_out(path, selection)).cloned().collect()
    }

    fn is_in_submodule(&self, tree: ObjectId, path: &ProjectPath) -> Result<bool, Error> {
        let repo = &self.job.repo;
        for path in
            [path.clone()].into_iter().chain(ancestors(path)).take_while(|it| *it != repo.folder)
        {
            if self.git.objects.find(tree, &repo.spell(&path))?.is_some_and(|it| it.is_submodule())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each submodule is recorded at its branch, or not at all if the job removed it.
    fn submodule_edits(
        &self,
        tree: ObjectId,
        changes: &Changes,
        inner: &[Inner],
    ) -> Result<Vec<Edit>, Error> {
        let repo = &self.job.repo;
        let folders = changes.found.repos.iter().map(|it| &it.repo.folder);
        let is_removed =
            |it: &&ProjectPath| changes.found.deltas.get(*it).is_some_and(|it| it.removes_folder());
        let removed = folders.filter(is_removed).map(|folder| (folder.clone(), None));
        let mut edits = Vec::new();
        for (folder, head) in inner.iter().cloned().chain(removed) {
            let spelled = repo.spell(&folder);
            if folder.starts_with(&repo.folder)
                && self.git.objects.find(tree, &spelled)?.is_some_and(|it| it.is_submodule())
            {
                edits.push((spelled, head.map(|id| Version { mode: Version::SUBMODULE, id })));
            }
        }
        Ok(edits)
    }

    /// The job's file as git would store it. `None` if that is not known.
    fn job_version(
        &mut self,
        path: &ProjectPath,
        changes: &Changes,
        given: Option<Option<Version>>,
    ) -> Result<Option<Option<Version>>, Error> {
        let node = match changes.found.deltas.get(path) {
            Some(delta) => delta.new.clone(),
            // It is no change, so it is what the project has, or what the job was given.
            None => match changes.job.node(path)? {
                None if is_leaf(&changes.project.unhashed(path)?) => return Ok(given),
                node => node,
            },
        };
        let (mode, content) = match &node {
            Some(Node::Link { target }) => (Version::LINK, target.clone()),
            Some(node @ Node::File { mode, hash, .. }) => {
                let content = node::content(&changes.open(path, node)?, node);
                let content = content.context(format_args!("read {path}"))?;
                let content = content.ok_or_else(|| crate::Error::JobMoved(path.clone()))?;
                let stored = self.stored_form(path, content)?.map_err(|filter| {
                    Error::refusal(format!(
                        "{path} needs git's filter \"{filter}\", which runs only in the job"
                    ))
                    .with_help("commit it in the job, or leave it out with --skip")
                });
                let stored = match stored {
                    // The job has committed it, and there is no telling whether it differs.
                    Err(_) if self.paths.contains_key(&self.job.repo.spell(path)) => {
                        return Ok(None);
                    }
                    stored => stored?,
                };
                if let Some(pointer) =
                    LfsPointer::parse(&stored).filter(|it| Some(&it.oid) == hash.as_ref())
                {
                    self.keep_lfs(&pointer, &changes.open(path, node)?)?;
                }
                (file_mode(*mode), stored)
            }
            _ => return Ok(Some(None)),
        };
        Ok(Some(Some(Version { mode, id: self.git.objects.write("blob", &content)? })))
    }
}
