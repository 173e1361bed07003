//! Keeps the view in step with the person's edits, between calls.

mod budget;
mod watch;

use crate::create::locate;
use crate::error::{Context, Error};
use crate::git::disguise;
use crate::git::head::Head;
use crate::journal::{Event, Journal, Update};
use crate::layer::{Mark, read_upper};
use crate::place::Mirror;
use crate::record::{Record, Stamp, file_clock, flag, lineage};
use crate::workspace::lock;
use crate::{Layout, Workspace};
use budget::Budget;
use pinion_fs::status;
use pinion_gate::ProjectPath;
use pinion_gate::hidden::Entry;
use rustix::fs::CWD;
use std::io::ErrorKind;
use std::path::PathBuf;
use watch::{Depth, Edit, Watch};

/// Up to this many entries, new secrets and a copy's edits are looked for before every call.
const SMALL_PROJECT: u64 = 1000;

#[derive(Default)]
pub struct Refresher {
    watch: Option<Watch>,
    /// Git's files that may need a stand-in, as they were last seen.
    git_files: Option<Vec<(PathBuf, Option<Stamp>)>>,
    quick: Budget,
    thorough: Budget,
    layer: Budget,
}

impl Workspace {
    /// Hides secrets that the person created, brings their edits into a copy, and moves the base
    /// forward for paths that the job has not touched. An overlay needs a remount after it. The
    /// first call on a view that was just created can do without.
    pub fn before_call(&self) -> Result<(), Error> {
        let refresher = &mut *lock(&self.refresher);
        if let Some(repo) = self.repo().filter(|_| self.layout() == Layout::Overlay) {
            let mut head = lock(&self.head);
            head.get_or_insert_with(|| Head::of(repo)).keep_with_index(repo, &self.trees());
        }
        lock(&self.journal).update(|update| {
            let outcome = self.refresh(refresher, update);
            if outcome.is_err() {
                // What was seen but not acted on has to be seen again.
                *refresher = Refresher::default();
            }
            outcome
        })
    }

    fn refresh(&self, refresher: &mut Refresher, update: &mut Update) -> Result<(), Error> {
        let Refresher { watch, git_files, quick, thorough, layer } = refresher;
        let small = self.baseline.rows() <= SMALL_PROJECT;
        let copied = self.layout() == Layout::Copy;
        // An overlay shows edits by itself, and their times tell whether they came first. Stamps
        // are needed only for an edit in the same clock tick as the call.
        let depth = if copied { small || thorough.allows() } else { small && thorough.allows() };
        let (depth, budget) =
            if depth { (Depth::Files, thorough) } else { (Depth::Folders, quick) };
        let swept = small || depth == Depth::Files || budget.allows();
        let mut edits = Vec::new();
        if swept {
            let watch = match watch {
                Some(watch) => watch,
                None => watch.insert(Watch::new(self, update.journal)?),
            };
            edits = budget.spend(|| watch.sweep(self, depth))?;
        }
        // After the sweep: what the job has not touched by now, it will take as swept or newer.
        let mut knows_touched = copied;
        if !copied && (!edits.is_empty() || layer.allows()) {
            // Whatever a job does to its layer must not stop its calls. Without a look, the base
            // stays where it is, which at worst makes a conflict.
            knows_touched = layer.spend(|| self.look_at_layer(update)).is_ok();
        }
        let hidden_before = update.journal.hidden.len();
        for edit in &edits {
            let original = self.root.join(edit.path.as_path());
            match self.take_edit(update, edit, knows_touched) {
                // The person has moved on, or the job has files of its own in that folder.
                Err(Error::Io { cause, .. })
                    if pinion_fs::is_gone(&cause)
                        || cause.kind() == ErrorKind::DirectoryNotEmpty => {}
                Err(Error::Io { cause, .. }) => {
                    return Err(cause).doing("follow the change to", &original);
                }
                outcome => outcome?,
            }
        }
        if update.journal.hidden.len() != hidden_before {
            *git_files = None;
        }
        if swept && !copied { self.refresh_git(update.journal, git_files) } else { Ok(()) }
    }

    /// Notes the paths that the job has touched since the last look, with their base.
    fn look_at_layer(&self, update: &mut Update) -> Result<(), Error> {
        let now = file_clock();
        let enter = |folder: &ProjectPath| !self.is_scratch(folder, Entry::Folder);
        for (path, mark) in read_upper(&self.content_root(), &enter)? {
            if update.journal.touched.contains_key(&path) || (mark == Mark::Merged && enter(&path))
            {
                continue;
            }
            let judgement = self.judge(update.journal, &path)?;
            if let Some(stamp) = judgement.now.filter(|_| !judgement.changed) {
                let flags = judgement.start.record.map_or(0, |record| record.flags);
                let version = self.with_digest(&path, Some(Record { stamp, flags }));
                update.add(&path, Event::Based(version));
            } else if judgement.start != self.recorded(update.journal, &path)? {
                update.add(&path, Event::Based(judgement.start));
            }
            update.add(&path, Event::Touched(update.journal.looked));
        }
        update.journal.looked = now;
        Ok(())
    }

