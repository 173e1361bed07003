//! Running a job's pipeline in this process, and serving the other processes that join it.

use crate::attachment::descriptors::{self, Stdio};
use crate::attachment::{Attachment, Event};
use crate::backend::Backend;
use crate::caller::Caller;
use crate::control::{self, Reply, Request};
use crate::deferred_threads::spawn_soon;
use crate::executor::Executor;
use crate::pipeline::Pipeline;
use crate::proposal::Proposal;
use pinion_error::{Context, Error};
use pinion_fs::locked;
use pinion_gate::Gate;
use pinion_sandbox::Channel;
use pinion_store::Answer;
use pinion_store::log::StopReason;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
/// How often the running time is saved, and so the longest rest between two ticks.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// When a hosted job ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// With its host, even if others have joined.
    WithHost,
    /// With its last client. The host waits for that.
    WithLastClient,
}

/// The first client of a job whose pipeline is in this process. Dropping it ends the job.
pub struct Host<B: Backend> {
    server: Arc<Server<B>>,
    caller: Caller,
    lifetime: Lifetime,
}

impl<B: Backend> Host<B> {
    pub fn start(pipeline: Pipeline<B>, caller: Caller, lifetime: Lifetime) -> Result<Self, Error> {
        Ok(Self { server: Server::start(pipeline, AtTheEnd::Stay)?, caller, lifetime })
    }

    pub fn pipeline(&self) -> &Arc<Pipeline<B>> {
        &self.server.pipeline
    }
}

impl<B: Backend> Executor for Host<B> {
    fn job(&self) -> &str {
        self.pipeline().state().record().name()
    }

    fn gate(&self) -> Arc<Gate> {
        self.pipeline().state().gate()
    }

    fn submit(&self, proposal: Proposal, attachment: Attachment<'_>) -> Answer {
        self.pipeline().submit(&self.caller, &proposal, attachment)
    }

    fn is_known_to_run(&self) -> bool {
        !self.pipeline().state().is_stopped()
    }
}

impl<B: Backend> Drop for Host<B> {
    fn drop(&mut self) {
        if self.lifetime == Lifetime::WithLastClient && !self.server.leave() {
            while !self.pipeline().state().is_stopped() {
                thread::sleep(TICK);
            }
        }
        self.server.finish();
    }
}

/// For a process that does nothing else: serves `first_client` and all who join, and exits with the
/// last of them. If the job could not start, the first client is told why.
pub fn serve_detached<B: Backend>(started: Result<Pipeline<B>, Error>, first_client: Channel) -> ! {
    match started.and_then(|pipeline| Server::start(pipeline, AtTheEnd::Exit)) {
        Ok(server) => {
            server.serve(&first_client, true);
            drop(first_client);
            loop {
                thread::park();
            }
        }
        Err(error) => {
            let joined = first_client.receive::<Request>();
            let _ = joined.and_then(|_| first_client.send(&Err::<(), _>(error), &[]));
            std::process::exit(1)
        }
    }
}

/// What this process does when the last client has left.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AtTheEnd {
    Stay,
    Exit,
}

struct Server<B> {
    pipeline: Arc<Pipeline<B>>,
    /// It starts at one, for the client that started the job, and never comes back from zero.
    clients: Mutex<usize>,
    at_the_end: AtTheEnd,
}

impl<B: Backend> Server<B> {
    fn start(pipeline: Pipeline<B>, at_the_end: AtTheEnd) -> Result<Arc<Self>, Error> {
        let (pipeline, clients) = (Arc::new(pipeline), Mutex::new(1));
        let server = Arc::new(Self { pipeline, clients, at_the_end });
        let started = server.listen().and_then(|()| server.watch_limits());
        started.inspect_err(|error| server.pipeline.stop(StopReason::Killed, error.cause()))?;
        Ok(server)
    }

    fn listen(self: &Arc<Self>) -> Result<(), Error> {
        let listener = control::bind(self.pipeline.state().record().dir())?;
        let server = Arc::downgrade(self);
        let accept = move || {
            for stream in listener.incoming().flatten() {
                let Some(server) = server.upgrade() else { return };
                let _ = thread::Builder::new()
                    .spawn(move || server.serve(&OwnedFd::from(stream).into(), false));
            }
        };
        spawn_soon(accept).context("open the job's socket")
    }

