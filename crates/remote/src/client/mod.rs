//! The back end that has a runner carry calls out. The pipeline and the log stay here.

mod following;
mod link;
mod mirror;
mod opening;
mod session;
mod snapshot;

use crate::outgoing::Places;
use pinion_error::Error;
use pinion_gate::{Action, Call, Gate, Permit, Reason, Refusal};
use pinion_job::{Attachment, Backend, CallerEvent, JobState, Order, Problem, Proposal, Stream};
use pinion_job::{Calls, Revised, Revision, StoredJob};
use pinion_store::log::StopReason;
use pinion_store::{Answer, JobLock, ReasonCode, RemoteReason, Status};
pub use session::{check, open, start};

use crate::envelope::Asked;
use crate::kubernetes::Pod;
use crate::reply::{self, Verified};
use crate::wire::{Finish, Mode, Signal, Submit, to_json};
use crate::{Fault, audit, tree};
use following::Following;
use link::Link;
use mirror::Mirror;
use pinion_fs::locked;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How often a waiting call looks for a signal or a kill: at first, and once it has taken long.
const GLANCE: Duration = Duration::from_millis(20);
const LATE_GLANCE: Duration = Duration::from_millis(250);
/// How long a runner is waited for when nothing more is needed from it.
const COURTESY: Duration = Duration::from_secs(3);
/// For a command's end and the reading of its changes, on top of its own limit.
const WIND_DOWN: Duration = Duration::from_secs(1);

pub struct RemoteBackend {
    state: Arc<JobState>,
    lock: Mutex<Option<JobLock>>,
    link: Link,
    /// The runner, if it is the job's own.
    pod: Mutex<Option<Pod>>,
    places: Places,
    warn: fn(&str),
    /// Calls take turns, so that changes arrive in order. `None` after the end.
    turn: Mutex<Option<Turn>>,
}

struct Turn {
    mirror: Mirror,
    /// `None` if the job holds still.
    following: Option<Following>,
    /// The plan as the runner knows it.
    gate: Arc<Gate>,
    /// After a fault nobody knows what the runner's files hold.
    broken: bool,
    /// Dropping it stops the heartbeat.
    heartbeat: Option<mpsc::Sender<()>>,
}

impl Backend for RemoteBackend {
    fn host(&self) -> &str {
        &self.link.url
    }

