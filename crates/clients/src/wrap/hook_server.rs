//! The calls socket, which only the client's cell sees.
//!
//! It takes a hook's payloads and the tickets that they earned. No other request can be spelled.

use super::PINION;
use super::folder::{self, FolderLinks};
use super::places::Places;
use super::repository::{Ask, SetUp};
use super::streams::{self, Streams};
use super::task::FirstPrompt;
use crate::hook::{self, Step};
use crate::{Client, Payload, Reply};
use pinion_error::{Context, Error};
use pinion_fs::{by_handle, locked};
use pinion_gate::{Action, Call, Decision, Keep, Tool, shell};
use pinion_job::{Attachment, Caller, Effect, Pipeline, Proposal, control};
use pinion_local::LocalBackend;
use pinion_sandbox::Channel;
use pinion_store::{Answer, ReasonCode};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

pub const SOCKET: &str = "socket";
const MAX_CONNECTIONS: usize = 256;
/// Past this many that were never redeemed, the oldest are forgotten.
const MAX_TICKETS: usize = 256;
const LABEL_CHARS: usize = 200;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with the text that the hook prints.
    Hook(Vec<u8>, Shell),
    /// A ticket, and the client's variables for output. Served as [`Streams`] says.
    Redeem(Ticket, Vec<(String, String)>),
    /// Answered with what the asker prints.
    Repository(Ask),
}

/// The shell that started a hook.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shell {
    System,
    Pinion,
    /// Pinion's, in a version of the client that might give its commands to another.
    PinionUntested,
}

#[derive(Serialize, Deserialize)]
pub enum Ticket {
    Number(u64),
    /// What Pinion's shell was given: a command that the hook left as it was, or a ticket's line.
    Text(String),
}

struct Waiting {
    call: Call,
    /// The command as the client has it, unless the client got the ticket's number.
    text: Option<String>,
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
    set_up: SetUp,
    heard: AtomicU64,
    /// Whether the client has given Pinion's shell a command to run.
    shell_was_used: AtomicBool,
    prompt: OnceLock<Arc<FirstPrompt>>,
    session: Mutex<Option<String>>,
    /// The last ticket's number, and the commands that wait for the client to run their tickets.
    tickets: Mutex<(u64, BTreeMap<u64, Waiting>)>,
    links: Mutex<FolderLinks>,
    places: Places,
}

