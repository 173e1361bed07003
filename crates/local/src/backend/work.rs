//! The work cell, from building the job's view to clearing it away.

use super::egress::JobEgress;
use super::unanswered::Unanswered;
use super::widening::Widening;
use super::{HomeRetention, ports};
use crate::cells::{self, Parts, Scratch};
use pinion_error::Error;
use pinion_fs::locked;
use pinion_job::{JobState, StoredJob};
use pinion_sandbox::{Cell, Mount, Starting};
use pinion_store::log::Medium;
use pinion_store::{JobLock, Record};
use pinion_view::{Checkpoints, FollowPhase, Follower, Mounts, PriorUse, Workspace};
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A survey this recent needs no second look.
const FRESH: Duration = Duration::from_millis(10);
/// A short command ends before the project is first watched for it.
const FIRST_LOOK: Duration = Duration::from_millis(250);
const NEXT_LOOK: Duration = Duration::from_millis(90);

/// The work cell and what it stands on. The fields are in the order in which they must go.
pub struct Work {
    pub(super) egress: Option<JobEgress>,
    _ports: Vec<pinion_net::Forward>,
    pub(super) unanswered: Unanswered,
    pub cell: Arc<Cell>,
    _scratch: Scratch,
    widening: Mutex<Widening>,
    pub workspace: Workspace,
    /// The folders of `/tmp` that hold mounts, and that no command can move.
    pub anchored: Vec<std::path::PathBuf>,
    _sync: SyncOnDrop,
    pub(super) lock: JobLock,
    pub(super) checkpoints: Mutex<Checkpoints>,
    following: Mutex<Following>,
    state: Arc<JobState>,
}

/// Makes the job's changes durable, whichever thread is the last to let go of its work.
struct SyncOnDrop(Record);

impl Drop for SyncOnDrop {
    fn drop(&mut self) {
        // A job that could not be synced stays marked, and is held after a power cut.
        let _ = self.0.sync();
    }
}

struct Following {
    follower: Follower,
    /// Until then, a new view's first call needs no look at the project.
    fresh_until: Option<Instant>,
    /// When the next look between calls, or during one, is due.
    due: Instant,
    keeps_objects: bool,
}

impl Work {
    pub(super) fn start(
        state: &Arc<JobState>,
        lock: JobLock,
        starting: Starting,
        route: &pinion_net::Route,
        retention: HomeRetention,
    ) -> Result<Self, Error> {
        let first = state.gate();
        let (record, gate) = (state.record(), &*first);
        cells::level::check_plan(record.level(), gate.plan())?;
        cells::sweep(record);
        let had_power_cut = pinion_changes::lost_unsynced_data(record.dir())?;
        record.mark_unsynced()?;
        let sync = SyncOnDrop(record.clone());
        let is_new = !record.has_view();
        let workspace = cells::open_view(record, gate)?;
        let earlier = match state.calls_before() {
            _ if is_new => PriorUse::Nothing,
            calls if had_power_cut => PriorUse::PowerCut(calls),
            calls => PriorUse::Calls(calls),
        };
        let mut checkpoints = Checkpoints::open(&workspace, earlier)?;
        // A job without a name is often one short command, which should not pay for this.
        let keeps_objects = retention == HomeRetention::Files;
        if keeps_objects {
            workspace.keep_objects();
        }
        let surveyed = Instant::now();
        let shown = state.gate_for_cells();
        let (parts, mut scratch) = (Parts::new(record, shown.plan()), Scratch::new(record)?);
        let mut own = parts.shared_home()?;
        own.extend(parts.shared_caches(&mut scratch)?);
        own.extend(parts.view(&workspace.trees(), &mut scratch)?);
        let mut spec = parts.spec(own, &mut scratch)?;
        let unanswered = Unanswered::default();
        let mut ports = ports::prepare(state, &mut spec, &mut scratch, &unanswered)?;
        let egress = JobEgress::prepare(state, route, &mut spec)?;
        spec.lock = Some(lock.share()?);
        let anchored = parts.anchor_in_tmp(&mut spec)?;

        let site = record.site().clone();
        let tidy = || {
            pinion_job::defer_threads(move |deadline| pinion_store::trash::empty(&site, deadline))
        };
        let mut cell = cells::finish_while(starting, spec, tidy)?;
        if !is_new {
            checkpoints.resume(&workspace, &tops(&cell, &workspace)?)?;
        }
        let mut listeners = cell.take_listeners();
        let egress =
            egress.map(|it| JobEgress::open(it, &mut listeners, state, route)).transpose()?;
        ports.extend(ports::reach(listeners, &unanswered));
        let cell = Arc::new(cell);
        ports.extend(ports::publish(state, &cell)?);
        state.learn_revealed(&workspace.revealed())?;
        state.learn_revealed_in_base(&workspace)?;
        // The one call of a `run` without a name was made before the survey, so a slow sandbox does
        // not age it. Any wait from here on does, as the person may save while they are asked.
        let is_one_call = retention == HomeRetention::Nothing && record.entrance() == "run";
        let fresh_since = if is_one_call { Instant::now() } else { surveyed };
        let following = Mutex::new(Following {
            follower: Follower::default(),
            fresh_until: is_new.then_some(fresh_since + FRESH),
            due: surveyed + FIRST_LOOK,
            keeps_objects,
        });
        let state = Arc::clone(state);
        Ok(Self {
            egress,
            _ports: ports,
            unanswered,
            cell,
            _scratch: scratch,
            widening: Mutex::new(Widening::new(first)),
            workspace,
            anchored,
            _sync: sync,
            lock,
            checkpoints: Mutex::new(checkpoints),
            following,
            state,
        })
    }

