//! The supervisor: the one process that gates, logs and carries out a running job's calls.

mod background;
mod egress;
mod grant;
mod limits;
mod ports;
mod secrets;
mod shell;
mod submit;
mod work;

pub use work::Work;

pub(crate) use secrets::{Secrets, revealed_values};

use crate::cells::{self};
use crate::error::Error;
use crate::log::{self, Log};
use crate::{Caller, JobLock, Record, locked};
use pinion_gate::Gate;
use pinion_gate::secrets::Masker;
use pinion_net::Route;
use pinion_sandbox::{Cell, Starting};
use pinion_view::Layout;
use serde_json::json;
use std::sync::{Arc, Mutex, RwLock, Weak};

/// A running job.
pub struct Supervisor {
    record: Record,
    gate: Mutex<Arc<Gate>>,
    log: Arc<Log>,
    host: String,
    route: Route,
    secrets: Arc<Secrets>,
    /// Shared while a call starts; held alone by a call for which the job is paused.
    turn: RwLock<()>,
    background: background::Table,
    limits: limits::Watch,
    /// Every live cell, for the limits and for stopping.
    cells: Mutex<Vec<Weak<Cell>>>,
    /// Why the job takes no more calls.
    stopped: Mutex<Option<Stop>>,
    /// Held by the thread that ends the job, until that is done.
    ending: Mutex<()>,
    /// `None` after the end.
    work: Mutex<Option<Arc<Work>>>,
}

#[derive(Clone)]
struct Stop {
    reason: &'static str,
    message: String,
}

impl Supervisor {
    /// Builds the job's view and its work cell. `starting` is from [`cells::begin`].
    pub fn start(
        record: Record,
        gate: Gate,
        lock: JobLock,
        starting: Starting,
    ) -> Result<Arc<Self>, Error> {
        record.refuse_remote()?;
        if record.is_applied() {
            return Err(Error::new(format!(
                "job {} has been applied, and is closed\nhelp: use another name, or `pinion discard` it",
                record.name()
            )));
        }
        record.verify_start(&gate, &lock)?;
        let log = Arc::new(record.log()?);
        let route = Route::new(&gate.plan().network, &record.site().home)?;
        let secrets = Arc::new(Secrets::new(&record, &gate, &log));
        secrets.learn(Vec::from_iter(proxy_password(&gate)))?;
        let work = Work::start(&record, &gate, lock, starting, Arc::clone(&secrets))?;
        let supervisor = Arc::new(Self {
            limits: limits::Watch::new(&record, &log, &work)?,
            cells: Mutex::new(vec![Arc::downgrade(&work.cell)]),
            gate: Mutex::new(Arc::new(gate)),
            host: log::host_name(),
            secrets,
            turn: RwLock::default(),
            background: background::Table::default(),
            stopped: Mutex::default(),
            ending: Mutex::default(),
            work: Mutex::new(Some(Arc::new(work))),
            record,
            log,
            route,
        });
        supervisor.secrets.learn_revealed(&supervisor.work()?.workspace)?;
        supervisor.log_sandbox()?;
        limits::watch(&supervisor)?;
        Ok(supervisor)
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    pub fn gate(&self) -> Arc<Gate> {
        Arc::clone(&locked(&self.gate))
    }

    pub fn masker(&self) -> Masker {
        self.secrets.masker()
    }

    /// The work cell, unless the job has ended.
    pub fn work(&self) -> Result<Arc<Work>, Error> {
        locked(&self.work).clone().ok_or_else(|| Error::new("the job has ended"))
    }

    /// Takes in what a person has approved.
    pub fn reload(&self) -> Result<(), Error> {
        *locked(&self.gate) = Arc::new(self.record.reopen()?.gate()?);
        Ok(())
    }

    /// From now on the caller's secrets are masked, and are recognised in changes.
    pub fn welcome(&self, caller: &Caller) -> Result<(), Error> {
        self.learn_secrets(
            caller.secrets.iter().map(|(_, value)| value.as_encoded_bytes().into()).collect(),
        )
    }

    pub fn learn_secrets(&self, values: Vec<Vec<u8>>) -> Result<(), Error> {
        self.secrets.learn(values)
    }

    fn log_sandbox(&self) -> Result<(), Error> {
        let work = self.work()?;
        let enforced = work.cell.enforced();
        let memory = self.gate().plan().limits.memory_mb.map(|_| "watched");
        let processes = if enforced.process_limit { "enforced" } else { "watched" };
        let fields = json!({
            "host": self.host,
            "level": enforced.level,
            "view": if work.workspace.layout() == Layout::Overlay { "overlay" } else { "copy" },
            "layers": cells::Medium::of(&self.record),
            "seccomp": true,
            "landlock": enforced.landlock,
            "limits": { "processes": processes, "disk_mb": "watched", "memory_mb": memory },
        });
        self.log.append("sandbox", fields)
    }

    /// Puts a cell under the job's limits, and under [`stop`](Self::stop).
    pub fn adopt(&self, cell: Cell) -> Arc<Cell> {
        let cell = Arc::new(cell);
        let mut cells = locked(&self.cells);
        cells.retain(|cell| cell.strong_count() > 0);
        cells.push(Arc::downgrade(&cell));
        if self.is_stopped() {
            cell.kill();
        }
        cell
    }

    fn live_cells(&self) -> Vec<Arc<Cell>> {
        locked(&self.cells).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn is_stopped(&self) -> bool {
        locked(&self.stopped).is_some()
    }

    /// Ends every process, and refuses later calls with `message`. The changes stay.
    pub fn stop(&self, message: &str) {
        self.end("killed", message, Keeping::Files);
    }

    /// The ordinary end, when the last client has left.
    pub(crate) fn finish(&self, keeping: Keeping) {
        self.end("finished", "its last client left", keeping);
        // The process exits next, and a limit or a kill may have come first.
        drop(locked(&self.ending));
    }

    fn end(&self, reason: &'static str, message: &str, keeping: Keeping) {
        let _ending = {
            let mut stopped = locked(&self.stopped);
            if stopped.is_some() {
                return;
            }
            *stopped = Some(Stop { reason, message: format!("The job was stopped: {message}.") });
            locked(&self.ending)
        };
        // An emptied cell can be left to the kernel, if nobody is likely to mount its view again.
        let cells = self.live_cells();
        let emptied =
            keeping == Keeping::Nothing && matches!(&cells[..], [only] if only.empty().is_ok());
        cells.into_iter().filter(|_| !emptied).for_each(|cell| cell.kill());
        crate::control::close(self.record.dir());
        // The job ends even if that cannot be logged.
        let _ = self.log.set_running_time(self.limits.running_time());
        let _ = self.log.append("stop", json!({ "reason": reason, "message": message }));
        let work = locked(&self.work).take();
        match work.map(Arc::try_unwrap) {
            Some(Ok(work)) => work.close(&self.record, emptied, keeping),
            // A call that is still under way lets go of the rest when it returns.
            Some(Err(work)) => work.cell.kill(),
            None => {}
        }
    }
}

/// Commands can read the plan's file. A short password would mask ordinary words.
fn proxy_password(gate: &Gate) -> Option<Vec<u8>> {
    let (_, rest) = gate.plan().network.proxy.as_ref()?.split_once("://")?;
    let (_, password) = rest.rsplit_once('@')?.0.split_once(':')?;
    (password.len() >= 6).then(|| password.into())
}

/// Whether a job that changed nothing keeps what commands put in its home and `/tmp`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keeping {
    Files,
    Nothing,
}
