//! A client of a job whose pipeline is in another process.

use crate::attachment::{Attachment, CallerEvent, Event, descriptors};
use crate::caller::Caller;
use crate::control::{self, Reply, Request};
use crate::executor::Executor;
use crate::proposal::Proposal;
use pinion_error::{Context, Error};
use pinion_fs::locked;
use pinion_gate::Gate;
use pinion_sandbox::Channel;
use pinion_store::{Answer, ReasonCode, Record};
use rustix::event::{PollFd, PollFlags, poll};
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

/// The job ends when its last client is dropped.
pub struct Guest {
    name: String,
    channel: Mutex<Channel>,
    gate: Arc<Gate>,
}

impl Guest {
    /// Joins whoever runs the job now. `None` if nobody does, or if the job is just ending.
    pub fn join(record: &Record) -> Result<Option<Self>, Error> {
        let Ok(channel) = control::connect(record.dir()) else { return Ok(None) };
        Self::greet(record, channel)?.ok().transpose()
    }

    /// Joins a supervisor that was started with the other end of `channel`.
    pub fn join_new(record: &Record, channel: Channel) -> Result<Self, Error> {
        Self::greet(record, channel)?.context("hear from the job's supervisor")?
    }

    /// The middle error is the channel's, and the inner one the supervisor's answer.
    fn greet(record: &Record, channel: Channel) -> Result<io::Result<Result<Self, Error>>, Error> {
        let gate = Arc::new(record.gate()?);
        let greeting = Caller::of_this_process(gate.plan()).into();
        let sent = channel.send(&Request::Join(greeting), &[]);
        let welcome = sent.and_then(|()| channel.receive::<Result<(), Error>>());
        let guest = |()| Self { name: record.name().into(), channel: Mutex::new(channel), gate };
        Ok(welcome.map(|(welcome, _)| welcome.map(guest)))
    }

    fn exchange(&self, proposal: &Proposal, attachment: Attachment<'_>) -> io::Result<Answer> {
        let (ours, theirs) = Channel::pair()?;
        let stdio = descriptors::stdio(attachment);
        let streams = stdio.iter().flat_map(|stdio| [stdio.input, stdio.output, stdio.errors]);
        let fds: Vec<_> = [theirs.as_fd()].into_iter().chain(streams).collect();
        locked(&self.channel).send(&Request::Submit(serde_json::to_string(proposal)?), &fds)?;
        drop(theirs);

        let mut caller_events = descriptors::caller_events(attachment);
        loop {
            if let Some(source) = caller_events {
                let mut fds =
                    [PollFd::new(&ours, PollFlags::IN), PollFd::new(source, PollFlags::IN)];
                rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
                if fds[0].revents().is_empty() {
                    let caller_event = source
                        .receive()
                        .map_or(CallerEvent::Cancel, |(caller_event, _)| caller_event);
                    caller_events = caller_events.filter(|_| caller_event != CallerEvent::Cancel);
                    // The answer may be on its way already.
                    let _ = ours.send(&caller_event, &[]);
                    continue;
                }
            }
            match control::receive_json(&ours)? {
                Reply::Waiting { waiting } => attachment.emit(Event::Waiting { call: waiting }),
                Reply::Answer(answer) => return Ok(*answer),
            }
        }
    }
}

impl Executor for Guest {
    fn job(&self) -> &str {
        &self.name
    }

    fn gate(&self) -> Arc<Gate> {
        Arc::clone(&self.gate)
    }

    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer {
        self.exchange(&proposal, attachment).unwrap_or_else(|error| {
            let why = format!("The job's supervisor is gone ({error}). The call is not repeated.");
            Answer::error(ReasonCode::Killed, why)
        })
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        let channel = locked(&self.channel);
        let _ = channel.send(&Request::Leave, &[]).and_then(|()| channel.receive::<()>());
    }
}
