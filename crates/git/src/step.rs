//! Moves a job's git state on to a later commit of the person's, and keeps what else the job has.

use crate::folder::Folders;
use crate::id::ObjectId;
use crate::index::{Entry, Index};
use crate::objects::{self, Change};
use crate::refs::{self, Position, Refs, Store, Target, Updates};
use crate::repo::Repo;
use crate::text::MAX_TEXT_BYTES;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use std::io;
use std::path::Path;

const REMOTE_REFS: &[u8] = b"refs/remotes/";
const TAGS: &[u8] = b"refs/tags/";

/// From one commit to another, on one branch.
pub struct Step {
    repo: Repo,
    objects: objects::Store,
    from: Position,
    to: ObjectId,
    changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    Moved,
    /// The job's git is at work. Nothing changed, and a later try may succeed.
    Locked,
    /// The job has left the old commit, or has staged one of the paths. Nothing changed.
    Diverged,
}

impl Step {
    /// `kept` is where [`keep_objects`](crate::keep_objects) holds what `git gc` may have removed.
    pub fn between(
        repo: &Repo,
        kept: Option<&Path>,
        from: Option<ObjectId>,
        to: &Position,
    ) -> Result<Self, Error> {
        let mut folders = objects::object_folders(&repo.common_dir);
        let copies = |kept| folders.iter().map(|it| objects::kept_folder(kept, it)).collect();
        folders.extend::<Vec<_>>(kept.map(copies).unwrap_or_default());
        let objects = objects::Store::open(folders);
        let commit = to.commit.ok_or_else(|| Error::new("the branch has no commit"))?;
        let changes = objects::changes(&objects, from, commit).ok_or_else(|| {
            Error::new(format!("could not compare commit {commit} with the job's"))
                .with_help("`git fsck` tells whether the repository lacks objects")
        })?;
        let from = Position { branch: to.branch.clone(), commit: from, busy: false };
        Ok(Self { repo: repo.clone(), objects, from, to: commit, changes })
    }

    /// The project's files, links and submodules that differ between the two commits.
    pub fn paths(&self) -> Vec<ProjectPath> {
        self.changes.iter().filter_map(|change| self.repo.in_project(&change.path)).collect()
    }

    /// Whether the job is still at the old commit, and has staged none of the paths.
    pub fn is_open_to(&self, job: &Folders) -> Result<bool, Error> {
        let (index, _) = Index::read(&job.own, self.to.hash).context("read the job's index")?;
        Ok(job.position()? == self.from && self.moved(index, &|_| None).is_some())
    }

    /// Changes the job's index and branch under git's own locks. The files are the caller's.
    pub fn take(&self, job: &Folders, hidden: &[ProjectPath]) -> Result<Taken, Error> {
        let step = "move the job to the new commit";
        let (store, name) = match &self.from.branch {
            Some(branch) => (Store::of(&job.common), &branch[..]),
            None => (Store::of(&job.own), &b"HEAD"[..]),
        };
        let locks = (job.own.lock("index").context(step)?, store.lock(name).context(step)?);
        let (Some(index_lock), Some(ref_lock)) = locks else { return Ok(Taken::Locked) };
        if job.position()? != self.from {
            return Ok(Taken::Diverged);
        }
        let person = Folders::of(&self.repo)?;
        let (theirs, _) = Index::read(&person.own, self.to.hash).context("read git's index")?;
        let (index, written) = Index::read(&job.own, self.to.hash).context(step)?;
        let Some(mut index) = self.moved(index, &|path| theirs.get(path).copied()) else {
            return Ok(Taken::Diverged);
        };
        index.skip(self.repo.absent(hidden));
        // Git reads every file that is no older than the index, so the index keeps its time.
        // It goes first: if the branch then fails to move, the step can be taken again.
        index_lock.commit(&index.to_bytes(), written).context(step)?;
        store.set_locked(ref_lock, name, self.to).context(step)?;
        // The job has moved, and is only less up to date without these.
        let _ = bring_fetched(&person, job);
        Ok(Taken::Moved)
    }

    /// The job's index at the new commit. `theirs` gives the person's entries, for their times.
    fn moved(&self, mut index: Index, theirs: &dyn Fn(&[u8]) -> Option<Entry>) -> Option<Index> {
        for change in &self.changes {
            let Change { path, new, .. } = change;
            if self.is_staged(&index, change) {
                return None;
            }
            let was_skipped = index.get(path).is_some_and(Entry::is_skipped);
            let entry = new.map(|new| {
                let known = theirs(path);
                let mut entry = known.filter(|it| it.version() == new).unwrap_or(Entry::new(new));
                if known.map_or(was_skipped, |it| it.is_skipped()) {
                    entry.skip();
                }
                entry
            });
            index.set(path, entry);
        }
        self.changes.iter().all(|change| has_room(&index, change)).then_some(index)
    }

    fn is_staged(&self, index: &Index, Change { path, old, new }: &Change) -> bool {
        let staged = index.get(path).map(Entry::version);
        let is_unmerged = staged.is_none() && index.first_from(path) == Some(path);
        // The person had staged this version when the job began, and went on editing.
        let is_the_persons = || {
            let pair = staged.zip(*new);
            pair.is_some_and(|(staged, new)| staged.mode == new.mode && self.objects.has(staged.id))
        };
        is_unmerged || !(staged == *old || staged == *new || is_the_persons())
    }
}

/// Whether no other entry is in the way: a file above or below it, or a sparse folder above it.
pub(crate) fn has_room(index: &Index, Change { path, new, .. }: &Change) -> bool {
    let slashes = (0..path.len()).filter(|&at| path[at] == b'/');
    let has = |path: &[u8]| index.first_from(path) == Some(path);
    let below = [&path[..], b"/"].concat();
    let is_folder = || index.first_from(&below).is_some_and(|next| next.starts_with(&below));
    !slashes.clone().any(|at| has(&path[..=at]))
        && (new.is_none() || !(is_folder() || slashes.clone().any(|at| has(&path[..at]))))
}

/// What a pull brings besides the branch. The job's own tags stay as they are.
fn bring_fetched(person: &Folders, job: &Folders) -> io::Result<()> {
    if let Some(shallow) = person.common.read("shallow", MAX_TEXT_BYTES)?
        && let Some(lock) = job.common.lock("shallow")?
    {
        lock.commit(&shallow, None)?;
    }
    let mut updates = Updates::new();
    for prefix in [REMOTE_REFS, TAGS] {
        let own = Store::of(&job.common).list(prefix)?;
        for (name, target) in Store::of(&person.common).list(prefix)? {
            let is_due = match own.get(&name) {
                Some(old @ Target::Object(_)) => prefix == REMOTE_REFS && *old != target,
                Some(Target::Symbolic(_)) => false,
                None => refs::is_valid(&name) && !collides(&own, &name),
            };
            if let (true, Target::Object(id)) = (is_due, target) {
                updates.insert(name, id);
            }
        }
    }
    Store::of(&job.common).set_unlocked(&updates)
}

/// Git has no `a/b` beside `a`.
pub(crate) fn collides(refs: &Refs, name: &[u8]) -> bool {
    let below = [name, b"/"].concat();
    refs.range(below.clone()..).next().is_some_and(|(next, _)| next.starts_with(&below))
        || (0..name.len()).any(|at| name[at] == b'/' && refs.contains_key(&name[..at]))
}