    fn watch_limits(&self) -> Result<(), Error> {
        let pipeline = Arc::downgrade(&self.pipeline);
        let watch = move || {
            let mut saved = Instant::now();
            loop {
                thread::sleep(TICK);
                let running = pipeline.upgrade().filter(|it| !it.state().is_stopped());
                let Some(pipeline) = running else { return };
                pipeline.stop_if_out_of_time();
                pipeline.backend().tick();
                if saved.elapsed() >= SAVE_EVERY {
                    // So that a killed supervisor's time still counts.
                    pipeline.state().save_running_time();
                    saved = Instant::now();
                }
                if !pipeline.needs_ticks() {
                    let rest = SAVE_EVERY.min(pipeline.state().time_left()).saturating_sub(TICK);
                    drop(pipeline);
                    thread::park_timeout(rest);
                }
            }
        };
        spawn_soon(watch).context("start watching the job's limits")
    }

    /// `counted` is for the client that started the job.
    fn serve(&self, channel: &Channel, mut counted: bool) {
        let (state, mut caller) = (self.pipeline.state(), Arc::new(Caller::default()));
        let mut hears_of_waiting = false;
        while let Ok((request, fds)) = channel.receive() {
            match request {
                Request::Stop(why) => self.pipeline.stop(StopReason::Killed, &why),
                Request::Revise(revision) => {
                    let _ = control::send_json(channel, &self.pipeline.revise(&revision));
                    continue;
                }
                Request::Watch(call) => {
                    let output = self.pipeline.backend().recent_output(call);
                    let text = output.as_deref().map(String::from_utf8_lossy);
                    let masked = text.as_deref().map(|text| state.masker().mask_str(text));
                    let _ = control::send_json(channel, &masked);
                }
                Request::Decline(asked) => state.declined().add(asked),
                Request::Reload => drop(state.reload()),
                Request::Join(greeting) if greeting.is_of_a_later_version() => {
                    let refusal = Err::<(), _>(control::outdated(state.record().dir()));
                    let _ = channel.send(&refusal, &[]);
                }
                Request::Join(greeting) => {
                    hears_of_waiting = greeting.hears_of_waiting();
                    let joining = Caller::from(greeting);
                    let mut clients = locked(&self.clients);
                    // Hanging up sends the client off to run the job itself.
                    if *clients == 0 || state.is_stopped() {
                        break;
                    }
                    *clients += usize::from(!std::mem::replace(&mut counted, true));
                    let _ = channel.send(&state.welcome(&joining), &[]);
                    caller = Arc::new(joining);
                    continue;
                }
                Request::Submit(proposal) if counted => {
                    let (pipeline, caller) = (Arc::clone(&self.pipeline), Arc::clone(&caller));
                    let _ = thread::Builder::new().spawn(move || {
                        answer(&pipeline, &caller, hears_of_waiting, &proposal, fds)
                    });
                    continue;
                }
                Request::Submit(_) | Request::Leave => {}
            }
            break;
        }
        let was_last = counted && self.leave();
        if was_last {
            self.finish();
        }
        let _ = channel.send(&(), &[]);
        if was_last && self.at_the_end == AtTheEnd::Exit {
            std::process::exit(0);
        }
    }

    /// Whether this was the last client.
    fn leave(&self) -> bool {
        let mut clients = locked(&self.clients);
        *clients -= 1;
        *clients == 0
    }

    /// Returns once the job has ended, also if a limit or a kill came first.
    fn finish(&self) {
        self.pipeline.stop(StopReason::Finished, "its last client left");
    }
}

/// Dropping the channel without an answer tells the client that the call failed.
fn answer(
    pipeline: &Pipeline<impl Backend>,
    caller: &Caller,
    hears_of_waiting: bool,
    proposal: &str,
    fds: Vec<OwnedFd>,
) -> Option<()> {
    let mut fds = fds.into_iter();
    let (channel, streams) = (Channel::from(fds.next()?), fds.collect::<Vec<_>>());
    let stdio = match &streams[..] {
        [input, output, errors] => {
            Some(Stdio { input: input.as_fd(), output: output.as_fd(), errors: errors.as_fd() })
        }
        _ => None,
    };
    let pass_on = |event: Event<'_>| {
        if let Event::Waiting { call } = event
            && hears_of_waiting
        {
            let _ = control::send_json(&channel, &Reply::Waiting { waiting: call });
        }
    };
    let attachment = descriptors::attach(Some(&channel), stdio).with_listener(&pass_on);
    let answer = pipeline.submit(caller, &serde_json::from_str(proposal).ok()?, attachment);
    drop(streams);
    control::send_json(&channel, &Reply::Answer(answer.into())).ok()
}
