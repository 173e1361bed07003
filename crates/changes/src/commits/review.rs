//! The class of each change of each commit, whatever later commits did to it.

use super::history::History;
use super::stored_form::{LFS, file_mode, stored_form};
use crate::change::{Change, Class};
use crate::changes::Changes;
use crate::classify::{self, Facts};
use crate::links::Landed;
use crate::node::{Delta, Deltas, Node};
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_git::{ObjectId, Version};
use pinion_view::{BaseEntry, Workspace};

const IGNORED: &str = "committed, although git ignores it";

/// Stands for content that a class does not depend on.
pub(super) const SOME_FILE: Node = Node::File { mode: 0, size: 0, hash: None };

impl History {
    pub fn review(&mut self, changes: &Changes, view: &Workspace) -> Result<Vec<Change>, Error> {
        let (objects, mut steps) = (&self.git.objects, Vec::new());
        for &id in &self.commits {
            if self.new.contains(&id) && changes.detector.found_in(&objects.read(id)?) {
                return Err(Error::refusal(format!(
                    "the message of the job's commit {id} holds a secret"
                ))
                .with_help("reword it in the job, or land only the files with `pinion apply`"));
            }
            let commit = objects.commit(id)?;
            steps.push([objects.tree_of(commit.parents.first().copied())?, commit.tree]);
        }
        // A merge can undo what its second parent did, and differ in nothing from its first.
        let base = objects.tree_of(self.job.base)?;
        steps.push([base, objects.tree_of(self.head)?]);
        let mut found = self.classify(&steps, changes, view)?;
        self.hold_own_work(&mut found, &steps, changes, view)?;
        Ok(found)
    }

    /// Each of `steps` is a tree and the one that follows it.
    pub fn classify(
        &mut self,
        steps: &[[ObjectId; 2]],
        changes: &Changes,
        view: &Workspace,
    ) -> Result<Vec<Change>, Error> {
        let Changes { gate, project, detector, .. } = changes;
        let base = self.git.objects.tree_of(self.job.base)?;
        let persons = self.git.objects.tree_of(self.person.commit)?;
        let (mut found, mut deltas) = (Vec::new(), Deltas::new());
        for &[old, new] in steps {
            let list = self.changed(old, new)?;
            let compared = self.write_files(&list, changes)?.compared;
            for (path, change) in &list {
                self.paths.insert(change.path.clone(), path.clone());
                if change.new.is_some_and(|it| it.is_submodule()) {
                    self.submodules.insert(change.path.clone());
                }
                let old = self.git.objects.find(base, &change.path)?.map(|_| SOME_FILE);
                let new = compared
                    .get(path)
                    .map_or(change.new.map(|_| SOME_FILE), |it| it.delta.new.clone());
                deltas.insert(path.clone(), Delta { old, new });
            }
            let landed = Landed { root: gate.root(), project, deltas: &deltas };
            for (path, change) in &list {
                // Going back to what the person has, and had, changes nothing of theirs.
                let has =
                    |tree| self.git.objects.find(tree, &change.path).map(|it| it == change.new);
                let is_committed = has(persons)?;
                let is_theirs = is_committed && has(base)?;
                let Some(delta) = deltas.get(path).filter(|_| !is_theirs) else { continue };
                let is_named = delta.old.is_none() && detector.found_in(path.as_bytes());
                let is_ignored = delta.old.is_none() && view.is_ignored(path, Entry::File);
                let by_content = compared.get(path).and_then(|it| it.effect);
                let facts = Facts {
                    effect: classify::effect(&landed, path, delta, by_content)?,
                    secret: is_named || compared.get(path).is_some_and(|it| it.secret),
                    marked: compared.get(path).is_some_and(|it| it.marked),
                    stand_in: compared.get(path).is_some_and(|it| it.stand_in),
                    hidden: view.is_hidden(path),
                    suspect: changes.found.suspect.contains(path),
                    link: classify::link_fault(gate, &landed, path, delta)?,
                    ..Facts::default()
                };
                let change = classify::classify(gate, path, delta, facts);
                found.push(match is_ignored && !change.held {
                    // The person has made the same change since.
                    _ if is_committed && self.is_person_current => Change { held: false, ..change },
                    true => Change { class: Class::Unexpected, held: true, why: IGNORED, ..change },
                    false => change,
                });
            }
        }
        Ok(found)
    }

    /// The file that the job was given, as git would have stored it. `None` if that is not known.
    pub fn base_version(
        &mut self,
        path: &ProjectPath,
        view: &Workspace,
    ) -> Result<Option<Option<Version>>, Error> {
        self.stored_version(path, view.base_entry(path)?)
    }

    /// The same for any entry that the base has had.
    pub fn stored_version(
        &mut self,
        path: &ProjectPath,
        entry: BaseEntry,
    ) -> Result<Option<Option<Version>>, Error> {
        let (mode, content) = match entry {
            BaseEntry::Absent | BaseEntry::Folder { .. } | BaseEntry::Special => {
                return Ok(Some(None));
            }
            BaseEntry::Link { target: Some(target) } => (Version::LINK, target),
            BaseEntry::File { mode, size, content: Some(file) } => {
                let content = pinion_fs::read_start(rustix::fs::CWD, file, size);
                let content = content.context(format_args!("read {path}"))?;
                let Ok(stored) = self.stored_form(path, content)? else { return Ok(None) };
                (file_mode(mode), stored)
            }
            BaseEntry::Link { target: None } | BaseEntry::File { content: None, .. } => {
                return Ok(None);
            }
        };
        Ok(Some(Some(Version { mode, id: self.git.objects.write("blob", &content)? })))
    }

    /// What `git add` makes of a file's content, or the name of the filter that would have to run.
    pub fn stored_form(
        &mut self,
        path: &ProjectPath,
        content: Vec<u8>,
    ) -> Result<Result<Vec<u8>, String>, Error> {
        if let Some(filter) = self.storage.filter(path).filter(|name| name != LFS) {
            return Ok(Err(filter));
        }
        let (objects, job) = (&self.git.objects, &self.job);
        let committed = || objects.find(objects.tree_of(job.base)?, &job.repo.spell(path));
        stored_form(&mut self.storage, objects, path, content, committed).map(Ok)
    }
}
