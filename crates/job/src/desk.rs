//! The local half of a job whose calls run elsewhere: its lock, gate, log and control socket.

use crate::control::{self, Request};
use crate::door::{Done, Door};
use crate::error::{Context, Error};
use crate::log::Log;
use crate::record::wait_a_moment;
use crate::supervisor::Secrets;
use crate::{Answer, Attachment, JobLock, Proposal, Record, Session, Status, locked};
use pinion_gate::{Gate, Permit};
use pinion_sandbox::Channel;
use pinion_view::Workspace;
use serde_json::json;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// An empty file in the folder of a job that runs on a runner.
const REMOTE: &str = "remote";

/// An executor that keeps a [`Desk`].
pub trait Away: Send + Sync + 'static {
    fn desk(&self) -> &Desk;

    fn submit(&self, proposal: &Proposal, attachment: Attachment<'_>) -> Answer;

    /// Ends the job where it runs, and closes the desk. It may be called twice.
    fn end(&self);
}

pub struct Desk {
    record: Record,
    gate: Mutex<Arc<Gate>>,
    log: Arc<Log>,
    secrets: Secrets,
    host: String,
    started: Instant,
    ran_before: Duration,
    stopped: OnceLock<String>,
    /// How many other processes have joined; `None` once no more may.
    guests: (Mutex<Option<usize>>, Condvar),
    lock: Mutex<Option<JobLock>>,
}

/// The way into a remote job.
pub enum Seat {
    /// Nobody runs it.
    Free(JobLock),
    /// Another process does, and takes this one's calls too.
    Joined(Box<Session>),
}

impl Record {
    pub fn is_remote(&self) -> bool {
        self.dir().join(REMOTE).exists()
    }

    pub(crate) fn refuse_remote(&self) -> Result<(), Error> {
        if !self.is_remote() {
            return Ok(());
        }
        Err(Error::new(format!(
            "job {} runs on a runner, and is never continued on this machine\nhelp: add --remote, or use another name",
            self.name()
        )))
    }

    fn ran_locally(&self) -> Error {
        Error::new(format!(
            "job {} runs on this machine\nhelp: leave out --remote, or use another name",
            self.name()
        ))
    }

    pub fn remote_seat(&self) -> Result<Seat, Error> {
        let started = Instant::now();
        loop {
            if let Some(lock) = JobLock::try_take(self.dir())? {
                return Ok(Seat::Free(lock));
            }
            // A desk marks the job before it listens.
            if self.is_running() && !self.is_remote() {
                return Err(self.ran_locally());
            }
            if self.is_remote()
                && let Some(session) = Session::attach(self)?
            {
                return Ok(Seat::Joined(Box::new(session)));
            }
            wait_a_moment(self.name(), started)?;
        }
    }
}

impl Desk {
    /// Runs the `start` verifiers here, if they are due. `host` is what the log names for calls.
    pub fn open(record: Record, lock: JobLock, host: &str) -> Result<Self, Error> {
        let record = record.reopen()?;
        if record.is_applied() {
            return Err(Error::new(format!(
                "job {} has been applied, and is closed\nhelp: use another name, or `pinion discard` it",
                record.name()
            )));
        }
        let (gate, log) = (record.gate()?, Arc::new(record.log()?));
        let head = log.head()?;
        if head.calls > 0 && !record.is_remote() {
            return Err(record.ran_locally());
        }
        record.verify_start(&gate, &lock)?;
        std::fs::write(record.dir().join(REMOTE), "").context("mark the job as remote")?;
        Ok(Self {
            secrets: Secrets::new(&record, &gate, &log),
            record,
            gate: Mutex::new(Arc::new(gate)),
            log,
            host: host.into(),
            started: Instant::now(),
            ran_before: Duration::from_millis(head.running_ms),
            stopped: OnceLock::new(),
            guests: (Mutex::new(Some(0)), Condvar::new()),
            lock: Mutex::new(Some(lock)),
        })
    }

