//! What a job's pipeline and its back end both see: the gate, the log, the secrets and the clock.

use crate::caller::Caller;
use crate::declined::Declined;
use crate::secrets::Secrets;
use crate::stored::StoredJob;
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::plan::HostPath;
use pinion_gate::secrets::Masker;
use pinion_gate::{Gate, ProjectPath};
use pinion_store::Record;
use pinion_store::log::{Event, Head, Log, StopReason};
use pinion_view::{BaseEntry, Workspace};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

pub struct JobState {
    record: Record,
    gate: Mutex<Arc<Gate>>,
    outside: Vec<HostPath>,
    log: Arc<Log>,
    secrets: Secrets,
    declined: Declined,
    started: Instant,
    /// Where the log ended before this start.
    earlier: Head,
    /// Why the job takes no more calls.
    stopped: OnceLock<(StopReason, String)>,
}

impl JobState {
    /// Whoever writes a job's text to its log opens this, so that the same secrets are masked.
    pub fn open(record: Record, gate: Gate, caller: &Caller) -> Result<Arc<Self>, Error> {
        let log = Arc::new(record.log()?);
        let state = Self {
            secrets: Secrets::new(&record, &gate, &log)?,
            earlier: log.head()?,
            gate: Mutex::new(Arc::new(gate)),
            declined: Declined::default(),
            outside: caller.outside.clone(),
            started: Instant::now(),
            stopped: OnceLock::new(),
            record,
            log,
        };
        state.welcome(caller)?;
        state.learn_revealed(&[])?;
        Ok(Arc::new(state))
    }

    /// Refuses a job that takes no more calls.
    pub fn require_open(record: &Record) -> Result<(), Error> {
        pinion_changes::check_record(record.dir())?;
        if !record.is_applied() {
            return Ok(());
        }
        let name = record.name();
        Err(Error::new(format!("job {name} has been applied, and is closed")).with_help(format!(
            "`pinion undo --job {name}` takes the apply back and reopens it; for new work, use \
             another name"
        )))
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn log(&self) -> &Arc<Log> {
        &self.log
    }

    /// The frozen plan, with what a person has approved so far.
    pub fn gate(&self) -> Arc<Gate> {
        Arc::clone(&locked(&self.gate))
    }

    /// The gate whose plan says what cells see. It judges no call.
    pub fn gate_for_cells(&self) -> Arc<Gate> {
        let gate = self.gate();
        if self.outside.is_empty() {
            return gate;
        }
        let mut plan = gate.plan().clone();
        plan.files.outside.extend(self.outside.iter().cloned());
        Arc::new(Gate::new(plan, gate.root()))
    }

    /// Takes in what a person has approved.
    pub(crate) fn reload(&self) -> Result<(), Error> {
        *locked(&self.gate) = Arc::new(self.record.reopen()?.gate()?);
        Ok(())
    }

    pub fn declined(&self) -> &Declined {
        &self.declined
    }

    pub fn masker(&self) -> Masker {
        self.secrets.masker()
    }

    /// From now on the caller's secrets are masked, and are recognised in changes.
    pub(crate) fn welcome(&self, caller: &Caller) -> Result<(), Error> {
        let values = caller.secrets.iter().map(|(_, value)| value.as_encoded_bytes().into());
        self.learn_secrets(values.collect())
    }

    pub fn learn_secrets(&self, values: Vec<Vec<u8>>) -> Result<(), Error> {
        self.secrets.learn(values)
    }

    /// Takes in the secrets of the revealed files that the plan spells out, and of those `found`.
    pub fn learn_revealed(&self, found: &[ProjectPath]) -> Result<(), Error> {
        self.secrets.learn_revealed(found)
    }

    /// Takes in the secrets of the revealed files as the base has them. The person may have changed
    /// or removed theirs since.
    pub fn learn_revealed_in_base(&self, workspace: &Workspace) -> Result<(), Error> {
        workspace.revealed().iter().try_for_each(|path| match workspace.base_entry(path)? {
            BaseEntry::File { content: Some(copy), .. } => self.secrets.learn_copy(&copy, path),
            _ => Ok(()),
        })
    }

    pub fn calls_before(&self) -> u64 {
        self.earlier.calls
    }

    pub fn had_calls_before(&self) -> bool {
        self.earlier.calls > 0
    }

    /// Of `limits.job_seconds`.
    pub fn time_left(&self) -> Duration {
        let most = Duration::from_secs(self.gate().plan().limits.job_seconds.get());
        most.saturating_sub(self.running_time())
    }

    fn running_time(&self) -> Duration {
        Duration::from_millis(self.earlier.running_ms) + self.started.elapsed()
    }

    pub(crate) fn save_running_time(&self) {
        // A log that cannot be written stops the next call.
        let _ = self.log.set_running_time(self.running_time());
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.get().is_some()
    }

    pub(crate) fn why_stopped(&self) -> Option<&(StopReason, String)> {
        self.stopped.get()
    }

    /// False if the job was stopped already.
    pub(crate) fn mark_stopped(&self, reason: StopReason, message: &str) -> bool {
        self.stopped.set((reason, message.into())).is_ok()
    }

    /// The job ends even if that cannot be logged.
    pub fn log_stop(&self, reason: StopReason, message: &str) {
        self.save_running_time();
        let _ = self.log.append(&Event::Stop { reason, message });
    }
}
