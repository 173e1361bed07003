//! What a job gets of a git folder, with the status of each entry.

use pinion_fs::is_folder;
use rustix::fs::{FileType, Stat};
use std::collections::BTreeMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// Other tools keep whole databases in git's folder. A job gets this much of them.
const MAX_OTHER_BYTES: u64 = 32 << 20;
const BYTES_FOR_A_NAME: u64 = 16 << 10;
const ABANDONED: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The folder of a repository, a submodule or a linked worktree.
    GitFolder,
    /// `HEAD`, refs and the index, which have to be of one moment.
    State,
    Config,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    pub role: Role,
    pub mode: u32,
    /// Zero for a folder, which every lock file changes.
    pub modified: i64,
    changed: i64,
    inode: u64,
    size: u64,
}

#[derive(Default)]
pub struct Listing {
    /// By path from the top, which is the empty path.
    pub entries: BTreeMap<PathBuf, Found>,
    /// When an `index.lock` was last written.
    locked: Option<i64>,
}

impl Listing {
    /// `in_use` are the git folders of the project's repositories. Other worktrees are left out.
    pub fn of(top: &Path, in_use: &[&Path]) -> io::Result<Self> {
        let mut listing = Self::default();
        listing.entries.insert(PathBuf::new(), Found::of(Role::GitFolder, &rustix::fs::stat(top)?));
        let mut others = BTreeMap::<PathBuf, u64>::new();
        pinion_fs::walk_read_only(top, |path, stat| {
            let is_git_folder =
                |it: &&Path| listing.entries.get(*it).is_some_and(|it| it.role == Role::GitFolder);
            let above = path.ancestors().skip(1).find(is_git_folder).unwrap_or(Path::new(""));
            let within = path.strip_prefix(above).unwrap_or(path);
            let parts: Vec<&[u8]> = within.iter().map(OsStrExt::as_bytes).collect();
            let kind = FileType::from_raw_mode(stat.st_mode);
            if parts == [b"index.lock"] {
                listing.locked = listing.locked.max(Some(Found::of(Role::Other, stat).modified));
            }
            let role = match parts[..] {
                _ if !(kind.is_file() || kind.is_dir() || kind.is_symlink()) => return Ok(false),
                [.., name] if name.ends_with(b".lock") => return Ok(false),
                [b"objects" | b"lfs" | b"gc.pid" | b"gc.log"] => return Ok(false),
                [b"annex", b"objects"] | [b"logs", b"refs", b"remotes"] => return Ok(false),
                [b"hooks", name] if name.ends_with(b".sample") => return Ok(false),
                [b"worktrees", _] if !in_use.contains(&&*top.join(path)) => return Ok(false),
                [b"modules" | b"worktrees", _, ..] if top.join(path).join("HEAD").is_file() => {
                    Role::GitFolder
                }
                [b"HEAD" | b"index" | b"packed-refs" | b"shallow"] => Role::State,
                [b"refs" | b"reftable", ..] => Role::State,
                [name] if name.starts_with(b"sharedindex.") => Role::State,
                // CI systems keep their token in a second file that `config` includes.
                [name] if name.starts_with(b"config") || name.ends_with(b"config") => Role::Config,
                [first, ..] if !is_gits_own(first) => {
                    let used = others.entry(above.join(within.iter().take(1).collect::<PathBuf>()));
                    let used = used.or_default();
                    *used += BYTES_FOR_A_NAME + stat.st_size.unsigned_abs();
                    if *used > MAX_OTHER_BYTES {
                        return Ok(false);
                    }
                    Role::Other
                }
                _ => Role::Other,
            };
            listing.entries.insert(path.into(), Found::of(role, stat));
            Ok(true)
        })?;
        // Part of a database is worse than none.
        for (too_large, _) in others.iter().filter(|(_, used)| **used > MAX_OTHER_BYTES) {
            listing.entries.retain(|path, _| !path.starts_with(too_large));
        }
        Ok(listing)
    }

    pub fn with(&self, role: Role) -> impl Iterator<Item = (&PathBuf, &Found)> {
        self.entries.iter().filter(move |(_, found)| found.role == role)
    }

    /// A commit writes `index.lock`, moves the branch, and only then replaces the index.
    pub fn is_within_commit(&self) -> bool {
        let moved_since = |locked| self.with(Role::State).any(|(_, it)| it.modified >= locked);
        let age = |time: i64| (UNIX_EPOCH + Duration::from_nanos(time.unsigned_abs())).elapsed();
        let is_abandoned = |locked| age(locked).is_ok_and(|age| age > ABANDONED);
        self.locked.is_some_and(|locked| moved_since(locked) && !is_abandoned(locked))
    }

    pub fn stamp(&self) -> String {
        let mut bytes = Vec::new();
        for (path, Found { mode, modified, changed, inode, size, .. }) in &self.entries {
            bytes.extend(path.as_os_str().as_bytes());
            bytes.push(0);
            let numbers = [u64::from(*mode), *modified as u64, *changed as u64, *inode, *size];
            bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        }
        pinion_fs::sha256(&bytes)
    }
}

fn is_gits_own(name: &[u8]) -> bool {
    let folders = "hooks info logs modules rebase-apply rebase-merge sequencer worktrees";
    folders.split(' ').any(|folder| folder.as_bytes() == name)
}

impl Found {
    fn of(role: Role, stat: &Stat) -> Self {
        let mode = stat.st_mode;
        if is_folder(stat) {
            return Self { role, mode, modified: 0, changed: 0, inode: 0, size: 0 };
        }
        let time =
            |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000).saturating_add(nanos);
        Self {
            role,
            mode,
            modified: time(stat.st_mtime as _, stat.st_mtime_nsec as _),
            changed: time(stat.st_ctime as _, stat.st_ctime_nsec as _),
            inode: stat.st_ino,
            size: stat.st_size.unsigned_abs(),
        }
    }
}
