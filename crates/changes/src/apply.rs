//! Landing a job's changes, and keeping what `undo` needs.

use crate::changes::Changes;
use crate::error::Error;
use crate::landing::{self, Direction, Lock, Source};
use crate::node::{self, Node, Stamp};
use crate::progress::{Stage, Watcher, tell};
use crate::record::{Record, check_record, is_applied};
use crate::selection::Selection;
use crate::step::Step;
use crate::tree::Tree;
use pinion_error::Context;
use pinion_fs::Unreadable;
use pinion_gate::ProjectPath;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

/// Up to this many saved files are synced one by one.
const FEW: usize = 48;

impl Changes {
    /// Lands all that is expected or accepted, or nothing. The job must be stopped.
    /// Each byte is checked, as it is copied, against what was classified and digested.
    pub fn apply(
        &self,
        selection: &Selection,
        state_dir: &Path,
        watcher: Watcher,
    ) -> Result<(), Error> {
        let lock = Lock::take(state_dir, self.gate.root())?;
        check_record(&self.job_dir)?;
        if is_applied(&self.job_dir) {
            return Err(Error::Applied);
        }
        if let Some(change) = self.unsettled(selection)?.into_iter().next() {
            return Err(Error::Held(change.path));
        }
        let project = Tree::open(self.gate.root(), Unreadable::Open)?;
        let mut steps = Step::list(&project, &self.landing(selection)?.whole()?)?;
        let record = Record::of(&self.job_dir);
        let landed = self.prepare(&record, &project, &mut steps, watcher).and_then(|()| {
            landing::land(&lock, Direction::Apply, &self.job_dir, steps, self, watcher)
        });
        if matches!(&landed, Err(error) if !matches!(error, Error::Unfinished(_))) {
            // The disk may be full, and the project still has these files.
            let _ = pinion_fs::remove_tree(&record.old());
        }
        landed
    }

    fn prepare(
        &self,
        record: &Record,
        project: &Tree,
        steps: &mut [Step],
        watcher: Watcher,
    ) -> Result<(), Error> {
        let old = record.old();
        tell(watcher, Stage::Saving, 0, steps.len())?;
        record.create()?;

        let mut base = record.known_base()?;
        let found = steps
            .iter()
            .filter(|step| step.delta.old.is_some() && step.delta.other_half().is_none());
        let untouched = found.filter(|step| self.change(&step.path).is_none_or(|it| !it.conflict));
        base.extend(untouched.map(|step| (step.path.clone(), step.delta.old.clone())));
        record.set_known_base(base)?;

        save_old_files(project, steps, &old, watcher)?;
        // Without them there is no job to undo.
        crate::durability::sync_records(&self.job_dir)?;
        tell(watcher, Stage::Journalling, 0, 1)?;
        Ok(record.set_pending_steps(steps)?)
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

impl Source for Changes {
    fn open(&self, path: &ProjectPath, _: &Node) -> Result<File, Error> {
        self.job.file(path)?.ok_or_else(|| Error::JobMoved(path.clone()))
    }

    fn stamp(&self, _: &ProjectPath) -> Option<Stamp> {
        None
    }
}
