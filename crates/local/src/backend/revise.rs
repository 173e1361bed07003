//! Checkpoints in the work cell's view, and a person's rewind, sync or fork of it.

use super::grant::View;
use super::replay::{self, Replayed};
use super::work::takes_checkpoints;
use super::{LocalBackend, Work, lost_writes};
use crate::cells::{self, Scratch};
use pinion_changes::{Changes, Merged, merge_text};
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::{Grant, Keep, ProjectPath};
use pinion_job::{Revised, Revision};
use pinion_sandbox::Paused;
use pinion_view::{Checkpoints, Replay, Restored, Workspace};
use std::collections::BTreeSet;
use std::sync::PoisonError;

const NAMED_FILES: usize = 10;

impl LocalBackend {
    /// The work stays locked, so that the job's end waits.
    pub(super) fn with_checkpoints(&self, act: impl FnOnce(&mut Checkpoints, &Workspace)) {
        if takes_checkpoints(self.record())
            && let Some(work) = &*locked(&self.work)
        {
            act(&mut locked(&work.checkpoints), &work.workspace);
        }
    }

    /// No call starts meanwhile, and the job's processes stand still while its files are touched.
    pub(super) fn revise_alone(&self, revision: &Revision, call: u64) -> Result<Revised, Error> {
        if let Revision::Checkpoint = revision {
            self.with_checkpoints(|checkpoints, view| drop(checkpoints.take_all(view)));
            return Ok(Revised::default());
        }
        let _alone = self.turn.write().unwrap_or_else(PoisonError::into_inner);
        let work = self.work()?;
        let (view, tops) = (&work.workspace, work.tops()?);
        let done = match revision {
            Revision::Fork { name, before } => {
                let (_paused, to) = (self.pause()?, self.record().dir().with_file_name(name));
                locked(&work.checkpoints).fork(view, &to, *before)?;
                return Ok(Revised::default());
            }
            Revision::Rewind(to) => self.change_files(view, || {
                let restored = locked(&work.checkpoints).rewind(view, &tops, *to, call)?;
                Ok(revised(call, restored, Vec::new()))
            })?,
            _ => {
                // The person's new secrets are hidden first.
                work.catch_up()?;
                self.change_files(view, || self.sync(&work, call))?
            }
        };
        // The next call meets the same error, and reports it.
        let _ = work.follow_afresh();
        let _ = locked(&work.checkpoints).take_all(view);
        Ok(done)
    }

    /// Pauses the job for `change`, and names the processes whose open files that replaced.
    fn change_files(
        &self,
        view: &Workspace,
        change: impl FnOnce() -> Result<Revised, Error>,
    ) -> Result<Revised, Error> {
        let (_paused, cells) = (self.pause()?, self.live_cells());
        let unlinked =
            || cells.iter().flat_map(|cell| cell.unlinked_files()).collect::<BTreeSet<_>>();
        let before = unlinked();
        let outcome = change();
        let notes = lost_writes::notes(view, unlinked().difference(&before));
        match outcome {
            Ok(done) => Ok(Revised { notes: [done.notes, notes].concat(), ..done }),
            Err(error) if notes.is_empty() => Err(error),
            // Taking a change back replaces its files once more.
            Err(error) => {
                let help = error.help().map(String::from).into_iter().chain(notes);
                let help = help.collect::<Vec<_>>().join("\n");
                Err(error.with_help(help))
            }
        }
    }

    /// The job is paused, as a commit that it made during the replay would be lost.
    fn sync(&self, work: &Work, call: u64) -> Result<Revised, Error> {
        let (view, tops) = (&work.workspace, work.tops()?);
        let changes = Changes::compute(&self.record().gate()?, view, &self.record().detector()?)?;
        let merge =
            |base: &_, job: &_, project: &_| merge_with_markers(&changes, base, job, project);
        let mut checkpoints = locked(&work.checkpoints);
        changes.noting_taken_back(|| {
            checkpoints.begin_sync(view, call)?;
            let mut sync = || {
                let replays = view.replays(&tops)?;
                let Replayed { uncommitted, renames } = self.replay(work, &replays)?;
                let restored = checkpoints.sync(view, &tops, &replays, &renames, &merge, None)?;
                Ok(revised(call, restored, uncommitted))
            };
            sync().or_else(|error| checkpoints.recover(view, &tops).and(Err(error)))
        })
    }

    /// Git gets a cell of its own, since the work cell is paused.
    fn replay(&self, work: &Work, replays: &[Replay]) -> Result<Replayed, Error> {
        if replays.is_empty() {
            return Ok(Replayed::default());
        }
        let starting = cells::begin(self.record().level())?;
        let mut scratch = Scratch::new(self.record())?;
        let (spec, _) =
            self.own_cell_spec(work, View::Job, Keep::InJob, &Grant::default(), &mut scratch)?;
        let cell = self.adopt(cells::finish(starting, spec)?)?;
        let replayed = replay::run(&self.state, &cell, &work.workspace, replays);
        cell.kill();
        cell.wait_until_gone();
        replayed
    }

    fn pause(&self) -> Result<Vec<Paused>, Error> {
        self.live_cells().iter().map(|cell| cell.pause()).collect()
    }
}

impl Work {
    pub(super) fn check(&self, revision: &Revision) -> Result<(), Error> {
        match revision {
            Revision::Rewind(to) => locked(&self.checkpoints).check_rewind(&self.workspace, *to),
            _ => self.workspace.replays(&self.tops()?).map(drop),
        }
    }
}

/// The merged text, and whether it has markers. `None` for a file that stays a conflict.
pub(crate) fn merge_with_markers(
    changes: &Changes,
    base: &[u8],
    job: &[u8],
    project: &[u8],
) -> Option<(Vec<u8>, bool)> {
    // Merged with a later save, the loss of the person's work would pass for an ordinary edit.
    if changes.takes_back(job) {
        return None;
    }
    match merge_text(base, job, project)? {
        Merged::Clean(text) => Some((text, false)),
        Merged::Overlap(text) => Some((text, true)),
    }
}

pub(crate) fn revised(call: u64, restored: Restored, uncommitted: Vec<String>) -> Revised {
    let texts = |paths: Vec<ProjectPath>| paths.iter().map(ToString::to_string).collect();
    let Restored { changed, marked, left, stranded } = restored;
    let notes = Vec::from_iter(stranded_note(&stranded));
    Revised { call, changed, marked: texts(marked), left: texts(left), uncommitted, notes }
}

fn stranded_note(files: &[ProjectPath]) -> Option<String> {
    let mut named: Vec<_> = files.iter().take(NAMED_FILES).map(ToString::to_string).collect();
    if files.len() > NAMED_FILES {
        named.push(format!("and {} more", files.len() - NAMED_FILES));
    }
    let what = "The job has new files in a folder that you moved or removed, and they stay there";
    (!named.is_empty()).then(|| format!("{what}: {}.", named.join(", ")))
}