    /// Revealed files stay here, but other files can hold their values.
    pub fn learn_revealed(&self, workspace: &Workspace) -> Result<(), Error> {
        self.secrets.learn_revealed(workspace)
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn gate(&self) -> Arc<Gate> {
        Arc::clone(&locked(&self.gate))
    }

    /// Of `limits.job_seconds`.
    pub fn time_left(&self) -> Duration {
        let most = Duration::from_secs(self.gate().plan().limits.job_seconds.get());
        most.saturating_sub(self.ran_before + self.started.elapsed())
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.get().is_some()
    }

    /// Refuses later calls. `why` goes to the log and to the clients.
    pub fn stop(&self, why: &str) {
        let _ = self.stopped.set(why.into());
    }

    /// Gate, log, act, log. `carry_out` gets the permit and the call's number.
    pub fn submit(
        &self,
        proposal: &Proposal,
        attachment: Attachment<'_>,
        carry_out: impl FnOnce(&Permit, u64) -> Answer,
    ) -> Answer {
        let current = || (!self.is_stopped()).then(|| self.gate());
        let door = Door { log: &self.log, host: &self.host, gate: self.gate(), current: &current };
        door.pass(proposal, attachment, |permit, call| {
            let mut answer = match &permit {
                _ if self.is_stopped() => Answer::default(),
                _ if self.time_left().is_zero() => {
                    let why = "The job has used up limits.job_seconds.";
                    Answer::default().failed(Status::Timeout, "limit", why)
                }
                Ok(permit) => carry_out(permit, call),
                Err(refusal) => Answer::blocked(refusal.reason()),
            };
            if let Some(why) = self.stopped.get() {
                let message = format!("The job was stopped: {why}.");
                answer =
                    Answer { exit_code: None, ..answer }.failed(Status::Error, "killed", message);
            }
            let masker = self.secrets.masker();
            let texts =
                [&mut answer.text, &mut answer.stdout, &mut answer.stderr, &mut answer.message];
            texts.into_iter().flatten().for_each(|text| *text = masker.mask_str(text).into());
            let theirs =
                (answer.status == Status::Blocked).then(|| "the runner's gate or ceiling".into());
            Done { answer, rule: permit.err().map(|refusal| refusal.rule().to_owned()).or(theirs) }
        })
    }

    /// Lets `kill`, `approve` and other clients reach the job.
    pub fn listen(away: &Arc<impl Away>) -> Result<(), Error> {
        let (listener, weak) = (control::bind(away.desk().record.dir())?, Arc::downgrade(away));
        let accept = move || {
            for stream in listener.incoming().flatten() {
                let Some(away) = weak.upgrade() else { return };
                let _ = std::thread::Builder::new()
                    .spawn(move || serve(&away, &OwnedFd::from(stream).into()));
            }
        };
        std::thread::Builder::new().spawn(accept).context("open the job's socket").map(drop)
    }

    /// This process holds the connection to the runner, so it stays until the others have left.
    pub fn wait_for_guests(&self) {
        let busy = |guests: &mut Option<usize>| guests.is_some_and(|count| count > 0);
        let waited = self.guests.1.wait_while(locked(&self.guests.0), busy);
        *waited.unwrap_or_else(PoisonError::into_inner) = None;
    }

    /// Logs the end, and lets go of the job.
    pub fn close(&self) {
        let Some(_lock) = locked(&self.lock).take() else { return };
        let reason = if self.is_stopped() { "killed" } else { "finished" };
        let message = self.stopped.get_or_init(|| "its last client left".into());
        control::close(self.record.dir());
        // The job ends even if that cannot be logged.
        let _ = self.log.set_running_time(self.ran_before + self.started.elapsed());
        let _ = self.log.append("stop", json!({ "reason": reason, "message": message }));
        *locked(&self.guests.0) = None;
        self.guests.1.notify_all();
    }
}

fn serve(away: &Arc<impl Away>, channel: &Channel) {
    let (desk, mut joined) = (away.desk(), false);
    while let Ok((request, fds)) = channel.receive() {
        match request {
            Request::Stop(why) => {
                desk.stop(&why);
                away.end();
            }
            Request::Reload => {
                if let Ok(gate) = desk.record.reopen().and_then(|record| record.gate()) {
                    *locked(&desk.gate) = Arc::new(gate);
                }
            }
            Request::Join(_) if !joined => {
                // Hanging up sends the client off to run the job itself.
                let mut guests = locked(&desk.guests.0);
                let Some(count) = guests.as_mut() else { return };
                (*count, joined) = (*count + 1, true);
                let _ = channel.send(&Ok::<(), Error>(()), &[]);
                continue;
            }
            Request::Submit(proposal) if joined => {
                let away = Arc::clone(away);
                let _ = std::thread::Builder::new().spawn(move || {
                    control::answer(|it, attachment| away.submit(it, attachment), &proposal, fds)
                });
                continue;
            }
            _ => {}
        }
        break;
    }
    let _ = channel.send(&(), &[]);
    if joined {
        locked(&desk.guests.0).iter_mut().for_each(|count| *count -= 1);
        desk.guests.1.notify_all();
    }
}
