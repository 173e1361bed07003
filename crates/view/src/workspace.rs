//! A job's stored view of its project.

use crate::codec::{Reader, Writer};
use crate::error::{Context, Error};
use crate::git::Repo;
use crate::git::head::{Head, jobs_own};
use crate::git::ignore::{self, Chain, RuleFile, Scope};
use crate::journal::Journal;
use crate::record::{Stamp, flag, lineage};
use crate::refresh::Refresher;
use crate::survey::holds_secret;
use crate::table::Table;
use pinion_fs::{FOLDER, names, remove_tree, status};
use pinion_gate::hidden::{self, Entry, Secrecy};
use pinion_gate::plan::Files;
use pinion_gate::{Gate, ProjectPath};
use rustix::fs::{CWD, Mode};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) const BASELINE: &str = "baseline";
pub(crate) const MANIFEST: &str = "manifest";
const NOTES: &str = "baseline-notes";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Overlay,
    Copy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The topmost lower layer comes first.
    Overlay {
        lower: Vec<PathBuf>,
        upper: PathBuf,
    },
    Copy {
        tree: PathBuf,
    },
}

/// One folder that a cell is to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// Its absolute path in the cell.
    pub at: PathBuf,
    pub source: Source,
}

/// What is fixed when the job starts, besides the entries.
pub(crate) struct Start {
    pub layout: Layout,
    pub time: i64,
    pub home: PathBuf,
    /// Git folders outside the root.
    pub outer: Vec<PathBuf>,
    pub repos: Vec<Repo>,
    pub rules: Chain,
    pub hidden: Vec<ProjectPath>,
    pub revealed: Vec<ProjectPath>,
}

pub struct Workspace {
    pub(crate) root: PathBuf,
    pub(crate) job_dir: PathBuf,
    pub(crate) files: Files,
    pub(crate) start: Start,
    pub(crate) baseline: Table,
    /// The entries of the copy as it was made, in the `Copy` layout.
    pub(crate) manifest: Option<Table>,
    pub(crate) journal: Mutex<Journal>,
    /// How many calls of [`Self::in_one_reading`] are under way.
    batches: AtomicUsize,
    /// Locked before `journal`.
    pub(crate) refresher: Mutex<Refresher>,
    /// As the job last saw it.
    pub(crate) head: Mutex<Option<Head>>,
}

impl Workspace {
    pub fn exists(job_dir: &Path) -> bool {
        job_dir.join(BASELINE).exists()
    }

    /// Opens what [`create`](Self::create) stored. It writes nothing, and reads no entries.
    pub fn open(gate: &Gate, job_dir: &Path) -> Result<Self, Error> {
        let baseline = Table::open(job_dir.join(BASELINE))?;
        let start = Start::read(&baseline.preface()?).ok_or_else(|| baseline.damaged())?;
        let copied = start.layout == Layout::Copy;
        let manifest = copied.then(|| Table::open(job_dir.join(MANIFEST))).transpose()?;
        Ok(Self::assemble(gate, job_dir, start, baseline, manifest))
    }

    pub(crate) fn assemble(
        gate: &Gate,
        job_dir: &Path,
        start: Start,
        baseline: Table,
        manifest: Option<Table>,
    ) -> Self {
        Self {
            root: gate.root().to_owned(),
            job_dir: job_dir.to_owned(),
            files: gate.plan().files.clone(),
            start,
            baseline,
            manifest,
            journal: Mutex::new(Journal::at(job_dir.join(NOTES))),
            batches: AtomicUsize::new(0),
            refresher: Mutex::default(),
            head: Mutex::default(),
        }
    }

    pub fn job_dir(&self) -> &Path {
        &self.job_dir
    }

    pub fn layout(&self) -> Layout {
        self.start.layout
    }

    /// The project, and then the git folders that it needs from outside its root.
    pub fn trees(&self) -> Vec<Tree> {
        self.start.trees(&self.root, &self.job_dir)
    }

