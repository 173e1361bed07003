//! Moves one ref of the person's, and their index with it, as a part of a journalled landing.
//!
//! [`Move::prepare`] takes git's locks and fills them. [`Move::finish`] and [`Move::release`] can
//! be cut short, and run again by another process.

mod checks;
mod files;

pub use checks::check_new_branch;
pub use files::install;

use crate::folder::Folders;
use crate::id::ObjectId;
use crate::index::{Entry, Index};
use crate::objects::Change;
use crate::refs::{Store, Target, reftable};
use crate::repo::Repo;
use files::Claim;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Called before each write. An error from it counts as that write's own.
type Watcher<'a> = &'a mut dyn FnMut() -> Result<(), Error>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    git_dir: OsString,
    common_dir: OsString,
    /// Its full name. `None` is a detached `HEAD`.
    pub branch: Option<Vec<u8>>,
    pub from: Option<ObjectId>,
    pub to: Option<ObjectId>,
    /// What changes in the index. `None` for a branch that is not checked out.
    staged: Option<Vec<Change>>,
    /// For the reflog: `Name <address>`, and the reason.
    who: Option<Vec<u8>>,
    why: String,
}

impl Move {
    pub fn new(
        repo: &Repo,
        branch: Option<Vec<u8>>,
        [from, to]: [Option<ObjectId>; 2],
        staged: Option<Vec<Change>>,
        who: Option<Vec<u8>>,
    ) -> Self {
        let (git_dir, common_dir) = (repo.git_dir.clone().into(), repo.common_dir.clone().into());
        Self { git_dir, common_dir, branch, from, to, staged, who, why: "pinion apply".into() }
    }

    /// The move that takes this one back. `None` if the person has done that already.
    pub fn reversed(mut self) -> Result<Option<Self>, Error> {
        let now = self.current(&self.folders()?)?;
        if now == self.from {
            return Ok(None);
        }
        if now != self.to {
            let name = self.name();
            return Err(Error::refusal(format!("{name} has moved on since the apply")).with_help(
                "take the job's commits back with `git revert`, or move it back first",
            ));
        }
        std::mem::swap(&mut self.from, &mut self.to);
        self.staged.iter_mut().flatten().for_each(|it| std::mem::swap(&mut it.old, &mut it.new));
        Ok(Some(Self { why: "pinion undo".into(), ..self }))
    }

    /// As a person calls it.
    pub fn name(&self) -> String {
        let name = self.ref_name();
        pinion_gate::text::escape_bytes(name.strip_prefix(b"refs/heads/").unwrap_or(name))
    }

    /// Refuses what [`prepare`](Self::prepare) would, and changes nothing.
    pub fn check(&self) -> Result<(), Error> {
        let (repo, folders) = (self.repo(), self.folders()?);
        if let Some(staged) = &self.staged {
            checks::checked_out(&repo, &self.branch, &self.name())?;
            checks::index(&self.index(&folders)?.0, staged)?;
        }
        match (self.from, self.to) {
            (None, _) => check_new_branch(&repo, self.ref_name())?,
            (_, None) if self.staged.is_none() => {
                checks::unused(&repo, self.ref_name(), &self.name())?
            }
            _ => {}
        }
        if self.current(&folders)? != self.from {
            return Err(Error::refusal(format!(
                "{} moved just now, so nothing was changed",
                self.name()
            ))
            .with_help("run the command again"));
        }
        Ok(())
    }

    /// `landing` is a file name that no other landing has.
    pub fn prepare(&self, landing: &str, watcher: Watcher) -> Result<(), Error> {
        let claims = self.claims(landing)?;
        claims.iter().try_for_each(|claim| watcher().and_then(|()| claim.take()))?;
        self.check()?;
        claims.iter().try_for_each(|claim| watcher().and_then(|()| self.fill(claim)))
    }

    pub fn finish(&self, landing: &str, watcher: Watcher) -> Result<(), Error> {
        // The person may have removed the repository since a kill.
        let Ok(claims) = self.claims(landing) else { return Ok(()) };
        let mut was_held = true;
        for claim in &claims {
            watcher()?;
            was_held &= claim.commit()?;
        }
        if was_held {
            // The ref has moved, and only its history would be less complete.
            let _ = self.log();
        }
        watcher().and_then(|()| self.release(landing))?;
        if was_held {
            return Ok(());
        }
        // After a kill, git tells the person to remove the locks. Unless they then went on from
        // somewhere else, what is left to do is done under new ones.
        let finished = self.finish_afresh(&claims);
        self.release(landing).and(finished)
    }

    fn finish_afresh(&self, claims: &[Claim]) -> Result<(), Error> {
        claims.iter().try_for_each(Claim::take)?;
        let folders = self.folders()?;
        let is_elsewhere = self.staged.is_some() && folders.position()?.branch != self.branch;
        if is_elsewhere || ![self.from, self.to].contains(&self.current(&folders)?) {
            return Ok(());
        }
        claims.iter().try_for_each(|claim| self.fill(claim))?;
        claims.iter().try_for_each(|claim| claim.commit().map(drop))
    }

    pub fn release(&self, landing: &str) -> Result<(), Error> {
        self.claims(landing).iter().flatten().try_for_each(Claim::release)
    }