    fn take_edit(
        &self,
        update: &mut Update,
        edit: &Edit,
        knows_touched: bool,
    ) -> Result<(), Error> {
        let (path, trees) = (&edit.path, self.trees());
        let Some(tree) = trees.first().filter(|_| !self.is_masked(update.journal, path)) else {
            return Ok(());
        };
        let mirror = Mirror { from: &self.root, to: tree.disguises() };
        let has = |record: Option<Record>, flag| record.is_some_and(|record| record.has(flag));
        let secret = has(edit.now, flag::HIDDEN);
        if self.layout() == Layout::Copy {
            if secret {
                update.add(path, Event::Hidden);
            }
            return self.bring_into_copy(update, mirror, path, edit.now, secret);
        }
        if secret {
            mirror.whiteout(path).doing("hide", mirror.to)?;
            update.add(path, Event::Hidden);
        } else if has(edit.now, flag::STAND_IN) {
            mirror.copy(path).doing("write", mirror.to)?;
        } else if edit.now.is_none() || has(edit.before, flag::STAND_IN) {
            mirror.remove(path).doing("write", mirror.to)?;
        }
        if knows_touched && update.journal.first_touch(path).is_none() {
            update.add(path, Event::Based(edit.now.into()));
        }
        Ok(())
    }

    /// Gives the copy the person's version, unless the job has touched its own.
    fn bring_into_copy(
        &self,
        update: &mut Update,
        mirror: Mirror,
        path: &ProjectPath,
        now: Option<Record>,
        secret: bool,
    ) -> Result<(), Error> {
        let made = |path: &ProjectPath| match (update.journal.copied.get(path), &self.manifest) {
            (None, Some(manifest)) => manifest.get(path),
            (copied, _) => Ok(copied.and_then(|copied| copied.record)),
        };
        let found = |path: &ProjectPath| mirror.status(path).doing("read", mirror.to);
        let untouched = match (made(path)?, found(path)?) {
            (Some(made), Some(found)) => made.stamp.same_entry(&Stamp::of(&found)),
            (made, found) => made.is_none() && found.is_none(),
        };
        let has_place = match lineage(path).nth(1) {
            Some(parent) => found(&parent)?.is_some_and(|stat| pinion_fs::is_folder(&stat)),
            None => true,
        };
        if !untouched || !has_place {
            return Ok(());
        }
        let copy = match now.filter(|_| !secret) {
            Some(_) => mirror.copy(path),
            None => mirror.remove(path).map(|()| None),
        };
        let copy = copy.doing("write", mirror.to)?.map(|stat| Record::plain(Stamp::of(&stat)));
        update.add(path, Event::Copied(copy.into()));
        update.add(path, Event::Based(self.with_digest(path, now)));
        Ok(())
    }

    /// Renews the stand-ins for git's config and index when the person's have changed.
    fn refresh_git(
        &self,
        journal: &Journal,
        known: &mut Option<Vec<(PathBuf, Option<Stamp>)>>,
    ) -> Result<(), Error> {
        let repos = &self.start.repos;
        let files = known.get_or_insert_with(|| {
            let indexes = repos.iter().map(|repo| repo.git_dir.join("index"));
            disguise::config_files(repos)
                .into_iter()
                .chain(indexes)
                .map(|file| (file, None))
                .collect()
        });
        for (file, seen) in files {
            let now = status(CWD, &*file).ok().flatten().as_ref().map(Stamp::of);
            if std::mem::replace(seen, now) == now {
                continue;
            }
            let content = match repos.iter().find(|repo| repo.git_dir.join("index") == *file) {
                Some(repo) => {
                    let hidden: Vec<_> = self.start.hidden.iter().chain(&journal.hidden).collect();
                    disguise::index_stand_in(repo, &hidden)
                }
                None => disguise::config_stand_in(file),
            };
            let trees = self.trees();
            let Some((number, mirror, path)) = locate(&trees, file) else { continue };
            let current = crate::git::read(&mirror.to.join(path.as_path()));
            if current != content && !(number == 0 && self.is_masked(journal, &path)) {
                match content {
                    Some(content) => mirror.substitute(&path, &content),
                    None => mirror.remove(&path),
                }
                .doing("make a stand-in for", file)?;
            }
        }
        Ok(())
    }
}
