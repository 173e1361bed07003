//! Landing a job's changes, and keeping what `undo` needs.

use crate::change::Class;
use crate::changes::Changes;
use crate::error::Error;
use crate::found::Found;
use crate::kept_base::{self, BaseChange};
use crate::landing::{self, Direction, Lock, Source};
use crate::node::{self, Delta, Node};
use crate::progress::{Stage, Watcher, tell};
use crate::record::{KnownBase, Record, check_record, is_applied, next_kept_apply};
use crate::selection::Selection;
use crate::step::Step;
use crate::stored;
use crate::tree::Tree;
use crate::version::{Place, Version};
use pinion_error::Context;
use pinion_fs::Unreadable;
use pinion_view::Workspace;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

/// Up to this many saved files are synced one by one.
const FEW: usize = 48;
const NOT_KEPT: Node = Node::File { mode: 0, size: 0, hash: None };

/// A larger file is not copied ahead, and has to stay as it is until it has landed.
const MAX_SNAPSHOT_FILE_BYTES: u64 = 64 << 20;

impl Changes {
    /// Copies the files that may land, so that a running job can go on changing them. False if one
    /// has changed already: landing it would be refused.
    pub fn snapshot(&mut self, selection: &Selection) -> Result<bool, Error> {
        let Found { deltas, copies, .. } = &mut self.found;
        let mut is_whole = true;
        for (path, delta) in deltas.iter().filter(|(path, _)| !selection.skips(path)) {
            if let Some(node @ Node::File { size: 0..=MAX_SNAPSHOT_FILE_BYTES, .. }) = &delta.new {
                let file = self.job.file(path)?;
                let copied = file.map_or(Ok(false), |it| copies.add_file(&it, node, &self.job_dir));
                is_whole &= copied.context(format_args!("copy {path}"))?;
            }
        }
        Ok(is_whole)
    }

    /// Lands all that is expected or accepted, or nothing, and closes the job.
    /// Each byte is checked, as it is copied, against what was classified and digested.
    pub fn apply(
        &self,
        selection: &Selection,
        state_dir: &Path,
        watcher: Watcher,
    ) -> Result<(), Error> {
        let (lock, steps) = self.begin(selection, state_dir)?;
        self.land(&lock, &self.job_dir, steps, watcher, &|_| Ok(()))
    }

    /// The same, but the job stays open, and what landed joins the base of its `view`. If only that
    /// fails, the failure is returned as a value: the job's next edits there will be conflicts.
    pub fn apply_and_keep(
        &self,
        selection: &Selection,
        state_dir: &Path,
        view: &Workspace,
        watcher: Watcher,
    ) -> Result<Option<pinion_error::Error>, Error> {
        let (lock, steps) = self.begin(selection, state_dir)?;
        let versions = self.base_versions(selection, view);
        let of_folder = |step: &Step| BaseChange {
            path: step.path.clone(),
            before: step.delta.old.clone(),
            after: step.delta.new.clone(),
        };
        let jobs_folders = steps
            .iter()
            .filter(|step| step.delta.only_folders() && self.found.deltas.contains_key(&step.path));
        let mut changes: Vec<_> = jobs_folders.map(of_folder).collect();
        changes.extend(versions.iter().map(|(before, after)| BaseChange {
            path: after.path.clone(),
            before: before.map_or(Some(NOT_KEPT), |before| before.node.cloned()),
            after: after.node.cloned(),
        }));
        // An undo is for the latest apply that changed something.
        if steps.is_empty() && changes.is_empty() {
            return Ok(None);
        }
        let folder = next_kept_apply(&self.job_dir);
        self.land(&lock, &folder, steps, watcher, &|record| {
            record.set_known_base(KnownBase::new())?;
            for (before, after) in &versions {
                before.iter().chain([after]).try_for_each(|it| self.save(*it, &record.old()))?;
            }
            stored::write(&record.base_changes(), b"", &changes)?;
            Ok(crate::durability::sync_records(&folder)?)
        })?;
        Ok(kept_base::advance(view, &Record::of(&folder), &changes).err())
    }

    fn begin(&self, selection: &Selection, state_dir: &Path) -> Result<(Lock, Vec<Step>), Error> {
        let lock = Lock::take(state_dir, self.gate.root())?;
        check_record(&self.job_dir)?;
        if is_applied(&self.job_dir) {
            return Err(Error::Applied);
        }
        if let Some(change) = self.unsettled(selection)?.into_iter().next() {
            return Err(Error::Held(change.path));
        }
        let project = Tree::open(self.gate.root(), Unreadable::Open)?;
        Ok((lock, Step::list(&project, &self.landing(selection)?.whole()?)?))
    }

