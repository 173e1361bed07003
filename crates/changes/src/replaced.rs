//! The versions that the person's saves replaced on a runner.
//!
//! The runner's repository has one commit of the files first sent, so `git stash` there takes back
//! every later save, committed or not. Its stash and reflog never come back to show that.

use crate::change::Class;
use crate::changes::Changes;
use crate::kept_base;
use crate::node::Node;
use crate::stored::{self, List};
use crate::version::{BaseVersion, Version};
use pinion_error::Error;
use pinion_gate::ProjectPath;
use pinion_view::BaseEntry;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub(crate) const REPLACED: List = List { file: "replaced", marker: "has-replaced" };

/// As much of a path as git can bring back. A folder is absent.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tracked {
    Absent,
    File { is_executable: bool, sha256: String },
    Link { target: Vec<u8> },
}

impl Tracked {
    pub fn file(mode: u32, sha256: &str) -> Self {
        Self::File { is_executable: mode & 0o100 != 0, sha256: sha256.into() }
    }

    /// `None` if its content was not read.
    fn of(node: Option<&Node>) -> Option<Self> {
        match node {
            Some(Node::File { mode, hash, .. }) => Some(Self::file(*mode, hash.as_deref()?)),
            Some(Node::Link { target }) => Some(Self::Link { target: target.clone() }),
            Some(Node::Carried { .. }) => None,
            Some(Node::Folder { .. } | Node::Special) | None => Some(Self::Absent),
        }
    }
}

/// A version that a save replaced.
#[derive(Serialize, Deserialize)]
pub struct Replaced {
    #[serde(with = "stored::path")]
    pub path: ProjectPath,
    pub version: Tracked,
    /// The save made the file smaller, so it may have done nothing but remove lines.
    pub has_shrunk: bool,
}

/// To be called before the saves are sent. Every version stays, as the job may have committed it.
pub fn note_replaced(job_dir: &Path, versions: &[Replaced]) -> Result<(), Error> {
    if versions.is_empty() { Ok(()) } else { REPLACED.append(job_dir, versions) }
}

/// Changed paths at which a save was sent to a runner.
#[derive(Default)]
pub(crate) struct LostSaves {
    /// The job has a file or link as it was before a save.
    pub restored: BTreeSet<ProjectPath>,
    /// The others that may lack a save, if any is restored. Alone, such a change is ordinary work.
    pub doubtful: BTreeSet<ProjectPath>,
}

impl Changes {
    pub(crate) fn lost_saves(&self) -> Result<LostSaves, Error> {
        let mut by_path = BTreeMap::<ProjectPath, Vec<Replaced>>::new();
        for replaced in REPLACED.load_appended::<Replaced>(&self.job_dir)? {
            by_path.entry(replaced.path.clone()).or_default().push(replaced);
        }
        let (mut lost, mut others) = (LostSaves::default(), Vec::new());
        if by_path.is_empty() {
            return Ok(lost);
        }
        let kept = kept_base::steps(&self.job_dir)?;
        for (path, replaced) in by_path {
            let is_change = self.change(&path).is_some_and(|it| it.class != Class::Scratch);
            let delta = self.found.deltas.get(&path).filter(|it| is_change && !it.only_folders());
            let Some(new) = delta.and_then(|it| Tracked::of(it.new.as_ref())) else { continue };
            // A base that was not kept is a conflict that never merges, so it is held already.
            let given = self.base_version(&path).and_then(|it| Tracked::of(it.node));
            let Some(given) = given.filter(|given| *given != new) else { continue };
            let steps = kept.get(&path).cloned().unwrap_or_default();
            let read = |entry: BaseEntry| -> Result<_, Error> {
                Ok(BaseVersion::read(entry)?.version(&path).and_then(|it| Tracked::of(it.node)))
            };
            let earlier = kept_base::earlier(given, steps.clone(), read)?;
            // The job takes back only its own work, which `apply --keep` has landed.
            if earlier.contains(&new) {
                continue;
            }
            // A save lies between any other base that an apply left and the present one.
            let landed = steps.into_iter().map(|[_, after]| read(after));
            let landed = landed.collect::<Result<Vec<_>, _>>()?;
            let mut had = replaced.iter().map(|it| &it.version).chain(landed.iter().flatten());
            if new != Tracked::Absent && had.any(|it| *it == new) {
                lost.restored.insert(path);
            } else if !self.found.moves.contains_key(&path) {
                others.push((path, replaced.iter().any(|it| it.has_shrunk)));
            }
        }
        if lost.restored.is_empty() {
            return Ok(lost);
        }
        for (path, has_shrunk) in others {
            // Lines that a save removed would come back as if the job had added them.
            if has_shrunk || !self.only_adds_lines(&path)? {
                lost.doubtful.insert(path);
            }
        }
        Ok(lost)
    }

    /// Whether the job's file has the mode of its base, and all its lines in their order.
    fn only_adds_lines(&self, path: &ProjectPath) -> Result<bool, Error> {
        let Some(given) = self.base_version(path) else { return Ok(false) };
        let new = self.job_version(path);
        let mode = |version: Version| match version.node {
            Some(Node::File { mode, .. }) => Some(*mode),
            _ => None,
        };
        if mode(given).is_none() || mode(given) != mode(new) {
            return Ok(false);
        }
        let Some((given, new)) = given.text()?.zip(new.text()?) else { return Ok(false) };
        let mut lines = new.split(|&byte| byte == b'\n');
        Ok(given.split(|&byte| byte == b'\n').all(|line| lines.any(|it| it == line)))
    }
}
