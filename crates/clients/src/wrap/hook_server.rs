//! The calls socket, which only the client's cell sees.
//!
//! It takes a hook's payloads and the tickets that they earned. No other request can be spelled.

use super::PINION;
use crate::hook::{self, Step};
use crate::{Client, Payload, Reply};
use pinion_error::{Context, Error};
use pinion_fs::locked;
use pinion_gate::{Action, Call, Decision, Keep, Tool};
use pinion_job::{Attachment, Caller, Event, Pipeline, Proposal, control, descriptors};
use pinion_local::LocalBackend;
use pinion_sandbox::Channel;
use pinion_store::{Answer, ReasonCode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub const SOCKET: &str = "socket";
const MAX_CONNECTIONS: usize = 256;
/// Past this many that were never redeemed, the oldest are forgotten.
const MAX_TICKETS: usize = 256;
const LABEL_CHARS: usize = 200;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with the text that the hook prints.
    Hook(Vec<u8>),
    /// Answered with [`Answer`]s as JSON, of which the last is not `running`.
    Redeem(u64),
}

/// Serves until it is closed or dropped.
pub struct HookServer {
    listener: UnixListener,
    handler: Arc<Handler>,
}

struct Handler {
    client: Client,
    pipeline: Arc<Pipeline<LocalBackend>>,
    caller: Caller,
    heard: AtomicU64,
    session: Mutex<Option<String>>,
    /// The last ticket's number, and the commands that wait for the client to run their tickets.
    tickets: Mutex<(u64, BTreeMap<u64, Call>)>,
}

impl HookServer {
    pub fn open(
        folder: &Path,
        client: Client,
        pipeline: &Arc<Pipeline<LocalBackend>>,
        caller: Caller,
    ) -> Result<Self, Error> {
        let pipeline = Arc::clone(pipeline);
        let handler = Arc::new(Handler {
            client,
            pipeline,
            caller,
            heard: AtomicU64::new(0),
            session: Mutex::default(),
            tickets: Mutex::default(),
        });
        let start = || {
            // A socket's address holds only 107 bytes.
            let folder = std::fs::File::open(folder)?;
            let listener =
                UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))?;
            let (own, handler) = (listener.try_clone()?, Arc::clone(&handler));
            std::thread::Builder::new().spawn(move || accept(&own, &handler))?;
            io::Result::Ok(listener)
        };
        Ok(Self { listener: start().context("open the calls socket")?, handler })
    }

    /// The client's name for the conversation that it was last in.
    pub fn session(&self) -> Option<String> {
        let last = locked(&self.handler.session).clone();
        // The person will paste it into a shell.
        last.filter(|id| {
            id.len() == 36 && id.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
        })
    }

    /// Returns how many tool uses the hook presented.
    pub fn close(self) -> u64 {
        self.handler.heard.load(Ordering::Relaxed)
    }
}

impl Drop for HookServer {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        // Calls under way were cancelled when their callers died. They still log their results.
        let started = Instant::now();
        while Arc::strong_count(&self.handler) > 1 && started.elapsed() < Duration::from_secs(15) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn accept(listener: &UnixListener, handler: &Arc<Handler>) {
    for stream in listener.incoming() {
        match stream {
            Ok(stream) if Arc::strong_count(handler) < MAX_CONNECTIONS => {
                let handler = Arc::clone(handler);
                // Hanging up blocks the call.
                let _ = std::thread::Builder::new()
                    .spawn(move || handler.serve(&OwnedFd::from(stream).into()));
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            _ => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

impl Handler {
    fn serve(&self, channel: &Channel) -> io::Result<()> {
        match channel.receive()?.0 {
            Request::Hook(input) => {
                self.heard.fetch_add(1, Ordering::Relaxed);
                let reply = match self.client.parse(&input) {
                    Ok(payload) => {
                        *locked(&self.session) = Some(payload.session_id.clone());
                        match hook::judge(self.client, &payload, &self.pipeline) {
                            Step::Reply(reply) => reply,
                            Step::Shell(call) => self.issue_ticket(&payload, call),
                        }
                    }
                    Err(refusal) => hook::refuse(&input, &refusal, &self.pipeline),
                };
                channel.send(&self.client.render(&reply), &[])
            }
            Request::Redeem(ticket) => self.redeem(ticket, channel),
        }
    }

    fn submit(&self, call: Call, attachment: Attachment<'_>) -> Answer {
        self.pipeline.submit(&self.caller, &Proposal::Call(call), attachment)
    }

    /// The output is captured, not streamed: a grant pauses the client, which then reads nothing.
    fn redeem(&self, ticket: u64, channel: &Channel) -> io::Result<()> {
        let send = |answer: &Answer| control::send_json(channel, answer);
        let call = locked(&self.tickets).1.remove(&ticket);
        let Some(call) = call else {
            return send(&Answer::error(
                ReasonCode::NotFound,
                "This ticket is used up. Propose the command itself.",
            ));
        };
        let tell_of_the_wait = |event: Event<'_>| {
            if let Event::Waiting { .. } = event {
                let note = "Pinion: this command waits for a person to run `pinion approve`.\n";
                let _ = send(&Answer {
                    stderr: Some(note.into()),
                    running: Some(true),
                    ..Answer::ok()
                });
            }
        };
        let attachment = descriptors::attach(Some(channel), None).with_listener(&tell_of_the_wait);
        let answer = self.submit(call, attachment);
        let Some(process) = answer.process else { return send(&answer) };
        loop {
            let answer = self.pipeline.backend().follow_process(process);
            let news = answer.text.as_ref().is_none_or(|text| !text.is_empty());
            if answer.running != Some(true) {
                return send(&answer);
            }
            let pause = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
            let hung_up =
                || poll(&mut [PollFd::new(channel, PollFlags::IN)], Some(&pause)) == Ok(1);
            if (news && send(&answer).is_err()) || hung_up() {
                self.submit(Call(Tool::StopProcess { process }), Attachment::default());
                return Ok(());
            }
        }
    }

    /// A command is logged when it is refused here, or else when its ticket is redeemed.
    fn issue_ticket(&self, payload: &Payload, call: Call) -> Reply {
        let gate = self.pipeline.state().gate();
        // A command that may yet be refused is not quoted.
        let label = match gate.decide(&call) {
            Decision::Refuse(_) if !self.client.quotes_refused_commands() => {
                return Reply::of(&self.submit(call, Attachment::default()));
            }
            Decision::Permit(permit) => match (permit.action(), &call.0) {
                (Action::Run(run), Tool::RunShell { command, .. })
                    if run.grant.is_none() && run.keep == Keep::InJob =>
                {
                    label(command)
                }
                _ => String::new(),
            },
            _ => String::new(),
        };
        let mut input = self.client.ticket_input(payload, gate.plan());
        let mut tickets = locked(&self.tickets);
        let (last, waiting) = &mut *tickets;
        *last += 1;
        waiting.insert(*last, call);
        if waiting.len() > MAX_TICKETS {
            waiting.pop_first();
        }
        input.insert("command".into(), format!("{PINION} hook --ticket {last}{label}").into());
        Reply::Rewrite(input)
    }
}

/// An inert word that shows the person, in the client's own display, what a ticket stands for.
fn label(command: &str) -> String {
    let inert = |c: char| match c {
        _ if c.is_alphanumeric() || " -_./:=,+*|&;\"".contains(c) => c,
        '\'' => '"',
        '>' => '›',
        '<' => '‹',
        '\n' => '¶',
        _ => '·',
    };
    format!(" '{}'", command.chars().take(LABEL_CHARS).map(inert).collect::<String>())
}
