//! One walk over the project, which records its entries and finds what to hide.

mod folder;
mod ignored;
mod live;
mod secrets;

pub use secrets::{has_gained_secret, holds_secret, is_settings_with_credential};

use crate::error::Step;
use crate::record::{Entries, Record, Stamp, file_clock, flag, lineage};
use pinion_error::{Context, Error};
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use pinion_gate::plan::Files;
use pinion_git::Repo;
use pinion_git::ignore::{self, Chain, RuleFile, Scope};
use pinion_git::index::{Tracked, TrackedBelow};
use rustix::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};

/// Below this many entries, threads cost more than they save.
const ENTRIES_BEFORE_THREADS: usize = 1000;
const MAX_THREADS: usize = 8;

pub struct Surveyor<'a> {
    pub files: &'a Files,
    pub root: &'a Path,
    pub handle: BorrowedFd<'a>,
    pub home: &'a Path,
    /// Whether files in ignored folders get a full stamp too.
    pub stamp_all: bool,
    /// The only user and group that the view can write as, if there is such a limit.
    pub owner: Option<(u32, u32)>,
    /// Whether to look into a folder.
    pub wanted: &'a (dyn Fn(&ProjectPath) -> bool + Sync),
}

#[derive(Default)]
pub struct Survey {
    /// Sorted, with the root first.
    pub entries: Entries,
    /// Sorted by folder, the weakest first.
    pub rules: Chain,
    pub repos: Vec<Repo>,
    /// The device and inode of hidden files that have other names.
    aliased: Vec<(u64, u64)>,
}

struct Checkout {
    repo: Repo,
    tracked: OnceLock<Tracked>,
}

impl Checkout {
    fn new(repo: Repo) -> Arc<Self> {
        Arc::new(Self { repo, tracked: OnceLock::new() })
    }

    fn tracked_in(&self, folder: &ProjectPath) -> TrackedBelow<'_> {
        self.tracked.get_or_init(|| Tracked::of(&self.repo)).below(&self.repo.spell(folder))
    }
}

/// A folder that waits to be listed.
#[derive(Clone, Default)]
struct Task {
    path: ProjectPath,
    record: Record,
    rules: Arc<Chain>,
    checkout: Option<Arc<Checkout>>,
    /// The rules match this folder or one above it.
    excluded: bool,
    reach: ignored::Reach,
}

struct Queue {
    waiting: Vec<Task>,
    busy: usize,
}

impl Surveyor<'_> {
    pub fn run(&self) -> Result<Survey, Error> {
        let (mut survey, began) = (Survey::default(), file_clock());
        let stat = rustix::fs::fstat(self.handle).context(Step("read", self.root))?;
        let mut first = Task { record: Record::plain(Stamp::of(&stat)), ..Task::default() };
        if let Some((checkout, rules)) = self.checkout_above() {
            survey.repos.push(checkout.repo.clone());
            survey.rules.clone_from(&rules);
            (first.checkout, first.rules) = (Some(checkout), Arc::new(rules));
        }
        let mut waiting = vec![first];
        while survey.entries.len() < ENTRIES_BEFORE_THREADS
            && let Some(task) = waiting.pop()
        {
            waiting.extend(self.list(task, &mut survey)?);
        }
        if !waiting.is_empty() {
            self.in_parallel(waiting, &mut survey)?;
        }
        // Stable, so that it merges the threads' sorted runs.
        survey.entries.sort_by(|a, b| a.0.cmp(&b.0));
        survey.rules.sort_by(|a, b| a.folder.cmp(&b.folder));
        self.hide_aliases(&mut survey);
        live::mark_git_folders(&mut survey.entries, self.root, &survey.repos);
        live::mark(&mut survey.entries);
        // A time in the future would otherwise stay unsure for ever.
        let recent = began..file_clock().saturating_add(1_000_000_000);
        for (_, record) in &mut survey.entries {
            if recent.contains(&record.stamp.changed) {
                record.flags |= flag::UNSURE;
            }
        }
        Ok(survey)
    }

    fn in_parallel(&self, waiting: Vec<Task>, survey: &mut Survey) -> Result<(), Error> {
        let (queue, news) = (Mutex::new(Queue { waiting, busy: 0 }), Condvar::new());
        let lock = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let work = |mut part: Survey| {
            loop {
                let idle = |queue: &mut Queue| queue.waiting.is_empty() && queue.busy > 0;
                let mut held =
                    news.wait_while(lock(), idle).unwrap_or_else(PoisonError::into_inner);
                let Some(task) = held.waiting.pop() else { break };
                held.busy += 1;
                drop(held);
                let found = self.list(task, &mut part);
                let mut held = lock();
                held.busy -= 1;
                // Nobody waits while there is work, and waking nobody is a system call too.
                if held.waiting.is_empty() {
                    news.notify_all();
                }
                held.waiting.extend(found?);
            }
            part.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            Ok::<_, Error>(part)
        };
        let threads = std::thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS));
        std::thread::scope(|scope| {
            let afresh = || work(Survey::default());
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, afresh).ok();
            let others: Vec<_> = (1..threads).filter_map(spawn).collect();
            let joined = others.into_iter().map(|thread| {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            });
            *survey = work(std::mem::take(survey))?;
            for part in joined {
                let part = part?;
                survey.entries.extend(part.entries);
                survey.rules.extend(part.rules);
                survey.repos.extend(part.repos);
                survey.aliased.extend(part.aliased);
            }
            Ok(())
        })
    }

    /// The repository whose top is above the root, with the rules that reach down from there.
    fn checkout_above(&self) -> Option<(Arc<Checkout>, Chain)> {
        let top = self.root.ancestors().find(|top| top.join(".git").symlink_metadata().is_ok())?;
        let between = |from: &Path| {
            ProjectPath::new(self.root.strip_prefix(from).ok()?.as_os_str().as_bytes())
        };
        let lead = between(top).filter(|lead| !lead.is_root())?;
        let checkout = Checkout::new(Repo::at(top, ProjectPath::root(), lead.clone())?);
        let mut rules = vec![RuleFile::of_repo(&checkout.repo, top, self.home)];
        let above: Vec<&Path> =
            self.root.ancestors().skip(1).take(lineage(&lead).count()).collect();
        for folder in above.into_iter().rev() {
            if let Some(text) = pinion_git::read(&folder.join(".gitignore")) {
                rules.push(RuleFile::new(
                    ProjectPath::root(),
                    between(folder)?,
                    Scope::Folder,
                    text,
                ));
            }
        }
        // A project that merely sits in a repository, such as one for dotfiles, is no part of it.
        let seen_from_top: Chain = (rules.iter())
            .map(|file| {
                let depth = lead.parts().count() - file.lead.parts().count();
                let folder = lineage(&lead).find(|path| path.parts().count() == depth);
                RuleFile::new(
                    folder.unwrap_or_default(),
                    ProjectPath::root(),
                    file.scope,
                    file.text.clone(),
                )
            })
            .collect();
        let stranger = top == self.home || ignore::excludes(&seen_from_top, &lead, Entry::Folder);
        (!stranger || !checkout.tracked_in(&ProjectPath::root()).is_empty())
            .then_some((checkout, rules))
    }
}

/// An ordinary user's namespace maps one user and one group. Root's maps all.
pub fn sole_owner() -> Option<(u32, u32)> {
    let user = rustix::process::geteuid();
    (!user.is_root()).then(|| (user.as_raw(), rustix::process::getegid().as_raw()))
}