    fn repo(&self) -> Repo {
        let (git_dir, common_dir) = (self.git_dir.clone().into(), self.common_dir.clone().into());
        Repo { folder: ProjectPath::root(), lead: ProjectPath::root(), git_dir, common_dir }
    }

    fn folders(&self) -> Result<Folders, Error> {
        Folders::of(&self.repo())
    }

    fn ref_name(&self) -> &[u8] {
        self.branch.as_deref().unwrap_or(b"HEAD")
    }

    /// The git folder that has the ref.
    fn home(&self) -> &Path {
        Path::new(if self.branch.is_some() { &self.common_dir } else { &self.git_dir })
    }

    fn store<'a>(&self, folders: &'a Folders) -> Store<'a> {
        Store::of(if self.branch.is_some() { &folders.common } else { &folders.own })
    }

    fn current(&self, folders: &Folders) -> Result<Option<ObjectId>, Error> {
        Ok(match self.store(folders).find(self.ref_name()).context("read git's refs")? {
            Some(Target::Object(id)) => Some(id),
            Some(Target::Symbolic(_)) => folders.position()?.commit,
            None => None,
        })
    }

    fn index(&self, folders: &Folders) -> Result<(Index, Option<std::time::SystemTime>), Error> {
        Index::read(&folders.own, self.repo().hash()).context("read git's index")
    }

    /// In the order in which they are committed.
    fn claims(&self, landing: &str) -> Result<Vec<Claim>, Error> {
        let mut files: Vec<(&Path, &Path)> = Vec::new();
        files.extend(self.staged.as_ref().map(|_| (self.git_dir.as_ref(), "index".as_ref())));
        if let Store::Reftable(_) = self.store(&self.folders()?) {
            files.push((self.home(), reftable::LIST.as_ref()));
        } else {
            files.extend(self.to.is_none().then(|| (self.home(), "packed-refs".as_ref())));
            files.push((self.home(), OsStr::from_bytes(self.ref_name()).as_ref()));
        }
        Ok(files.into_iter().map(|(folder, file)| Claim::new(folder, file, landing)).collect())
    }

    fn fill(&self, claim: &Claim) -> Result<(), Error> {
        let (folders, target) = (self.folders()?, &claim.target);
        if *target == Path::new(&self.git_dir).join("index") {
            let (mut index, written) = self.index(&folders)?;
            for Change { path, old, new } in self.staged.iter().flatten() {
                let entry = index.get(path).copied();
                if entry.map(|it| it.version()) == *old {
                    let mut new = new.map(Entry::new);
                    new.iter_mut()
                        .filter(|_| entry.is_some_and(|it| it.is_skipped()))
                        .for_each(Entry::skip);
                    index.set(path, new);
                }
            }
            // Git reads every file that is no older than the index, so the index keeps its time.
            return claim.fill(&index.to_bytes(), written);
        }
        let content = match self.store(&folders) {
            Store::Reftable(folder) => self.add_table(folder),
            Store::Files(_) if *target == self.home().join("packed-refs") => self.unpacked(target),
            // Git leaves the folders of deleted branches.
            Store::Files(_) => (target.is_dir().then(|| fs::remove_dir(target)).transpose())
                .map(|_| self.to.map(|id| format!("{id}\n").into()).unwrap_or_default()),
        };
        claim.fill(&content.context(format_args!("write {}", target.display()))?, None)
    }

    /// Writes a table that sets the ref, and gives the list that names it.
    fn add_table(&self, folder: &crate::folder::Folder) -> io::Result<Vec<u8>> {
        let record = [(self.ref_name(), self.to)];
        let next = reftable::next(folder, self.repo().hash(), &record)?;
        let path = self.home().join(next.path);
        let mut file = files::create(&path)?;
        file.write_all(&next.table).and_then(|()| file.sync_all())?;
        Ok(next.list)
    }

    /// `packed-refs` without the ref.
    fn unpacked(&self, file: &Path) -> io::Result<Vec<u8>> {
        let text = if file.exists() { fs::read(file)? } else { Vec::new() };
        let ending = [b" ", self.ref_name(), b"\n"].concat();
        let lines = text.split_inclusive(|&byte| byte == b'\n');
        Ok(lines.filter(|line| !line.ends_with(&ending)).collect::<Vec<_>>().concat())
    }

    fn log(&self) -> io::Result<()> {
        let own = self.home().join("logs").join(OsStr::from_bytes(self.ref_name()));
        let Some(to) = self.to else { return files::remove(&own) };
        // Without this folder, the repository keeps no reflogs, or keeps them in its tables.
        if !self.home().join("logs").is_dir() {
            return Ok(());
        }
        let from = self.from.map_or("0".repeat(2 * to.as_bytes().len()), |id| id.to_string());
        let (ids, why) = (format!("{from} {to} "), format!("\t{}\n", self.why));
        let line =
            [ids.as_bytes(), &crate::sign::dated(self.who.as_deref()), why.as_bytes()].concat();
        let head = self.staged.as_ref().and(self.branch.as_ref());
        let head = head.map(|_| PathBuf::from(&self.git_dir).join("logs/HEAD"));
        [own].into_iter().chain(head).try_for_each(|path| {
            files::make_parents(&path)?;
            let file = files::create(&path).or_else(|_| File::options().append(true).open(&path));
            file?.write_all(&line)
        })
    }
}
