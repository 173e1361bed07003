//! The calls socket, which only the client's cell sees.
//!
//! It takes a hook's payloads and the tickets that they earned. No other request can be spelled.

use super::PINION;
use crate::ruling::{self, Ground};
use crate::{Client, Payload, Reply, failed};
use pinion_gate::{Action, Call, Decision, Keep, Tool, Verdict};
use pinion_job::{Answer, Attachment, Caller, ClientUse, Error, Proposal, Supervisor};
use pinion_sandbox::Channel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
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
pub struct Desk {
    listener: UnixListener,
    clerk: Arc<Clerk>,
}

struct Clerk {
    client: Client,
    supervisor: Arc<Supervisor>,
    caller: Caller,
    heard: AtomicU64,
    session: Mutex<Option<String>>,
    /// The last ticket's number, and the commands that wait for the client to run their tickets.
    tickets: Mutex<(u64, BTreeMap<u64, Call>)>,
}

impl Desk {
    pub fn open(
        folder: &Path,
        client: Client,
        supervisor: &Arc<Supervisor>,
        caller: Caller,
    ) -> Result<Self, Error> {
        let supervisor = Arc::clone(supervisor);
        let clerk = Arc::new(Clerk {
            client,
            supervisor,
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
            let (own, clerk) = (listener.try_clone()?, Arc::clone(&clerk));
            std::thread::Builder::new().spawn(move || accept(&own, &clerk))?;
            io::Result::Ok(listener)
        };
        Ok(Self { listener: start().map_err(failed("open the calls socket"))?, clerk })
    }

    /// The client's name for the conversation that it was last in.
    pub fn session(&self) -> Option<String> {
        let last = self.clerk.session.lock().unwrap_or_else(PoisonError::into_inner).clone();
        // The person will paste it into a shell.
        last.filter(|id| {
            id.len() == 36 && id.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
        })
    }

    /// Returns how many tool uses the hook presented.
    pub fn close(self) -> u64 {
        self.clerk.heard.load(Ordering::Relaxed)
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        // Calls under way were cancelled when their callers died. They still log their results.
        let started = Instant::now();
        while Arc::strong_count(&self.clerk) > 1 && started.elapsed() < Duration::from_secs(15) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn accept(listener: &UnixListener, clerk: &Arc<Clerk>) {
    for stream in listener.incoming() {
        match stream {
            Ok(stream) if Arc::strong_count(clerk) < MAX_CONNECTIONS => {
                let clerk = Arc::clone(clerk);
                // Hanging up blocks the call.
                let _ = std::thread::Builder::new()
                    .spawn(move || clerk.serve(&OwnedFd::from(stream).into()));
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
            _ => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

impl Clerk {
    fn serve(&self, channel: &Channel) -> io::Result<()> {
        match channel.receive()?.0 {
            Request::Hook(input) => {
                self.heard.fetch_add(1, Ordering::Relaxed);
                let (gate, log) = (self.supervisor.gate(), self.supervisor.log());
                let reply = match self.client.parse(&input) {
                    Ok(payload) => {
                        *self.session.lock().unwrap_or_else(PoisonError::into_inner) =
                            Some(payload.session_id.clone());
                        ruling::rule(self.client, &payload, &gate, log, self)
                    }
                    Err(refusal) => ruling::refuse(log, &input, &refusal),
                };
                channel.send(&self.client.render(&reply), &[])
            }
            Request::Redeem(ticket) => self.redeem(ticket, channel),
        }
    }

    fn submit(&self, call: Call, nudges: Option<&Channel>) -> Answer {
        self.supervisor.submit(
            &self.caller,
            &Proposal::Call(call),
            Attachment { nudges, stdio: None },
        )
    }

    /// The output is captured, not streamed: a grant pauses the client, which then reads nothing.
    fn redeem(&self, ticket: u64, channel: &Channel) -> io::Result<()> {
        let send = |answer: &Answer| channel.send(&serde_json::to_string(answer)?, &[]);
        let call = self.tickets.lock().unwrap_or_else(PoisonError::into_inner).1.remove(&ticket);
        let Some(call) = call else {
            return send(&Answer::error(
                "not-found",
                "This ticket is used up. Propose the command itself.",
            ));
        };
        if self.supervisor.gate().decide(&call).verdict() == Verdict::Ask {
            let stderr =
                Some("Pinion: this command waits for a person to run `pinion approve`.\n".into());
            send(&Answer { stderr, running: Some(true), ..Answer::ok() })?;
        }
        let answer = self.submit(call, Some(channel));
        let Some(process) = answer.process else { return send(&answer) };
        loop {
            let answer = self.supervisor.follow_process(process);
            let news = answer.text.as_ref().is_none_or(|text| !text.is_empty());
            if answer.running != Some(true) {
                return send(&answer);
            }
            let pause = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
            let hung_up =
                || poll(&mut [PollFd::new(channel, PollFlags::IN)], Some(&pause)) == Ok(1);
            if (news && send(&answer).is_err()) || hung_up() {
                self.submit(Call(Tool::StopProcess { process }), None);
                return Ok(());
            }
        }
    }
}

impl Ground for Clerk {
    /// A command is logged when it is refused here, or else when its ticket is redeemed.
    fn shell(&self, payload: &Payload, call: Call) -> Reply {
        let gate = self.supervisor.gate();
        // A command that may yet be refused is not quoted.
        let label = match gate.decide(&call) {
            Decision::Refuse(_) if !self.client.quotes_refused_commands() => {
                return Reply::of(&self.submit(call, None));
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
        let mut tickets = self.tickets.lock().unwrap_or_else(PoisonError::into_inner);
        let (last, waiting) = &mut *tickets;
        *last += 1;
        waiting.insert(*last, call);
        if waiting.len() > MAX_TICKETS {
            waiting.pop_first();
        }
        input.insert("command".into(), format!("{PINION} hook --ticket {last}{label}").into());
        Reply::Rewrite(input)
    }

    fn own(&self, tool_use: &ClientUse<'_>) -> Answer {
        self.supervisor.judge(tool_use)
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
