//! Rewinds or syncs a remote job that is stopped. Only its stored layer changes: no cell starts,
//! and the next runner is sent the result.

use crate::backend::{merge_with_markers, revised};
use crate::cells;
use pinion_changes::Changes;
use pinion_error::Error;
use pinion_job::{Revised, Revision, StoredJob, log_revision};
use pinion_store::log::{PersonsStep, host_name};
use pinion_store::{JobLock, Record};
use pinion_view::{Checkpoints, PriorUse, Restored, Workspace};
use std::os::fd::{AsFd, BorrowedFd};

pub(crate) fn revise(record: &Record, _: &JobLock, revision: &Revision) -> Result<Revised, Error> {
    if !record.has_view() {
        return logged(record, revision, |call| Ok(Revised { call, ..Revised::default() }));
    }
    let earlier = earlier(record)?;
    record.mark_unsynced()?;
    let outcome = revise_view(record, earlier, revision);
    let synced = record.sync();
    outcome.and_then(|revised| synced.map(|()| revised))
}

/// What happened to the view of a job that is stopped.
pub(crate) fn earlier(record: &Record) -> Result<PriorUse, Error> {
    let calls = record.log()?.head()?.calls;
    if !pinion_changes::lost_unsynced_data(record.dir())? {
        return Ok(PriorUse::Calls(calls));
    }
    record.sync().map(|()| PriorUse::PowerCut(calls))
}

fn revise_view(record: &Record, earlier: PriorUse, revision: &Revision) -> Result<Revised, Error> {
    let view = cells::open_view(record, &record.gate()?)?;
    let copies = view.unmounted_tops()?;
    let tops: Vec<_> = copies.iter().map(AsFd::as_fd).collect();
    let mut checkpoints = Checkpoints::open(&view, earlier)?;
    checkpoints.recover(&view, &tops)?;
    match revision {
        Revision::Rewind(to) => checkpoints.check_rewind(&view, *to)?,
        Revision::Sync => check_sync(&view, &tops)?,
        Revision::Checkpoint | Revision::Fork { .. } => {}
    }
    let outcome = logged(record, revision, |call| {
        let restored = match revision {
            Revision::Rewind(to) => checkpoints.rewind(&view, &tops, *to, call)?,
            _ => sync(record, &mut checkpoints, &view, &tops, call)?,
        };
        Ok(revised(call, restored, Vec::new()))
    })?;
    // The next process to run the job tries again.
    let _ = checkpoints.take_all(&view);
    Ok(outcome)
}

/// Skips `carry_out` for a revision that has no call number.
fn logged(
    record: &Record,
    revision: &Revision,
    carry_out: impl FnOnce(u64) -> Result<Revised, Error>,
) -> Result<Revised, Error> {
    let step = match *revision {
        Revision::Rewind(call) => PersonsStep::Rewind { call },
        Revision::Sync => PersonsStep::Sync {},
        Revision::Checkpoint | Revision::Fork { .. } => return Ok(Revised::default()),
    };
    log_revision(&record.log()?, step, &host_name(), carry_out)
}

/// A view that is a copy has git state, which only git in a cell could move.
fn check_sync(view: &Workspace, tops: &[BorrowedFd]) -> Result<(), Error> {
    if view.replays(tops)?.is_empty() {
        return Ok(());
    }
    Err(Error::new("a remote job whose view is a copy cannot be synced to another commit")
        .with_help("bring its work home with `pinion apply --merge`"))
}

fn sync(
    record: &Record,
    checkpoints: &mut Checkpoints,
    view: &Workspace,
    tops: &[BorrowedFd],
    call: u64,
) -> Result<Restored, Error> {
    let gate = record.gate()?;
    // The person's new secrets are hidden first.
    view.catch_up(&gate)?;
    let changes = Changes::compute(&gate, view, &record.detector()?)?;
    let merge = |base: &_, job: &_, project: &_| merge_with_markers(&changes, base, job, project);
    changes.noting_taken_back(|| {
        checkpoints.begin_sync(view, call)?;
        let synced = checkpoints.sync(view, tops, &[], &[], &merge, Some(&gate));
        synced.or_else(|error| checkpoints.recover(view, tops).and(Err(error)))
    })
}