    /// The repository that holds the root.
    pub(crate) fn repo(&self) -> Option<&Repo> {
        self.start.repos.iter().find(|repo| repo.folder.is_root())
    }

    /// The path from the repository's top to the root, if they differ.
    pub fn lead(&self) -> Option<&ProjectPath> {
        self.repo().map(|repo| &repo.lead).filter(|lead| !lead.is_root())
    }

    /// Whether the job seems to have run `git commit`. This is for a hint, and can be faked.
    pub fn has_committed(&self) -> bool {
        let message = |repo: &Repo| jobs_own(&self.trees(), &repo.git_dir.join("COMMIT_EDITMSG"));
        let found = self.repo().and_then(message).and_then(|file| status(CWD, file).ok()?);
        let is_layer = self.layout() == Layout::Overlay;
        found.is_some_and(|stat| is_layer || Stamp::of(&stat).modified > self.start.time)
    }

    /// Where the job's version of a touched path lies.
    pub fn content_root(&self) -> PathBuf {
        self.job_dir.join(if self.layout() == Layout::Copy { "tree" } else { "upper" })
    }

    /// Whether the path is kept from the job, by its name or by the content of the person's file.
    pub fn is_hidden(&self, path: &ProjectPath) -> bool {
        self.journal().map_or(true, |journal| self.hides(&journal, path))
    }

    pub(crate) fn hides(&self, journal: &Journal, path: &ProjectPath) -> bool {
        let original = || self.root.join(path.as_path());
        let by_rule = match hidden::secrecy(&self.files, path, Entry::File) {
            Secrecy::Hidden => {
                hidden::secrecy(&self.files, path, Entry::Folder) == Secrecy::Hidden
                    || !original().is_dir()
            }
            Secrecy::ByContent => holds_secret(CWD, original()),
            Secrecy::Open | Secrecy::Revealed => false,
        };
        by_rule || self.is_masked(journal, path)
    }

    /// Whether the view lacks the path because it, or a folder above it, was found to be secret.
    pub(crate) fn is_masked(&self, journal: &Journal, path: &ProjectPath) -> bool {
        lineage(path).any(|path| {
            self.start.hidden.binary_search(&path).is_ok() || journal.hidden.contains(&path)
        })
    }

    /// The files on the built-in list that `files.reveal` lets in.
    pub fn revealed(&self) -> Vec<ProjectPath> {
        let mut revealed = self.start.revealed.clone();
        if let Ok(journal) = self.journal() {
            let later = (journal.based.iter())
                .filter(|(_, now)| now.record.is_some_and(|record| record.has(flag::REVEALED)));
            revealed.extend(later.map(|(path, _)| path.clone()));
        }
        revealed.sort();
        revealed.dedup();
        revealed
    }

    /// Whether git ignored the path, by the rules and the index as they stood at the job's start.
    /// A tool's cache counts as ignored.
    pub fn is_ignored(&self, path: &ProjectPath, entry: Entry) -> bool {
        (ignore::in_cache(path, entry) || ignore::excludes(&self.start.rules, path, entry))
            && self
                .baseline
                .get(path)
                .is_ok_and(|record| !record.is_some_and(|record| record.has(flag::TRACKED)))
    }

    /// True only if the job wrote nothing at all.
    pub fn is_untouched(&self) -> bool {
        let empty = |upper: &Path| {
            let folder = rustix::fs::open(upper, FOLDER, Mode::empty());
            folder.is_ok_and(|folder| names(folder).is_ok_and(|names| names.is_empty()))
        };
        let trees = self.trees();
        trees.iter().all(|tree| match &tree.source {
            Source::Overlay { upper, .. } => empty(upper),
            // Copies of outer git folders have no manifest to compare with.
            Source::Copy { .. } => {
                trees.len() == 1 && self.touched().is_ok_and(|all| all.is_empty())
            }
        })
    }

    /// Frees all that the view stored. The job's folder and its other files stay.
    pub fn remove(self) -> Result<(), Error> {
        remove_stored(&self.job_dir, &self.trees())
    }