impl HookServer {
    pub fn open(
        folder: &Path,
        client: Client,
        pipeline: &Arc<Pipeline<LocalBackend>>,
        caller: Caller,
        set_up: SetUp,
        places: Places,
    ) -> Result<Self, Error> {
        let pipeline = Arc::clone(pipeline);
        let handler = Arc::new(Handler {
            client,
            pipeline,
            caller,
            set_up,
            heard: AtomicU64::new(0),
            shell_was_used: AtomicBool::new(false),
            prompt: OnceLock::new(),
            session: Mutex::default(),
            tickets: Mutex::default(),
            links: Mutex::new(FolderLinks::new(folder)),
            places,
        });
        let start = || {
            // A socket's address holds only 107 bytes.
            let folder = std::fs::File::open(folder)?;
            let listener = UnixListener::bind(by_handle(&folder).join(SOCKET))?;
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
            let id = id.strip_prefix("ses_").unwrap_or(id);
            (26..=36).contains(&id.len())
                && !id.starts_with('-')
                && id.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-')
        })
    }

    /// Tells `prompt` where the client keeps its conversation.
    pub fn report_to(&self, prompt: &Arc<FirstPrompt>) {
        self.handler.prompt.get_or_init(|| Arc::clone(prompt));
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
        let (request, fds) = channel.receive()?;
        match request {
            Request::Hook(input, shell) => {
                self.heard.fetch_add(1, Ordering::Relaxed);
                let reply = match self.client.parse(&input) {
                    Ok(payload) => {
                        *locked(&self.session) = Some(payload.session_id.clone());
                        if let Some((prompt, path)) =
                            self.prompt.get().zip(payload.transcript_path.as_ref())
                        {
                            prompt.look_in_transcript(path);
                        }
                        let locate = |calls: &[Call]| {
                            let work = self.pipeline.backend().work();
                            work.map(|it| self.places.locate(&it, &payload, calls))
                                .unwrap_or_default()
                        };
                        match hook::judge(self.client, &payload, &self.pipeline, locate) {
                            Step::Reply(reply) => reply,
                            Step::Shell(call) if self.commands_reach_the_shell(shell) => {
                                self.hold_for_the_shell(call)
                            }
                            Step::Shell(call) => self.issue_ticket(&payload, call),
                        }
                    }
                    Err(refusal) => hook::refuse(&input, &refusal, &self.pipeline),
                };
                channel.send(&self.client.render(&reply), &[])
            }
            Request::Redeem(ticket, variables) => {
                let caller = &streams::with_display(self.caller.clone(), variables);
                self.redeem(&ticket, Streams { pipeline: &self.pipeline, caller, channel, fds })
            }
            Request::Repository(ask) => {
                self.set_up.serve(ask, &self.pipeline, &self.caller, (channel, &fds))
            }
        }
    }

    /// Any other shell would run a command that the hook left as it was in the client's cell.
    fn commands_reach_the_shell(&self, shell: Shell) -> bool {
        self.client.redeems_by_text()
            && match shell {
                Shell::System => false,
                Shell::Pinion => true,
                Shell::PinionUntested => self.shell_was_used.load(Ordering::Relaxed),
            }
    }

    fn submit(&self, call: Call, attachment: Attachment<'_>) -> Answer {
        self.pipeline.submit(&self.caller, &self.set_up.proposal(call), attachment)
    }

    fn redeem(&self, ticket: &Ticket, streams: Streams<'_>) -> io::Result<()> {
        let Some((number, call)) = self.take(ticket) else {
            let why = match ticket {
                Ticket::Number(_) => "This ticket is used up. Propose the command itself.",
                Ticket::Text(_) => "The hook did not see this command. Propose it again.",
            };
            return control::send_json(streams.channel, &Answer::error(ReasonCode::NotFound, why));
        };
        self.shell_was_used.fetch_or(matches!(ticket, Ticket::Text(_)), Ordering::Relaxed);
        let link: &dyn Fn(PathBuf) = &|reported| {
            let target = folder::destination(&self.pipeline.state().gate(), &call, &reported);
            locked(&self.links).add(number, &target);
        };
        streams
            .serve(&self.set_up.proposal(call.clone()), self.moves_the_shell(&call).then_some(link))
    }

    /// Returns the ticket's number.
    fn hold(&self, call: Call, text: Option<String>) -> u64 {
        let mut tickets = locked(&self.tickets);
        let (last, waiting) = &mut *tickets;
        *last += 1;
        waiting.insert(*last, Waiting { call, text });
        if waiting.len() > MAX_TICKETS {
            waiting.pop_first();
        }
        *last
    }

    fn take(&self, ticket: &Ticket) -> Option<(u64, Call)> {
        let mut tickets = locked(&self.tickets);
        let waiting = &mut tickets.1;
        let number = match ticket {
            Ticket::Number(number) => *number,
            Ticket::Text(text) => {
                let newest = waiting.iter().rfind(|(_, it)| it.text.as_ref() == Some(text));
                newest.map(|(number, _)| *number).or_else(|| number_in(text))?
            }
        };
        Some((number, waiting.remove(&number)?.call))
    }

    /// As [`Self::issue_ticket`], but the client keeps the command, and gives it to Pinion's shell.
    fn hold_for_the_shell(&self, call: Call) -> Reply {
        let text = match &call.0 {
            Tool::RunShell { command, .. } => Some(command.clone()),
            _ => None,
        };
        let gate = self.pipeline.state().gate();
        let call = folder::from_the_project(&gate, call);
        // The client would refuse a denied command by itself, and nothing would be logged.
        let is_denied = matches!(self.set_up.proposal(call.clone()), Proposal::Denied { .. });
        if is_denied || matches!(gate.decide(&call), Decision::Refuse(_)) {
            return Reply::of(&self.submit(call, Attachment::default()));
        }
        self.hold(call, text);
        Reply::Abstain
    }

    fn moves_the_shell(&self, call: &Call) -> bool {
        self.client.keeps_folder() && folder::may_move(call)
    }

    /// A command is logged when it is refused here, or else when its ticket is redeemed.
    fn issue_ticket(&self, payload: &Payload, call: Call) -> Reply {
        let gate = self.pipeline.state().gate();
        let mut input = self.client.ticket_input(payload, gate.plan());
        if self.client.keeps_folder()
            && let Some(path) = folder::lone_cd(&gate, payload, &call)
        {
            input.insert("command".into(), format!("cd {}", shell::quote(&path)).into());
            let listing = Effect::Calls(vec![Call(Tool::ListDir { path })]);
            return match hook::propose(payload, listing, &self.pipeline) {
                Reply::Allow => Reply::Rewrite(input),
                refused => refused,
            };
        }
        let call = folder::from_the_project(&gate, call);
        // A command that may yet be refused is not quoted.
        let label = match gate.decide(&call) {
            Decision::Refuse(_) if !self.client.quotes_refused_commands() => {
                return Reply::of(&self.submit(call, Attachment::default()));
            }
            _ if matches!(self.set_up.proposal(call.clone()), Proposal::Denied { .. }) => {
                String::new()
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
        let moves = self.moves_the_shell(&call);
        let number = self.hold(call, None);
        let step = if moves { FolderLinks::step(number) } else { String::new() };
        input.insert(
            "command".into(),
            format!("{PINION} hook --ticket {number}{label}{step}").into(),
        );
        Reply::Rewrite(input)
    }
}

/// The number in a line that [`Handler::issue_ticket`] wrote.
fn number_in(line: &str) -> Option<u64> {
    line.strip_prefix(PINION)?.strip_prefix(" hook --ticket ")?.split(' ').next()?.parse().ok()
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
