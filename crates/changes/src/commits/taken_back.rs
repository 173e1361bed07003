//! Uncommitted work of the person's that the job took out of its files, as `git stash` does.

use super::reflog;
use super::review::file_mode;
use crate::change::{Change, Class, INSIDE_WRITE, Kind};
use crate::changes::Changes;
use crate::kept_base;
use crate::node::Node;
use crate::patch::blob_id;
use crate::three_way::{Merged, merge_text};
use crate::version::{BaseVersion, Version};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{LfsPointer, ObjectId, Objects, Storage, borrowed_objects};
use pinion_view::{BaseEntry, JobRepo, Workspace};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const REVERTED: &str = "it takes back your uncommitted work";
const STASHED: &str = "it may take back your uncommitted work: the job stashed or reset files";

const STASH_LOG: &str = "logs/refs/stash";
/// Each look-up reads the trees above its path, so for more paths the commit is listed once.
const FEW: usize = 64;
/// Git LFS's own limit.
const MAX_POINTER_BYTES: u64 = 1024;

/// A file as git stores it, or `None` where there is no file.
type Stored = Option<pinion_git::Version>;

impl Changes {
    /// Holds each change that removes uncommitted work of the person's, merged or not.
    pub(crate) fn hold_taken_back(&mut self, view: &Workspace) -> Result<(), Error> {
        let mut reasons = BTreeMap::new();
        for job in &self.found.repos {
            reasons.extend(self.taken_back_in(job, view)?);
        }
        let merged = self.found.merges.values_mut().map(|merge| &mut merge.change);
        for change in self.found.entries.iter_mut().chain(merged) {
            if let Some(&why) = reasons.get(&change.path)
                && (!change.held || change.why == INSIDE_WRITE)
            {
                (change.held, change.why) = (true, why);
            }
        }
        self.found.taken_back = reasons.into_keys().collect();
        Ok(())
    }