    /// `folder` gets the record, to which `add` can add before the project changes.
    fn land(
        &self,
        lock: &Lock,
        folder: &Path,
        mut steps: Vec<Step>,
        watcher: Watcher,
        add: &dyn Fn(&Record) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let record = Record::of(folder);
        let prepare = |steps: &mut [Step], watcher: Watcher| {
            tell(watcher, Stage::Saving, 0, steps.len())?;
            record.create()?;
            self.note_known_base(steps)?;
            let project = Tree::open(self.gate.root(), Unreadable::Open)?;
            save_old_files(&project, steps, &record.old(), watcher)?;
            add(&record)?;
            // Without them there is no job to undo.
            crate::durability::sync_records(&self.job_dir)?;
            tell(watcher, Stage::Journalling, 0, 1)?;
            Ok::<_, Error>(record.set_pending_steps(steps)?)
        };
        let landed = prepare(&mut steps, watcher)
            .and_then(|()| landing::land(lock, Direction::Apply, folder, steps, self, watcher));
        if matches!(&landed, Err(error) if !matches!(error, Error::Unfinished(_))) {
            // The disk may be full, and the project still has these files.
            let _ = pinion_fs::remove_tree(&record.old());
        }
        landed
    }

    fn note_known_base(&self, steps: &[Step]) -> Result<(), Error> {
        let record = Record::of(&self.job_dir);
        record.create()?;
        let mut base = record.known_base()?;
        let found = steps.iter().filter(|step| {
            step.delta.old.is_some()
                && step.delta.other_half().is_none()
                && self.found.deltas.contains_key(&step.path)
        });
        let untouched = found.filter(|step| self.change(&step.path).is_none_or(|it| !it.conflict));
        base.extend(untouched.map(|step| (step.path.clone(), step.delta.old.clone())));
        Ok(record.set_known_base(base)?)
    }

    /// The base's version, if it was kept, and the job's, for each file or link that lands.
    fn base_versions(
        &self,
        selection: &Selection,
        view: &Workspace,
    ) -> Vec<(Option<Version<'_>>, Version<'_>)> {
        let is_carried = |path| self.found.deltas.get(path).and_then(Delta::other_half).is_some();
        let landing = self.entries().iter().filter(|it| self.lands(it, selection));
        let paths = landing.filter(|it| it.class != Class::Scratch).map(|it| &it.path);
        let paths = paths.filter(|path| !is_carried(path) && !view.is_hidden(path));
        paths.map(|path| (self.base_version(path), self.job_version(path))).collect()
    }

    /// Adds a file's content to the saved ones in `folder`.
    fn save(&self, version: Version, folder: &Path) -> Result<(), Error> {
        let Version { path, node, place } = version;
        let Some(node @ Node::File { hash: Some(hash), .. }) = node else { return Ok(()) };
        if folder.join(hash).exists() {
            return Ok(());
        }
        let (from, moved) = match place {
            Place::Job(_) | Place::Copy(_) => {
                (Some(self.open(path, node)?), Error::JobMoved(path.clone()))
            }
            _ => (version.file()?, Error::ProjectMoved(path.clone())),
        };
        let copy = |from: File| {
            let to = File::create(folder.join(hash))?;
            let is_same = node::copy(&from, &to, node)?;
            // Only an undo needs the base's content later.
            if matches!(place, Place::Job(_) | Place::Copy(_)) {
                Ok(is_same)
            } else {
                to.sync_all().map(|()| is_same)
            }
        };
        let is_saved = from.map_or(Ok(false), copy).context(format_args!("save {path}"))?;
        if is_saved { Ok(()) } else { Err(moved) }
    }
}

fn save_old_files(
    project: &Tree,
    steps: &mut [Step],
    folder: &Path,
    watcher: Watcher,
) -> Result<(), Error> {
    steps.iter_mut().try_for_each(|step| hash_if_unread(project, step))?;
    let files = steps.iter().filter_map(|step| match &step.delta.old {
        Some(node @ Node::File { hash: Some(hash), .. }) => Some((&step.path, node, hash)),
        _ => None,
    });
    let total = files.clone().count();
    for (done, (path, node, hash)) in files.enumerate() {
        tell(watcher, Stage::Saving, done, total)?;
        let from = project.file(path)?.ok_or_else(|| Error::ProjectMoved(path.clone()))?;
        let to = File::create(folder.join(hash)).context(format_args!("save {path}"))?;
        if !node::copy(&from, &to, node).context(format_args!("save {path}"))? {
            return Err(Error::ProjectMoved(path.clone()));
        }
        if total <= FEW {
            to.sync_all().context(format_args!("save {path}"))?;
        }
    }
    let sync = |folder: File| match total {
        0 => Ok(()),
        1..=FEW => folder.sync_all(),
        _ => Ok(rustix::fs::syncfs(folder)?),
    };
    Ok(File::open(folder).and_then(sync).context(format_args!("sync {}", folder.display()))?)
}

/// `diff` leaves a file of mode 000 unread, but `undo` needs its content.
fn hash_if_unread(project: &Tree, step: &mut Step) -> Result<(), Error> {
    if matches!(step.delta.old, Some(Node::File { hash: None, .. })) {
        if project.unhashed(&step.path)? != step.delta.old {
            return Err(Error::ProjectMoved(step.path.clone()));
        }
        step.delta.old = project.node(&step.path)?;
    }
    match step.delta.old {
        Some(Node::File { hash: None, .. }) => {
            Ok(Err(ErrorKind::NotFound).context(format_args!("save {}", step.path))?)
        }
        _ => Ok(()),
    }
}
