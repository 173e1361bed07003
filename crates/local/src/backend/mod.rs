//! Carrying permits out in a job's cells.

mod advice;
mod background;
mod breaches;
mod egress;
mod grant;
mod intercept;
mod last_folder;
mod lost_writes;
mod paths;
mod ports;
mod refusals;
mod replay;
mod revise;
mod shell;
mod unanswered;
mod widening;
mod work;

pub use egress::log_connections;
pub(crate) use revise::{merge_with_markers, revised};
pub use work::Work;

use crate::cells;
use crate::command::RecentOutputs;
use crate::limits::Watch;
use crate::tools::Files;
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::{Action, Command, Host, Permit, Reason, Refusal};
use pinion_job::{Backend, Calls, JobState, Order, Problem, Revised, Revision};
use pinion_net::Route;
use pinion_sandbox::{Cell, Cgroup, Starting};
use pinion_store::log::{self, Enforcement, Event, LimitsInForce, StopReason, ViewKind};
use pinion_store::{Answer, JobLock, ReasonCode, Record};
use pinion_view::Layout;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

/// The entrance of a job that a runner carries out for a client.
pub const RUNNER_ENTRANCE: &str = "runner";

pub struct LocalBackend {
    state: Arc<JobState>,
    host: String,
    route: Route,
    retention: HomeRetention,
    /// Shared while a call starts; held alone by a call for which the job is paused.
    turn: RwLock<()>,
    /// Held by a file tool from reading a file to replacing it, so that no edit undoes another.
    editing: Mutex<()>,
    background: background::Table,
    recent: RecentOutputs,
    adviser: Mutex<Option<pinion_detect::Adviser>>,
    watch: Watch,
    breaches: breaches::Breaches,
    /// Every live cell, for the limits and for stopping.
    cells: Mutex<Vec<Weak<Cell>>>,
    /// The one among them that a wrapped client runs in.
    client: Mutex<Weak<Cell>>,
    cgroup: Option<Arc<Cgroup>>,
    /// At the end, the work cell was emptied in place of being killed.
    emptied: AtomicBool,
    /// `None` after the end.
    work: Mutex<Option<Arc<Work>>>,
}

/// Whether a job that changed nothing keeps what commands put in its home and `/tmp`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HomeRetention {
    Files,
    Nothing,
}

/// A command that was taken from a permit. Nothing else can be run.
#[derive(Clone, Copy)]
struct Permitted<'a>(&'a Command);

impl<'a> Permitted<'a> {
    fn command(self) -> &'a Command {
        self.0
    }
}

impl Backend for LocalBackend {
    fn host(&self) -> &str {
        &self.host
    }

    fn carry_out(&self, permit: Permit, order: &Order<'_>) -> Result<Answer, Problem> {
        match permit.action() {
            Action::Read { path, offset, limit } => {
                self.with_files(|files| files.read(path, *offset, *limit))
            }
            Action::List { path } => self.with_files(|files| files.list(path)),
            Action::Search { pattern, path } => {
                self.with_files(|files| files.search(pattern, path))
            }
            Action::Write { path, text } => self.edit_files(|files| files.write(path, text)),
            Action::Edit { path, old, new } => self.edit_files(|files| files.edit(path, old, new)),
            Action::Delete { path, only_if_new } => {
                self.edit_files(|files| files.delete(path, *only_if_new))
            }
            Action::Run(command) => {
                let answer = self.run(Permitted(command), order)?;
                Ok(self.advise(command, order.caller, answer))
            }
            Action::ReadProcess(process) => self.read_process(*process),
            Action::StopProcess(process) => self.stop_process(*process),
            Action::Fetch { url, host } => self.fetch(url, host),
            Action::ClientTool => {
                Err(Refusal::new(Reason::UnknownTool, "only the client has this tool").into())
            }
        }
    }

    fn check_for_client(&self, permit: &Permit) -> Result<(), Problem> {
        self.with_files(|files| Ok(files.check_for_client(permit)?))
    }