    /// Whether `text` is the job's version of a file that is held for this reason.
    pub fn takes_back(&self, text: &[u8]) -> bool {
        self.found.taken_back.iter().any(|path| match self.job_version(path).node {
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
        let Some(mut commit) = BaseCommit::open(self, job, &files, view.home())? else {
            return Ok(reasons);
        };
        for Change { path, .. } in &files {
            if commit.is_restored(path)? || commit.is_checked_out_over(path)? {
                reasons.insert(path.clone(), REVERTED);
            }
        }
        // With no such sign, it is ordinary work to delete or rewrite what the person left.
        if reasons.is_empty() && !has_new_stash(job, view) {
            return Ok(reasons);
        }
        for Change { path, kind, .. } in files {
            let is_open = !reasons.contains_key(path) && !self.found.moves.contains_key(path);
            if is_open && *kind != Kind::Added && commit.lacks_persons_work(path)? {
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

/// The commit that the job's base is at. Only the person's objects are read, never the job's.
struct BaseCommit<'a> {
    changes: &'a Changes,
    objects: Objects,
    storage: Storage,
    uses_sha256: bool,
    /// It has at least those of the changed files that are committed.
    files: BTreeMap<ProjectPath, pinion_git::Version>,
    /// The same of another commit of the person's, if the job has moved its `HEAD` to one.
    checked_out: Option<BTreeMap<ProjectPath, pinion_git::Version>>,
    kept: BTreeMap<ProjectPath, Vec<[BaseEntry; 2]>>,
}

impl<'a> BaseCommit<'a> {
    /// `None` if the repository has lost it. The job's files must still be able to land then.
    fn open(
        changes: &'a Changes,
        job: &JobRepo,
        files: &[&Change],
        home: &Path,
    ) -> Result<Option<Self>, Error> {
        let objects =
            Objects::read_only(borrowed_objects(&job.repo, job.kept.as_deref()), &job.repo);
        let storage = Storage::of(&job.repo, changes.gate.root(), home);
        let head = job.head.as_ref().and_then(|it| it.commit).filter(|_| job.has_commits());
        // An apply that was undone leaves the job's own commits among the person's objects.
        let head = head.filter(|id| !has_just_made(job, *id));
        let checked_out = head.and_then(|id| committed(&objects, job, Some(id), files).ok());
        let (Some(storage), Ok(files)) = (storage, committed(&objects, job, job.base, files))
        else {
            return Ok(None);
        };
        let (uses_sha256, kept) = (storage.uses_sha256(), kept_base::steps(&changes.job_dir)?);
        Ok(Some(Self { changes, objects, storage, uses_sha256, files, checked_out, kept }))
    }

    /// Whether the job has put the committed version in the place of the person's.
    fn is_restored(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        let changes = self.changes;
        let Some(&committed) = self.files.get(path) else { return Ok(false) };
        let new = self.stored(changes.job_version(path))?.flatten();
        let Some(new) = new.filter(|new| new.id == committed.id) else { return Ok(false) };
        // A mode of the person's is taken back only if the job has the committed one.
        self.is_persons(path, |it| it.is_some_and(|it| it.id == new.id) && new != committed)
    }

    /// Whether the job has put another commit's version in the place of the person's, as
    /// `git reset --hard HEAD~` does.
    fn is_checked_out_over(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        let (changes, Some(files)) = (self.changes, &self.checked_out) else { return Ok(false) };
        let other = files.get(path).map(|it| it.id);
        if other.is_none() && !self.files.contains_key(path) {
            return Ok(false);
        }
        let Some(new) = self.stored(changes.job_version(path))? else { return Ok(false) };
        Ok(new.map(|it| it.id) == other && self.lacks_persons_work(path)?)
    }

    /// Whether the base has uncommitted work, of which the job's version has not all.
    fn lacks_persons_work(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        let (changes, committed) = (self.changes, self.files.get(path).map(|it| it.id));
        if !self.is_persons(path, |it| it.map(|it| it.id) == committed)? {
            return Ok(false);
        }
        let (Some(given), new) = (changes.base_version(path), changes.job_version(path)) else {
            return Ok(false);
        };
        if !matches!(new.node, Some(Node::File { .. } | Node::Link { .. })) {
            return Ok(true);
        }
        let Some(committed) = committed else { return Ok(false) };
        let texts = (self.objects.read(committed), self.content(new)?, self.content(given)?);
        let (Ok(old), Some(new), Some(given)) = texts else { return Ok(true) };
        Ok(merge_text(&old, &new, &given) != Some(Merged::Clean(new)))
    }

    /// Whether the base differs from the commit by more than what `apply --keep` has landed.
    /// `is_as_good` tells which other versions count as the committed one.
    fn is_persons(
        &mut self,
        path: &ProjectPath,
        is_as_good: impl Fn(Stored) -> bool,
    ) -> Result<bool, Error> {
        let (changes, committed) = (self.changes, self.files.get(path).copied());
        // A base that was not kept is a conflict that never merges, so it is held already.
        let Some(given) = changes.base_version(path) else { return Ok(false) };
        let Some(given) = self.stored(given)? else { return Ok(true) };
        let kept = self.kept.get(path).cloned().unwrap_or_default();
        let earlier = kept_base::earlier(given, kept, |entry| {
            let base = BaseVersion::read(entry)?;
            base.version(path).map_or(Ok(None), |version| self.stored(version))
        })?;
        Ok(!earlier.into_iter().chain([given]).any(|it| it == committed || is_as_good(it)))
    }

    /// `None` if it cannot be read, or has changed since it was hashed.
    fn stored(&mut self, version: Version) -> Result<Option<Stored>, Error> {
        let mode = match version.node {
            Some(Node::File { mode, .. }) => file_mode(*mode),
            Some(Node::Link { .. }) => pinion_git::Version::LINK,
            _ => return Ok(Some(None)),
        };
        let content = self.content(version)?;
        let id = blob_id(version, content, self.uses_sha256).ok();
        let id = id.and_then(|hex| ObjectId::from_hex(hex.as_bytes()));
        Ok(id.map(|id| Some(pinion_git::Version { mode, id })))
    }

    /// What `git add` makes of it, with no filter but LFS. `None` for a large file.
    fn content(&mut self, version: Version) -> Result<Option<Vec<u8>>, Error> {
        let Some(Node::File { size, hash: Some(hash), .. }) = version.node else {
            return version.bytes();
        };
        let path = version.path;
        if self.storage.filter(path).is_some_and(|name| name == "lfs") {
            let small = if *size < MAX_POINTER_BYTES { version.bytes()? } else { None };
            let unchanged = small.filter(|it| it.is_empty() || LfsPointer::parse(it).is_some());
            let pointer = LfsPointer { oid: hash.clone(), size: *size };
            return Ok(Some(unchanged.unwrap_or_else(|| pointer.to_bytes())));
        }
        let Some(content) = version.bytes()? else { return Ok(None) };
        let before = self.files.get(path).filter(|_| content.contains(&b'\r'));
        let before = before.and_then(|it| self.objects.read(it.id).ok()).unwrap_or_default();
        Ok(Some(self.storage.adding(path, &before).apply(content)))
    }
}

fn committed(
    objects: &Objects,
    job: &JobRepo,
    commit: Option<ObjectId>,
    files: &[&Change],
) -> Result<BTreeMap<ProjectPath, pinion_git::Version>, Error> {
    let Some(commit) = commit else { return Ok(BTreeMap::new()) };
    let tree = objects.commit(commit)?.tree;
    if files.len() > FEW {
        let all = objects.list(tree)?.into_iter();
        return Ok(all.filter_map(|it| job.repo.in_project(&it.path).zip(it.new)).collect());
    }
    let mut found = BTreeMap::new();
    for Change { path, .. } in files {
        found.extend(objects.find(tree, &job.repo.spell(path))?.map(|it| (path.clone(), it)));
    }
    Ok(found)
}

/// Whether the job's `HEAD` came to `head` by making it. The log begins with the person's own
/// entries, so only its end tells.
fn has_just_made(job: &JobRepo, head: ObjectId) -> bool {
    let entries = reflog::entries(&reflog::of_job(job, "logs/HEAD").unwrap_or_default());
    let mut latest = entries.iter().rev().take_while(|(commit, _)| *commit == head);
    latest.any(|(_, reason)| reflog::is_making(reason))
}

/// Whether the job has a stash that it was not given, and that the person lacks.
fn has_new_stash(job: &JobRepo, view: &Workspace) -> bool {
    let Ok(folder) = job.common_dir.strip_prefix(&job.written) else { return false };
    let log = folder.join(STASH_LOG);
    let Some(jobs) = reflog::of_job(job, STASH_LOG) else { return false };
    let trees = view.trees();
    let given = trees.iter().filter(|tree| tree.written() == job.written);
    let logs = given.map(|tree| tree.git_base.join(&log));
    let logs = logs.chain([job.repo.common_dir.join(STASH_LOG)]);
    let known = logs.filter_map(|file| pinion_git::read(&file)).flat_map(|text| stashes(&text));
    !stashes(&jobs).is_subset(&known.collect())
}

fn stashes(log: &[u8]) -> BTreeSet<ObjectId> {
    reflog::entries(log).into_iter().map(|(commit, _)| commit).collect()
}
