//! Tells the person's uncommitted work in a job's base from what is committed.

use super::stored_form::{file_mode, is_in_lfs, stored_form};
use crate::change::Change;
use crate::changes::Changes;
use crate::kept_base;
use crate::node::Node;
use crate::patch::blob_id;
use crate::three_way::{Merged, merge_favouring_job, merge_text};
use crate::version::{BaseVersion, Version};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_git::{LfsPointer, ObjectId, Objects, Storage, borrowed_objects};
use pinion_view::{BaseEntry, JobRepo};
use std::collections::BTreeMap;
use std::path::Path;

/// Each look-up reads the trees above its path, so for more paths the commit is listed once.
const FEW: usize = 64;
/// Git LFS's own limit.
const MAX_POINTER_BYTES: u64 = 1024;

/// A file as git stores it, or `None` where there is no file.
type Stored = Option<pinion_git::Version>;

/// The commit that the job's base is at. Only the person's objects are read, never the job's.
pub(super) struct BaseCommit<'a> {
    /// That commit cannot be read. The files are those of the person's present one, or none.
    pub is_stand_in: bool,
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
    /// `None` if the repository is gone.
    pub fn open(
        changes: &'a Changes,
        job: &JobRepo,
        checked_out: Option<ObjectId>,
        files: &[&Change],
        home: &Path,
    ) -> Result<Option<Self>, Error> {
        let objects =
            Objects::read_only(borrowed_objects(&job.repo, job.kept.as_deref()), &job.repo);
        let Some(storage) = Storage::of(&job.repo, changes.gate.root(), home) else {
            return Ok(None);
        };
        let checked_out = checked_out.and_then(|id| committed(&objects, job, Some(id), files).ok());
        let at_base = committed(&objects, job, job.base, files);
        let is_stand_in = at_base.is_err();
        let present = |_| committed(&objects, job, job.repo.position()?.commit, files);
        let files = at_base.or_else(present).unwrap_or_default();
        let (uses_sha256, kept) = (storage.uses_sha256(), kept_base::steps(&changes.job_dir)?);
        Ok(Some(Self {
            is_stand_in,
            changes,
            objects,
            storage,
            uses_sha256,
            files,
            checked_out,
            kept,
        }))
    }

    /// Whether the person has this object.
    pub fn is_known(&self, id: ObjectId) -> bool {
        self.objects.read(id).is_ok()
    }

    /// Whether the job has put the committed version in the place of the person's.
    pub fn is_restored(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        let changes = self.changes;
        let Some(&committed) = self.files.get(path) else { return Ok(false) };
        let new = self.stored(changes.job_version(path))?.flatten();
        let Some(new) = new.filter(|new| new.id == committed.id) else { return Ok(false) };
        // A mode of the person's is taken back only if the job has the committed one.
        self.is_persons(path, |it| it.is_some_and(|it| it.id == new.id) && new != committed)
    }

    /// Whether the job has put another commit's version in the place of the person's, as
    /// `git reset --hard HEAD~` does.
    pub fn is_checked_out_over(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        let (changes, Some(files)) = (self.changes, &self.checked_out) else { return Ok(false) };
        let other = files.get(path).map(|it| it.id);
        if other.is_none() && !self.files.contains_key(path) {
            return Ok(false);
        }
        let Some(new) = self.stored(changes.job_version(path))? else { return Ok(false) };
        Ok(new.map(|it| it.id) == other && self.lacks_persons_work(path)?)
    }

    /// Whether the base has uncommitted content, or lacks a committed file.
    pub fn has_persons_work(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        let committed = self.files.get(path).map(|it| it.id);
        self.is_persons(path, |it| it.map(|it| it.id) == committed)
    }

    /// Whether the base has uncommitted work, of which the job's version has not all.
    pub fn lacks_persons_work(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        if !self.has_persons_work(path)? {
            return Ok(false);
        }
        let new = self.changes.job_version(path);
        if !matches!(new.node, Some(Node::File { .. } | Node::Link { .. })) {
            return Ok(true);
        }
        if !self.files.contains_key(path) {
            return Ok(false);
        }
        let Some([old, new, given]) = self.texts(path)? else { return Ok(true) };
        Ok(merge_text(&old, &new, &given) != Some(Merged::Clean(new)))
    }

    /// Whether the job's version has the committed lines again where the person had edited them.
    /// Where the job's own edit overlaps the person's, it counts as a rewrite.
    pub fn undoes_an_edit(&mut self, path: &ProjectPath) -> Result<bool, Error> {
        if !self.has_persons_work(path)? {
            return Ok(false);
        }
        let Some([old, new, given]) = self.texts(path)? else { return Ok(false) };
        Ok(merge_favouring_job(&old, &new, &given).is_some_and(|merged| merged != new))
    }

    /// The committed content, the job's and the base's, if all can be read.
    fn texts(&mut self, path: &ProjectPath) -> Result<Option<[Vec<u8>; 3]>, Error> {
        let (changes, committed) = (self.changes, self.files.get(path).map(|it| it.id));
        let Some((committed, given)) = committed.zip(changes.base_version(path)) else {
            return Ok(None);
        };
        let new = changes.job_version(path);
        let texts = (self.objects.read(committed), self.content(new)?, self.content(given)?);
        let (Ok(old), Some(new), Some(given)) = texts else { return Ok(None) };
        Ok(Some([old, new, given]))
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
        // Too large to be a pointer, so its hash is enough.
        if *size >= MAX_POINTER_BYTES && is_in_lfs(&mut self.storage, path) {
            return Ok(Some(LfsPointer { oid: hash.clone(), size: *size }.to_bytes()));
        }
        let Some(content) = version.bytes()? else { return Ok(None) };
        let committed = self.files.get(path).copied();
        stored_form(&mut self.storage, &self.objects, path, content, || Ok(committed)).map(Some)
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