    /// The journal, with what other processes have added.
    pub(crate) fn journal(&self) -> Result<MutexGuard<'_, Journal>, Error> {
        let mut journal = lock(&self.journal);
        if self.batches.load(Relaxed) == 0 {
            journal.catch_up()?;
        }
        Ok(journal)
    }

    /// Runs `questions` about many paths on one reading of what other processes have noted.
    pub fn in_one_reading<T>(&self, questions: impl FnOnce() -> T) -> Result<T, Error> {
        lock(&self.journal).catch_up()?;
        self.batches.fetch_add(1, Relaxed);
        let answers = questions();
        self.batches.fetch_sub(1, Relaxed);
        Ok(answers)
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn remove_stored(job_dir: &Path, trees: &[Tree]) -> Result<(), Error> {
    // The baseline goes first, so that a half-removed view cannot be opened.
    let mut stored = [BASELINE, MANIFEST, NOTES].map(|name| job_dir.join(name)).to_vec();
    for tree in trees {
        stored.push(tree.disguises().to_owned());
        if let Source::Overlay { upper, .. } = &tree.source {
            stored.push(upper.clone());
        }
    }
    stored.iter().try_for_each(|path| remove_tree(path).doing("remove", path))
}

impl Tree {
    /// The folder in which the view is made to differ from the original: the mask, or the copy.
    pub(crate) fn disguises(&self) -> &Path {
        match &self.source {
            Source::Overlay { lower, upper } => lower.first().unwrap_or(upper),
            Source::Copy { tree } => tree,
        }
    }
}

impl Start {
    pub fn trees(&self, root: &Path, job_dir: &Path) -> Vec<Tree> {
        let tree = |(number, at): (usize, &Path)| {
            let stored = |name: &str| match number {
                0 => job_dir.join(name),
                _ => job_dir.join(format!("git{number}-{name}")),
            };
            let source = match self.layout {
                Layout::Copy => Source::Copy { tree: stored("tree") },
                Layout::Overlay => Source::Overlay {
                    lower: vec![stored("mask"), at.into()],
                    upper: stored("upper"),
                },
            };
            Tree { at: at.to_owned(), source }
        };
        [root]
            .into_iter()
            .chain(self.outer.iter().map(PathBuf::as_path))
            .enumerate()
            .map(tree)
            .collect()
    }

    pub fn write(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.byte((self.layout == Layout::Copy).into());
        out.time(self.time);
        out.host_path(&self.home);
        out.list(&self.outer, |out, path| out.host_path(path));
        out.list(&self.repos, |out, repo| {
            out.bytes(repo.folder.as_bytes());
            out.bytes(repo.lead.as_bytes());
            out.host_path(&repo.git_dir);
            out.host_path(&repo.common_dir);
        });
        out.list(&self.rules, |out, file| {
            out.bytes(file.folder.as_bytes());
            out.bytes(file.lead.as_bytes());
            out.byte(file.scope as u8);
            out.bytes(&file.text);
        });
        out.list(&self.hidden, |out, path| out.bytes(path.as_bytes()));
        out.list(&self.revealed, |out, path| out.bytes(path.as_bytes()));
        out.0
    }

    fn read(bytes: &[u8]) -> Option<Self> {
        let mut from = Reader(bytes);
        Some(Self {
            layout: if from.byte()? == 0 { Layout::Overlay } else { Layout::Copy },
            time: from.time()?,
            home: from.host_path()?,
            outer: from.list(Reader::host_path)?,
            repos: from.list(|from| {
                let (folder, lead) = (from.path()?, from.path()?);
                Some(Repo {
                    folder,
                    lead,
                    git_dir: from.host_path()?,
                    common_dir: from.host_path()?,
                })
            })?,
            rules: from.list(|from| {
                Some(RuleFile::new(
                    from.path()?,
                    from.path()?,
                    Scope::from_byte(from.byte()?)?,
                    from.bytes()?.into(),
                ))
            })?,
            hidden: from.list(Reader::path)?,
            revealed: from.list(Reader::path)?,
        })
    }
}