    fn before_change(&self, call: u64) {
        self.with_checkpoints(|checkpoints, view| checkpoints.begin(view, call));
    }

    fn after_change(&self, call: u64) {
        self.with_checkpoints(|checkpoints, view| checkpoints.end(view, call));
    }

    fn check_revision(&self, revision: &Revision) -> Result<(), Error> {
        self.work()?.check(revision)
    }

    fn revise(&self, revision: &Revision, call: u64) -> Result<Revised, Error> {
        self.revise_alone(revision, call)
    }

    fn recent_output(&self, call: u64) -> Option<Vec<u8>> {
        self.recent.get(call)
    }

    fn tick(&self) {
        if let Some(egress) = locked(&self.work).as_ref().and_then(|work| work.egress.as_ref()) {
            egress.tick();
        }
        self.check_processes();
        self.check_disk();
        // Not while the job is paused for a call. The work stays locked, so that its end waits.
        if let Ok(_turn) = self.turn.try_read()
            && let Some(work) = &*locked(&self.work)
        {
            work.follow_meanwhile();
        }
    }

    /// Without a call or a process, nothing can pass a limit. That leaves the person's saves, which
    /// a runner is sent.
    fn needs_ticks(&self, calls: Calls) -> bool {
        calls == Calls::UnderWay
            || self.record().entrance() != RUNNER_ENTRANCE
            || !self.live_cells().iter().all(|cell| cell.is_idle())
    }

    fn stop(&self, reason: StopReason) {
        // An emptied cell can be left to the kernel, if nobody is likely to mount its view again.
        let cells = self.live_cells();
        let emptied = self.retention(reason) == HomeRetention::Nothing
            && matches!(&cells[..], [only] if only.empty().is_ok());
        self.emptied.store(emptied, Ordering::Relaxed);
        cells.into_iter().filter(|_| !emptied).for_each(|cell| cell.kill());
    }

    fn release(&self, reason: StopReason) {
        let (work, emptied) = (locked(&self.work).take(), self.emptied.load(Ordering::Relaxed));
        match work.map(Arc::try_unwrap) {
            Some(Ok(work)) => work.close(self.record(), emptied, self.retention(reason)),
            // A call that is still under way lets go of the rest when it returns.
            Some(Err(work)) => work.cell.kill(),
            None => {}
        }
        self.cgroup.iter().for_each(|cgroup| cgroup.remove());
    }
}

impl LocalBackend {
    /// Builds the job's view and its work cell. `starting` is from [`cells::begin`].
    pub(crate) fn start(
        state: &Arc<JobState>,
        lock: JobLock,
        starting: Starting,
        retention: HomeRetention,
    ) -> Result<Self, Error> {
        let (record, gate) = (state.record(), state.gate());
        let route = Route::new(&gate.plan().network, &record.site().home)?;
        let work = Work::start(state, lock, starting, &route, retention)?;
        let cgroup = crate::cgroup::create(&gate.plan().limits)?;
        cgroup.iter().try_for_each(|cgroup| work.cell.join(cgroup))?;

        let copied = work.workspace.layout() == Layout::Copy;
        let watch = Watch::new(&gate.plan().limits, record.dir(), vec![record.dir().into()])
            .exempting(if copied { pinion_fs::disk_use(&record.site().root) } else { 0 });
        if state.had_calls_before() {
            watch.count_what_is_there();
        }

        let backend = Self {
            state: Arc::clone(state),
            host: log::host_name(),
            route,
            retention,
            turn: RwLock::default(),
            editing: Mutex::default(),
            background: background::Table::default(),
            recent: RecentOutputs::default(),
            adviser: Mutex::default(),
            watch,
            breaches: breaches::Breaches::default(),
            cells: Mutex::new(vec![Arc::downgrade(&work.cell)]),
            client: Mutex::default(),
            cgroup,
            emptied: AtomicBool::new(false),
            work: Mutex::new(Some(Arc::new(work))),
        };
        backend.log_sandbox()?;
        Ok(backend)
    }

