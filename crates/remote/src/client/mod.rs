//! The second executor: it gates and logs each call here, and has a runner carry it out.

mod link;
mod mirror;
mod opening;
mod outgoing;
mod snapshot;

pub(crate) use outgoing::Places;

use crate::envelope::Asked;
use crate::reply::{self, Verified};
use crate::wire::{Finish, Mode, Signal, Submit, to_json};
use crate::{Fault, audit, locked, random, tree};
use link::Link;
use mirror::Mirror;
use pinion_gate::{Action, Call, Gate, Permit, Plan};
use pinion_job::{
    Answer, Attachment, Away, Desk, Error, Executor, JobLock, Nudge, Proposal, Record, Site, Stdio,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How often a waiting call looks for a signal or a kill.
const GLANCE: Duration = Duration::from_millis(20);
/// How long a runner is waited for when nothing more is needed from it.
const COURTESY: Duration = Duration::from_secs(3);
/// For a command's end and the reading of its changes, on top of its own limit.
const WIND_DOWN: Duration = Duration::from_secs(1);

/// A job that runs on the plan's runner. It ends there when this is dropped.
pub struct Remote(Arc<Job>);

struct Job {
    desk: Desk,
    link: Link,
    places: Places,
    warn: fn(&str),
    /// Calls take turns, so that changes arrive in order. `None` after the end.
    turn: Mutex<Option<Turn>>,
}

struct Turn {
    mirror: Mirror,
    /// The plan as the runner knows it.
    gate: Arc<Gate>,
    /// After a fault nobody knows what the runner's files hold.
    broken: bool,
    /// Dropping it stops the heartbeat.
    heartbeat: Option<mpsc::Sender<()>>,
}

impl Remote {
    /// Whether the plan and the environment say enough to reach a runner. Nothing is sent.
    pub fn check(plan: &Plan, site: &Site) -> Result<(), Error> {
        Link::new(plan, &site.home).map(drop)
    }

    /// Sends the project, and what the job has changed so far. `warn` gets the runner's notes.
    pub fn start(record: Record, lock: JobLock, warn: fn(&str)) -> Result<Self, Error> {
        let mut link = Link::new(record.gate()?.plan(), &record.site().home)?;
        let desk = Desk::open(record, lock, &link.url)?;
        let started = opening::start(&desk, &mut link).inspect_err(|fault| {
            desk.stop(fault.to_string().lines().next().unwrap_or_default());
            close(&link);
            desk.close();
        })?;
        started.notes.iter().for_each(|note| warn(&format!("the runner says: {note}")));
        let heartbeat = Some(beat(link.clone(), started.idle).map_err(Fault::from)?);
        let turn = Turn { mirror: started.mirror, gate: desk.gate(), broken: false, heartbeat };
        let turn = Mutex::new(Some(turn));
        let job = Arc::new(Job { desk, link, places: started.places, warn, turn });
        let remote = Self(Arc::clone(&job));
        Desk::listen(&job)?;
        Ok(remote)
    }
}

impl Executor for Remote {
    fn job(&self) -> &str {
        self.0.desk.record().name()
    }

    fn gate(&self) -> Arc<Gate> {
        self.0.desk.gate()
    }

    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer {
        self.0.submit(&proposal, attachment)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.0.desk.wait_for_guests();
        self.0.end();
    }
}

impl Away for Job {
    fn desk(&self) -> &Desk {
        &self.desk
    }

    fn submit(&self, proposal: &Proposal, attachment: Attachment<'_>) -> Answer {
        let answer = self.desk.submit(proposal, attachment, |permit, number| match proposal {
            Proposal::Call(call) => self.carry_out(permit, (call, Mode::Plain), number, attachment),
            Proposal::DryRun(call) => {
                self.carry_out(permit, (call, Mode::DryRun), number, attachment)
            }
            Proposal::AsLanded(call, _) => {
                self.carry_out(permit, (call, Mode::AsLanded), number, attachment)
            }
            _ => Answer::error("remote-local", "A runner takes only calls that the plan allows."),
        });
        attachment.stdio.iter().for_each(|stdio| show(&answer, stdio));
        answer
    }

    fn end(&self) {
        let mut held = locked(&self.turn);
        let Some(mut turn) = held.take() else { return };
        if !turn.broken {
            if let Err(fault) = self.finish(&mut turn) {
                (self.warn)(&format!("the job's last changes did not come back: {fault}"));
            }
            close(&self.link);
        }
        if turn.mirror.workspace.is_untouched() {
            let _ = turn.mirror.workspace.remove();
        }
        self.desk.close();
    }
}

impl Job {
    fn carry_out(
        &self,
        permit: &Permit,
        call: (&Call, Mode),
        number: u64,
        tie: Attachment<'_>,
    ) -> Answer {
        if let Action::Run(command) = permit.action()
            && command.grant.as_ref().is_some_and(|grant| !grant.secrets.is_empty())
        {
            let why =
                "This command has secrets, and no secret is sent to a runner. Run it locally.";
            return Answer::error("remote-secret", why);
        }
        let mut turn = locked(&self.turn);
        let Some(turn) = turn.as_mut().filter(|turn| !turn.broken && !self.desk.is_stopped())
        else {
            let why = "The job on the runner has ended, so this call was not sent. A new --remote command can continue it.";
            return Answer::error("remote-ended", why);
        };
        self.exchange(turn, permit, call, number, tie).unwrap_or_else(|fault| {
            (turn.broken, turn.heartbeat) = (true, None);
            close(&self.link);
            Answer::error(
                fault.reason(),
                format!("The call may have run, and is not repeated: {fault}"),
            )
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
        let gate = self.desk.gate();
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
        let submit =
            Submit { nonce: random()?, call: self.places.call(call), mode, approved, left_out };
        let body: Arc<str> = to_json(&submit).into();
        let time = work + WIND_DOWN + self.link.time_for(body.len() as u64);
        let (asked, mut reply) =
            self.wait_for(submit.nonce, Arc::clone(&body), time, attachment)?;
        self.desk
            .log()
            .append("signed", audit::evidence(Some(number), &asked, Some(&body), &reply))?;
        let answer = audit::localise(reply::answer(&reply.output, call)?, &self.places);
        turn.mirror.take_in(&self.link, &reply.changes, reply.content.take())?;
        self.warn_of_paths(turn, &reply.changes);
        Ok(answer)
    }

    fn would_not_land(&self) -> Result<Vec<String>, Fault> {
        let nothing = Default::default();
        let changes =
            self.desk.record().changes(&nothing).map_err(|it| Fault::Local(it.to_string()))?;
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
        loop {
            match result.recv_timeout(GLANCE) {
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
            let nudges = attachment.nudges.filter(|nudges| {
                poll(&mut [PollFd::new(nudges, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
            });
            let nudge = nudges.map(|it| it.receive().map_or(Nudge::Cancel, |(nudge, _)| nudge));
            let number = match if self.desk.is_stopped() { Some(Nudge::Cancel) } else { nudge } {
                None | Some(Nudge::Resized) => continue,
                Some(Nudge::Signal(number)) => Some(number),
                Some(Nudge::Cancel) => None,
            };
            cancelled = number.is_none().then(Instant::now);
            let _ = self.link.post("signal", to_json(&Signal { number }).as_bytes(), COURTESY, 0);
        }
    }

    /// Stops the job's processes, and takes in what they wrote last and what git ignores.
    fn finish(&self, turn: &mut Turn) -> Result<(), Fault> {
        let finish = Finish { nonce: random()? };
        let (asked, mut reply) =
            self.link.signed("finish", &finish.nonce, &to_json(&finish), self.link.patience * 3)?;
        self.desk.log().append("signed", audit::evidence(None, &asked, None, &reply))?;
        turn.mirror.take_in(&self.link, &reply.changes, reply.content.take())?;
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

/// Output is shown only once its signature was checked, and a terminal gets it as text.
fn show(answer: &Answer, stdio: &Stdio<'_>) {
    for (text, stream) in [(&answer.stdout, stdio.output), (&answer.stderr, stdio.errors)] {
        let (Some(text), Ok(stream)) = (text, stream.try_clone_to_owned()) else { continue };
        let escaped =
            rustix::termios::isatty(&stream).then(|| pinion_gate::text::escape_block(text));
        // The reader may have left.
        let _ = std::fs::File::from(stream).write_all(escaped.as_ref().unwrap_or(text).as_bytes());
    }
}
