//! What a job's folder keeps of its apply.
//!
//! ```text
//! landing/old/HASH       the content of each file that the apply replaced or deleted
//! landing/pending.json   the steps of an apply that has not finished, or that was undone
//! landing/applied.json   the same, once it has finished
//! landing/base.json      what is known to be as the job found it
//! landing/refs.json      the refs that the apply moved, if it brought commits
//! landing/has-steps      an empty file, made once there is a list of steps
//! landing/journal        a link to the journal, while the project may be half changed
//! ```
//!
//! An apply that left the job open has a `landing` folder of its own, in `kept/NUMBER`.

use crate::node::Node;
use crate::step::Step;
use crate::stored;
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_git::Move;
use pinion_view::KEPT_APPLIES;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

const BASE: &str = "base.json";
const REFS: &str = "refs.json";
const HAS_STEPS: &str = "has-steps";
const JOURNAL_LINK: &str = "journal";

/// Whether the job's changes are in the project.
pub fn is_applied(job_dir: &Path) -> bool {
    Record::of(job_dir).applied().exists()
}

/// Whether an apply of the job is in the project, also one that left it open.
pub fn can_undo(job_dir: &Path) -> bool {
    latest_apply(job_dir).is_some()
}

/// When the apply began that an undo would take back.
pub fn applied_at(job_dir: &Path) -> Option<std::time::SystemTime> {
    Record::of(&latest_apply(job_dir)?).applied().metadata().and_then(|file| file.modified()).ok()
}

/// The folder with the record of the apply that an undo would take back.
pub(crate) fn latest_apply(job_dir: &Path) -> Option<PathBuf> {
    if is_applied(job_dir) { Some(job_dir.to_owned()) } else { kept_applies(job_dir).next() }
}

/// The folders of the applies that left the job open and are not undone, the latest first.
pub(crate) fn kept_applies(job_dir: &Path) -> impl Iterator<Item = PathBuf> {
    let all =
        kept_numbers(job_dir).into_iter().rev().map(move |number| kept_apply(job_dir, number));
    all.filter(|folder| is_applied(folder))
}

/// The folder for the record of one more apply that leaves the job open.
pub(crate) fn next_kept_apply(job_dir: &Path) -> PathBuf {
    kept_apply(job_dir, kept_numbers(job_dir).last().map_or(1, |last| last.saturating_add(1)))
}

fn kept_apply(job_dir: &Path, number: u64) -> PathBuf {
    job_dir.join(KEPT_APPLIES).join(number.to_string())
}

fn kept_numbers(job_dir: &Path) -> BTreeSet<u64> {
    let folders = job_dir.join(KEPT_APPLIES).read_dir().into_iter().flatten().flatten();
    folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
}

/// Whether the job's apply moved a ref of the person's.
pub fn landed_commits(job_dir: &Path) -> bool {
    Record::of(job_dir).0.join(REFS).exists()
}

/// Refuses a job that has lost the files which say whether it is applied.
pub fn check_record(job_dir: &Path) -> Result<(), Error> {
    for number in kept_numbers(job_dir) {
        check_record(&kept_apply(job_dir, number))?;
    }
    let record = Record::of(job_dir);
    // Another process may rename one to the other meanwhile.
    let has_steps =
        || [record.pending(), record.applied(), record.pending()].iter().any(|it| it.exists());
    if record.0.join(HAS_STEPS).exists() && !has_steps() {
        return Err(stored::damaged(&record.0, "the list of its steps is missing"));
    }
    if has_steps() && !record.0.join(BASE).exists() {
        return Err(stored::damaged(&record.0, format_args!("{BASE} is missing")));
    }
    let link = record.0.join(JOURNAL_LINK);
    if link.is_symlink() && !link.exists() && link.is_symlink() {
        return Err(Error::new(
            "an apply or undo of this job was cut short and its journal is missing, so the \
             project may be half changed",
        )
        .with_help(format!(
            "look for your files in the project's `.pinion-*` folders and in {}, then remove {}",
            record.old().display(),
            link.display()
        )));
    }
    Ok(())
}

/// Moving a file away and back changes its times, and restoring it changes its inode, so after a
/// rollback or an undo the job's baseline would take each of these paths for the person's edit.
pub(crate) type KnownBase = BTreeMap<ProjectPath, Option<Node>>;

#[derive(Serialize, Deserialize)]
struct BaseEntry(#[serde(with = "stored::path")] ProjectPath, Option<Node>);

pub(crate) struct Record(PathBuf);

impl Record {
    pub fn of(job_dir: &Path) -> Self {
        Self(job_dir.join("landing"))
    }

    pub fn create(&self) -> Result<(), Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(self.old());
        made.context(format_args!("make {}", self.0.display()))?;
        stored::sync_parent(&self.0)
    }

    pub fn old(&self) -> PathBuf {
        self.0.join("old")
    }

    /// How an apply that left the job open changed its base.
    pub fn base_changes(&self) -> PathBuf {
        self.0.join("base-changes.json")
    }

    fn pending(&self) -> PathBuf {
        self.0.join("pending.json")
    }

    fn applied(&self) -> PathBuf {
        self.0.join("applied.json")
    }

    /// `None` unless the job is applied.
    pub fn applied_steps(&self) -> Result<Option<Vec<Step>>, Error> {
        stored::load(&self.applied())
    }

    pub fn set_pending_steps(&self, steps: &[Step]) -> Result<(), Error> {
        stored::write(&self.pending(), b"", &steps)?;
        fs::write(self.0.join(HAS_STEPS), "").context(format_args!("write in {}", self.0.display()))
    }

    pub fn refs(&self) -> Result<Vec<Move>, Error> {
        Ok(stored::load(&self.0.join(REFS))?.unwrap_or_default())
    }

    pub fn set_refs(&self, refs: &[Move]) -> Result<(), Error> {
        // The job may have been discarded.
        if refs.is_empty() || !self.0.exists() {
            return self.change(fs::remove_file(self.0.join(REFS)));
        }
        stored::write(&self.0.join(REFS), b"", &refs)
    }

    pub fn mark_applied(&self) -> Result<(), Error> {
        self.change(fs::rename(self.pending(), self.applied()))
    }

    pub fn mark_undone(&self) -> Result<(), Error> {
        self.change(fs::rename(self.applied(), self.pending()))
    }

    /// From here until [`unlink_journal`](Self::unlink_journal), a missing journal is damage.
    pub fn link_journal(&self, journal: &Path) -> Result<(), Error> {
        self.change(
            std::path::absolute(journal).and_then(|to| symlink(to, self.0.join(JOURNAL_LINK))),
        )
    }

    pub fn unlink_journal(&self) -> Result<(), Error> {
        self.change(fs::remove_file(self.0.join(JOURNAL_LINK)))
    }

    /// Makes a change to the folder's names durable.
    fn change(&self, done: io::Result<()>) -> Result<(), Error> {
        match done.and_then(|()| pinion_fs::sync_folder(&self.0)) {
            // Done already, or the job has been discarded.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            done => done.context(format_args!("write in {}", self.0.display())),
        }
    }

    pub fn known_base(&self) -> Result<KnownBase, Error> {
        let entries: Vec<BaseEntry> = stored::load(&self.0.join(BASE))?.unwrap_or_default();
        Ok(entries.into_iter().map(|BaseEntry(path, node)| (path, node)).collect())
    }

    pub fn set_known_base(&self, base: KnownBase) -> Result<(), Error> {
        let entries: Vec<_> = base.into_iter().map(|(path, node)| BaseEntry(path, node)).collect();
        stored::write(&self.0.join(BASE), b"", &entries)
    }
}