    fn record(&self) -> &Record {
        self.state.record()
    }

    /// A job that was cut short may be continued.
    fn retention(&self, reason: StopReason) -> HomeRetention {
        if reason == StopReason::Finished { self.retention } else { HomeRetention::Files }
    }

    /// The work cell, unless the job has ended.
    pub fn work(&self) -> Result<Arc<Work>, Error> {
        locked(&self.work).clone().ok_or_else(|| Error::new("the job has ended"))
    }

    fn log_sandbox(&self) -> Result<(), Error> {
        use Enforcement::{Enforced, Off, Watched};
        let work = self.work()?;
        let (enforced, is_overlay) =
            (work.cell.enforced(), work.workspace.layout() == Layout::Overlay);
        let (gate, processes) =
            (self.state.gate(), if enforced.process_limit { Enforced } else { Watched });
        let limits = &gate.plan().limits;
        self.state.log().append(&Event::Sandbox {
            host: &self.host,
            level: enforced.level,
            view: if is_overlay { ViewKind::Overlay } else { ViewKind::Copy },
            layers: cells::medium(self.record()),
            seccomp: true,
            landlock: enforced.landlock,
            limits: LimitsInForce {
                processes: self.enforcement(|it| it.tasks, processes),
                disk_mb: Watched,
                memory_mb: limits
                    .memory_mb
                    .map(|_| self.enforcement(|it| it.memory_bytes, Watched)),
                cpus: limits.cpus.map(|_| self.enforcement(|it| it.millicores, Off)),
            },
        })
    }

    /// Puts a cell under the job's limits, and ends it with the job.
    fn adopt(&self, cell: Cell) -> Result<Arc<Cell>, Error> {
        self.cgroup.iter().try_for_each(|cgroup| cell.join(cgroup))?;
        Ok(self.keep_track_of(cell))
    }

    /// Watches a wrapped client's cell, and ends it with the job.
    pub fn adopt_client(&self, cell: Cell) -> Arc<Cell> {
        let cell = self.keep_track_of(cell);
        *locked(&self.client) = Arc::downgrade(&cell);
        cell
    }

    fn keep_track_of(&self, cell: Cell) -> Arc<Cell> {
        let cell = Arc::new(cell);
        let mut cells = locked(&self.cells);
        cells.retain(|cell| cell.strong_count() > 0);
        cells.push(Arc::downgrade(&cell));
        if self.state.is_stopped() {
            cell.kill();
        }
        cell
    }

    fn live_cells(&self) -> Vec<Arc<Cell>> {
        locked(&self.cells).iter().filter_map(Weak::upgrade).collect()
    }

    fn fetch(&self, url: &url::Url, host: &Host) -> Result<Answer, Problem> {
        match pinion_net::fetch(&self.route, url, host, &self.state.gate().plan().limits) {
            Ok(page) => Ok(Answer { truncated: Some(page.truncated), ..Answer::text(page.text) }),
            Err(error) => Err(error.refusal().map_or_else(
                || Problem::Failed(ReasonCode::Fetch, error.to_string()),
                Problem::Refused,
            )),
        }
    }

    fn edit_files(
        &self,
        tool: impl FnOnce(&Files<'_>) -> Result<Answer, Problem>,
    ) -> Result<Answer, Problem> {
        let _editing = locked(&self.editing);
        self.with_files(tool)
    }

    fn with_files<T>(
        &self,
        tool: impl FnOnce(&Files<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let _turn = self.turn.read().unwrap_or_else(PoisonError::into_inner);
        let work = self.work()?;
        work.catch_up()?;
        self.files(&work, tool)
    }

    fn files<T>(
        &self,
        work: &Work,
        tool: impl FnOnce(&Files<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let top = work.cell.tree(&self.record().site().root)?;
        let (gate, masker) = (&self.state.gate(), &self.state.masker());
        tool(&Files { top, gate, workspace: &work.workspace, masker })
    }
}