    fn carry_out(&self, permit: Permit, order: &Order<'_>) -> Result<Answer, Problem> {
        let failed = |reason, why: &str| Problem::Failed(ReasonCode::Remote(reason), why.into());
        let call = match order.proposal {
            Proposal::Call(call) => (call, Mode::Plain),
            Proposal::DryRun(call) => (call, Mode::DryRun),
            Proposal::AsLanded(call, _) => (call, Mode::AsLanded),
            _ => {
                return Err(failed(
                    RemoteReason::Local,
                    "A runner takes only calls that the plan allows.",
                ));
            }
        };
        if let Action::Run(command) = permit.action()
            && command.grant.as_ref().is_some_and(|grant| !grant.secrets.is_empty())
        {
            let why =
                "This command has secrets, and no secret is sent to a runner. Run it locally.";
            return Err(failed(RemoteReason::Secret, why));
        }
        let mut held = locked(&self.turn);
        let Some(turn) = held.as_mut().filter(|turn| !turn.broken && !self.state.is_stopped())
        else {
            let why = "The job on the runner has ended, so this call was not sent. A new --remote command can continue it.";
            return Err(failed(RemoteReason::Ended, why));
        };
        let answer =
            self.exchange(turn, &permit, call, order.call, order.attachment).map_err(|fault| {
                (turn.broken, turn.heartbeat) = (true, None);
                close(&self.link);
                failed(
                    fault.reason(),
                    &format!("The call may have run, and is not repeated: {fault}"),
                )
            })?;
        drop(held);

        if let (Status::Blocked, Some(ReasonCode::Blocked(reason))) =
            (answer.status, &answer.reason)
        {
            return Err(Refusal::new(*reason, "the runner's gate or ceiling").into());
        }
        // Output is passed on only once its signature was checked.
        for (stream, text) in [(Stream::Stdout, &answer.stdout), (Stream::Stderr, &answer.stderr)] {
            text.iter().for_each(|text| order.emit(stream, text.as_bytes()));
        }
        // The protocol has no word for this, so it is told from the text.
        let is_lossy = matches!(permit.action(), Action::Read { .. })
            && answer.text.as_ref().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER));
        Ok(Answer { not_utf8: is_lossy.then_some(true), ..answer })
    }

    fn check_for_client(&self, _: &Permit) -> Result<(), Problem> {
        Err(Refusal::new(Reason::BadCall, "a client's own tools cannot reach a runner's files")
            .into())
    }

    fn check_revision(&self, _: &Revision) -> Result<(), Error> {
        let name = self.state.record().name();
        Err(Error::new(format!("job {name} is running, and its files are on a runner"))
            .with_help(format!("stop it first with `pinion kill --job {name}`; its changes stay")))
    }

    /// A rewind or sync never gets here, and a checkpoint comes with each reply.
    fn revise(&self, revision: &Revision, _: u64) -> Result<Revised, Error> {
        if let Revision::Fork { name, before } = revision {
            let mut turn = locked(&self.turn);
            let turn = turn.as_mut().ok_or_else(|| Error::new("the job was stopped"))?;
            let to = self.state.record().dir().with_file_name(name);
            turn.mirror.checkpoints.fork(&turn.mirror.workspace, &to, *before)?;
        }
        Ok(Revised::default())
    }

    /// The runner watches the limits.
    fn needs_ticks(&self, _: Calls) -> bool {
        false
    }

    fn stop(&self, _: StopReason) {
        let Some(mut turn) = locked(&self.turn).take() else { return };
        if !turn.broken {
            if let Err(fault) = self.finish(&mut turn) {
                (self.warn)(&format!("the job's last changes did not come back: {fault}"));
            }
            close(&self.link);
        }
        locked(&self.pod).take();
        let Mirror { workspace, checkpoints, .. } = turn.mirror;
        if checkpoints.is_empty() && workspace.is_untouched() && !workspace.was_read() {
            let _ = workspace.remove();
        }
    }

    fn release(&self, _: StopReason) {
        if let Some(_lock) = locked(&self.lock).take()
            && let Err(error) = pinion_job::StoredJob::sync(self.state.record())
        {
            (self.warn)(&error.to_string());
        }
    }
}

impl RemoteBackend {
    /// Sends the base, and what the job has changed so far. `warn` gets the runner's notes.
    fn start(
        state: &Arc<JobState>,
        lock: JobLock,
        mut link: Link,
        pod: Option<Pod>,
        warn: fn(&str),
    ) -> Result<Self, Fault> {
        let started = opening::start(state, &mut link, pod.as_ref()).inspect_err(|fault| {
            close(&link);
            // If this fails too, the job stays marked as not synced.
            let _ = state.record().sync();
            state.log_stop(StopReason::Killed, Error::from(fault.clone()).cause());
        })?;
        started.notes.iter().for_each(|note| warn(&format!("the runner says: {note}")));
        let heartbeat = Some(beat(link.clone(), started.idle)?);
        let (mirror, following) = (started.mirror, started.following);
        let turn = Turn { mirror, following, gate: state.gate(), broken: false, heartbeat };
        Ok(Self {
            state: Arc::clone(state),
            lock: Mutex::new(Some(lock)),
            link,
            pod: Mutex::new(pod),
            places: started.places,
            warn,
            turn: Mutex::new(Some(turn)),
        })
    }

    fn exchange(
        &self,
        turn: &mut Turn,
        permit: &Permit,
        (call, mode): (&Call, Mode),
        number: u64,
        attachment: Attachment<'_>,
    ) -> Result<Answer, Fault> {
        if let Some(following) = &mut turn.following {
            following.catch_up(&self.state, &self.link, &mut turn.mirror)?;
        }
        let gate = self.state.gate();
        let mut approved = Vec::new();
        if !Arc::ptr_eq(&gate, &turn.gate) {
            approved = self.places.approved(turn.gate.plan(), gate.plan());
            turn.gate = Arc::clone(&gate);
        }
        let work = match permit.action() {
            Action::Run(command) => command.timeout,
            _ => self.link.patience * 2,
        };
        let left_out = if mode == Mode::AsLanded { self.would_not_land()? } else { Vec::new() };
        let submit = Submit {
            nonce: pinion_fs::random_hex(16)?,
            call: self.places.call(call),
            mode,
            approved,
            left_out,
        };
        let body: Arc<str> = to_json(&submit).into();
        let time = work + WIND_DOWN + self.link.time_for(body.len() as u64);
        let (asked, mut reply) =
            self.wait_for(submit.nonce, Arc::clone(&body), time, attachment)?;
        self.state.log().append(&audit::evidence(Some(number), &asked, Some(&body), &reply))?;
        let answer = audit::localise(reply::answer(&reply.output, call)?, &self.places);
        let workspace = &turn.mirror.workspace;
        match (permit.action(), answer.status) {
            (Action::Read { path, .. }, Status::Ok) => workspace.note_read(path),
            (Action::Write { path, .. }, Status::Ok) => workspace.note_overwrite_elsewhere(path)?,
            _ => {}
        }
        turn.mirror.begin_checkpoint(number, &reply.changes);
        turn.mirror.take_in(&self.link, &reply.changes, reply.content.take())?;
        turn.mirror.take_checkpoint(number, &reply.changes);
        self.warn_of_paths(turn, &reply.changes);
        Ok(answer)
    }

