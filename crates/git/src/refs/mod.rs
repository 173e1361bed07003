//! Where a repository stands, and moving its refs, in both of git's formats.

mod files;
pub mod reftable;
mod target;

pub use target::{Refs, Target, Updates};

use crate::cursor::damaged;
use crate::folder::{Folder, Folders, Lock};
use crate::id::ObjectId;
use pinion_error::{Context, Error};
use std::collections::BTreeMap;
use std::io;

const BRANCHES: &[u8] = b"refs/heads/";
/// Git's own limit.
const MAX_SYMBOLIC_DEPTH: usize = 5;
const OPERATION_FILES: [&str; 5] =
    ["MERGE_HEAD", "rebase-merge", "rebase-apply", "sequencer", "BISECT_LOG"];
const OPERATION_REFS: [&str; 2] = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// Its full name, such as `refs/heads/main`. `None` when `HEAD` is detached.
    pub branch: Option<Vec<u8>>,
    /// `None` before the branch's first commit.
    pub commit: Option<ObjectId>,
    /// A rebase, merge, cherry-pick, revert, `am` or bisection is under way.
    pub busy: bool,
}

impl Folders {
    pub fn position(&self) -> Result<Position, Error> {
        self.read_position().context("read git's HEAD")
    }

    /// The latest stash, if there is one and it can be read.
    pub fn stash(&self) -> Option<ObjectId> {
        match Store::of(&self.common).find(b"refs/stash").ok()?? {
            Target::Object(id) => Some(id),
            Target::Symbolic(_) => None,
        }
    }

    /// The branches that can be read, by their names without `refs/heads/`.
    pub fn branches(&self) -> BTreeMap<Vec<u8>, ObjectId> {
        let all = Store::of(&self.common).list(BRANCHES).unwrap_or_default();
        let branch = |(name, target): (Vec<u8>, Target)| match target {
            Target::Object(id) => Some((name.strip_prefix(BRANCHES)?.to_vec(), id)),
            Target::Symbolic(_) => None,
        };
        all.into_iter().filter_map(branch).collect()
    }

    fn read_position(&self) -> io::Result<Position> {
        let own = Store::of(&self.own);
        let busy = OPERATION_FILES.iter().any(|name| self.own.has(name))
            || OPERATION_REFS.iter().any(|name| !matches!(own.find(name.as_bytes()), Ok(None)));
        let (mut branch, mut target) = (None, own.find(b"HEAD")?);
        for _ in 0..MAX_SYMBOLIC_DEPTH {
            match target {
                Some(Target::Symbolic(name)) if is_valid(&name) => {
                    target = Store::of(&self.common).find(&name)?;
                    branch = Some(name);
                }
                Some(Target::Object(id)) => return Ok(Position { branch, commit: Some(id), busy }),
                None if branch.is_some() => return Ok(Position { branch, commit: None, busy }),
                _ => break,
            }
        }
        Err(damaged("it"))
    }
}

/// Whether the name is a ref's, and as a path stays below `refs`.
pub fn is_valid(name: &[u8]) -> bool {
    let plain = |part: &[u8]| !matches!(part, [] | [b'.', ..]) && !part.ends_with(b".lock");
    name.starts_with(b"refs/")
        && !name.iter().any(u8::is_ascii_control)
        && name.split(|&byte| byte == b'/').all(plain)
}

/// The refs of one git folder.
#[derive(Clone, Copy)]
pub enum Store<'a> {
    Files(&'a Folder),
    Reftable(&'a Folder),
}

impl<'a> Store<'a> {
    pub fn of(folder: &'a Folder) -> Self {
        if folder.has(reftable::LIST) { Self::Reftable(folder) } else { Self::Files(folder) }
    }

    pub fn find(self, name: &[u8]) -> io::Result<Option<Target>> {
        match self {
            Self::Files(folder) => files::find(folder, name),
            Self::Reftable(folder) => Ok(reftable::list(folder, name)?.remove(name)),
        }
    }

    /// `prefix` ends with a slash.
    pub fn list(self, prefix: &[u8]) -> io::Result<Refs> {
        match self {
            Self::Files(folder) => files::list(folder, prefix),
            Self::Reftable(folder) => reftable::list(folder, prefix),
        }
    }

    /// Keeps git from changing a ref. `None` if git is changing it.
    pub fn lock(self, name: &[u8]) -> io::Result<Option<Lock>> {
        match self {
            Self::Files(folder) => folder.lock(name),
            Self::Reftable(folder) => folder.lock(reftable::LIST),
        }
    }

    pub fn set_locked(self, lock: Lock, name: &[u8], id: ObjectId) -> io::Result<()> {
        match self {
            Self::Files(_) => files::set(lock, id),
            Self::Reftable(folder) => reftable::set(folder, lock, &[(name.to_vec(), id)].into()),
        }
    }

    /// Sets those of the refs that git is not changing.
    pub fn set_unlocked(self, updates: &Updates) -> io::Result<()> {
        match self {
            Self::Files(folder) => updates.iter().try_for_each(|(name, id)| {
                folder.lock(name)?.map_or(Ok(()), |lock| files::set(lock, *id))
            }),
            Self::Reftable(_) if updates.is_empty() => Ok(()),
            Self::Reftable(folder) => folder
                .lock(reftable::LIST)?
                .map_or(Ok(()), |lock| reftable::set(folder, lock, updates)),
        }
    }
}