    /// Lets the next call see what the person has saved or pinned since the last.
    pub fn catch_up(&self) -> Result<(), Error> {
        locked(&self.widening).catch_up(&self.state, &self.cell)?;
        let following = &mut *locked(&self.following);
        if following.fresh_until.take().is_some_and(|until| Instant::now() < until) {
            return self.state.learn_revealed(&self.workspace.revealed());
        }
        self.follow(following, FollowPhase::BeforeCall)
    }

    /// Like [`catch_up`](Self::catch_up), for saves that the job is not to see half made.
    pub fn catch_up_after<T>(&self, save: impl FnOnce() -> T) -> Result<T, Error> {
        let following = &mut *locked(&self.following);
        let saved = save();
        self.follow(following, FollowPhase::BeforeCall).map(|()| saved)
    }

    /// Lets a running program, such as a dev server, see the person's saves.
    pub(super) fn follow_meanwhile(&self) {
        let following = &mut *locked(&self.following);
        if Instant::now() < following.due {
            return;
        }
        if !std::mem::replace(&mut following.keeps_objects, true) {
            self.workspace.keep_objects();
        }
        // The next call meets the same error, and reports it.
        let _ = self.follow(following, FollowPhase::Meanwhile);
        following.due = Instant::now() + NEXT_LOOK;
    }

    fn follow(&self, following: &mut Following, phase: FollowPhase) -> Result<(), Error> {
        let mounts = Mounts { tops: &self.tops()?, refresh: &|| self.cell.refresh() };
        following.follower.follow(&self.workspace, mounts, phase)?;
        self.state.learn_revealed(&self.workspace.revealed())
    }

    /// Has the follower look at the whole project again, since the base has changed under it.
    pub(super) fn follow_afresh(&self) -> Result<(), Error> {
        let following = &mut *locked(&self.following);
        following.follower = Follower::default();
        self.follow(following, FollowPhase::BeforeCall)
    }

    pub(super) fn tops(&self) -> Result<Vec<BorrowedFd<'_>>, Error> {
        tops(&self.cell, &self.workspace)
    }

    /// The job's view, for another cell to share.
    pub fn lend_view(&self) -> Result<Vec<Mount>, Error> {
        let trees = self.workspace.trees();
        let lent = trees.iter().map(|tree| self.cell.lend(&tree.at));
        lent.chain(cells::git_objects(&trees).map(Ok)).collect()
    }

    /// The cell is either `emptied` or killed. A job that has not used its view keeps none.
    pub(super) fn close(self, record: &Record, emptied: bool, retention: HomeRetention) {
        let Self {
            _ports: ports,
            cell,
            _scratch: scratch,
            widening,
            workspace,
            _sync: sync,
            lock,
            checkpoints,
            ..
        } = self;
        drop((self.egress, ports));
        if !emptied {
            cell.wait_until_gone();
        }
        let mut checkpoints = checkpoints.into_inner().unwrap_or_else(PoisonError::into_inner);
        if takes_checkpoints(record) {
            // The next process to run the job tries again.
            let _ = checkpoints.take_all(&workspace);
        }
        // On a new base, writing back what was read would undo the person's later saves unseen.
        let may_write_back = retention == HomeRetention::Files && workspace.was_read();
        let untouched = checkpoints.is_empty() && !may_write_back && workspace.is_untouched();
        let bare = untouched && !cells::hold_files(record);
        match Arc::try_unwrap(cell) {
            Ok(cell) if emptied && bare => {
                cell.release();
                pinion_store::trash::take_folders(record);
            }
            Ok(cell) => {
                let is_on_disk = cells::medium(record) == Medium::Disk;
                // Unmounting frees each entry that was looked up, which takes as long as a
                // `git status`. Only a named job is likely to be mounted again meanwhile.
                if emptied && is_on_disk && retention == HomeRetention::Nothing {
                    cell.release();
                } else {
                    drop(cell);
                }
                // Copies are large, and must not wait for another job.
                if is_on_disk {
                    pinion_store::trash::take(record, scratch.paths());
                }
            }
            Err(shared) => shared.kill(),
        }
        drop((scratch, widening));
        if untouched {
            let _ = workspace.remove();
            if bare || retention == HomeRetention::Nothing {
                cells::forget(record);
            }
        }
        drop(sync);
        drop(lock);
    }
}

/// Nobody can rewind the job that a runner runs for a client.
pub(super) fn takes_checkpoints(record: &Record) -> bool {
    record.entrance() != "runner"
}

/// The top of each tree of the view, as the cell has it.
fn tops<'a>(cell: &'a Cell, workspace: &Workspace) -> Result<Vec<BorrowedFd<'a>>, Error> {
    workspace.trees().iter().map(|tree| cell.tree(&tree.at)).collect()
}