    fn would_not_land(&self) -> Result<Vec<String>, Fault> {
        let nothing = Default::default();
        let changes = self.state.record().changes(&nothing)?;
        let left_out =
            changes.entries().iter().filter(|it| it.held || !changes.lands(it, &nothing));
        Ok(left_out.map(|change| tree::escape(change.path.as_bytes())).collect())
    }

    /// Output shows the person's own path in the runner's place, which would hide this.
    fn warn_of_paths(&self, turn: &Turn, changes: &[tree::Change]) {
        for path in turn.mirror.holding(changes, self.places.theirs()).take(5) {
            (self.warn)(&format!("{path} now holds the runner's path of the project, not yours"));
        }
    }

    /// Sends the call from another thread, so that this one can pass on signals and give up.
    fn wait_for(
        &self,
        nonce: String,
        body: Arc<str>,
        time: Duration,
        attachment: Attachment<'_>,
    ) -> Result<(Asked, Verified), Fault> {
        let (link, (sender, result)) = (self.link.clone(), mpsc::channel());
        let send = move || drop(sender.send(link.signed("call", &nonce, &body, time)));
        std::thread::Builder::new().spawn(send)?;
        let mut cancelled: Option<Instant> = None;
        let started = Instant::now();
        loop {
            match result.recv_timeout((started.elapsed() / 8).clamp(GLANCE, LATE_GLANCE)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Fault::Gone("no result".into())),
            }
            if let Some(since) = cancelled {
                if since.elapsed() > COURTESY {
                    return Err(Fault::Silent(COURTESY.as_secs()));
                }
                continue;
            }
            let caller_event = attachment.next_event(Duration::ZERO);
            let number = match if self.state.is_stopped() {
                Some(CallerEvent::Cancel)
            } else {
                caller_event
            } {
                None | Some(CallerEvent::Resized) => continue,
                Some(CallerEvent::Signal(number)) => Some(number),
                Some(CallerEvent::Cancel) => None,
            };
            cancelled = number.is_none().then(Instant::now);
            let _ = self.link.post("signal", to_json(&Signal { number }).as_bytes(), COURTESY, 0);
        }
    }

    /// Stops the job's processes, and takes in what they wrote last and what git ignores.
    fn finish(&self, turn: &mut Turn) -> Result<(), Fault> {
        let finish = Finish { nonce: pinion_fs::random_hex(16)? };
        let (asked, mut reply) =
            self.link.signed("finish", &finish.nonce, &to_json(&finish), self.link.patience * 3)?;
        self.state.log().append(&audit::evidence(None, &asked, None, &reply))?;
        turn.mirror.take_in(&self.link, &reply.changes, reply.content.take())?;
        turn.mirror.take_checkpoint(self.state.log().head()?.calls, &reply.changes);
        let notes = opening::read_notes(&reply.output)?;
        notes.iter().for_each(|note| (self.warn)(&format!("the runner says: {note}")));
        Ok(())
    }
}

/// If this fails, the runner ends the job when its heartbeat stays away.
fn close(link: &Link) {
    if !link.job.is_empty() {
        let _ = link.post("close", b"", COURTESY.min(link.patience), 0);
    }
}

fn beat(link: Link, idle: Duration) -> std::io::Result<mpsc::Sender<()>> {
    let (alive, dropped) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        while dropped.recv_timeout(idle / 4) == Err(RecvTimeoutError::Timeout) {
            let _ = link.post("ping", b"", idle / 2, 0);
        }
    })?;
    Ok(alive)
}
