//! Running one program in a cell, within a deadline, with its output masked and bounded.

mod capture;
mod direct;
mod flow;
mod recent;
mod wiring;

pub use capture::Capture;
use pinion_job::{Order, Stream, descriptors};
pub(crate) use recent::RecentOutputs;
pub use wiring::Input;
pub(crate) use wiring::Joined;

use flow::Flow;
use pinion_error::Context;
use pinion_error::Error;
use pinion_fs::locked;
use pinion_gate::secrets::Masker;
use pinion_job::{Attachment, CallerEvent};
use pinion_sandbox::{Cell, Channel, Exit, Process, Program, Streams};
use pinion_store::Answer;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How long a reaper may take to end its tree, before the whole cell is emptied.
const GRACE: Duration = Duration::from_secs(10);

/// What a command has printed, readable while it runs.
#[derive(Clone)]
pub(crate) struct Output {
    stdout: Arc<Mutex<Capture>>,
    stderr: Arc<Mutex<Capture>>,
}

impl Output {
    pub fn new(limit: u64) -> Self {
        let capture = || Arc::new(Mutex::new(Capture::new(limit)));
        Self { stdout: capture(), stderr: capture() }
    }

    /// For a command whose caller may listen to its output.
    pub fn for_order(limit: u64, order: &Order<'_>) -> Self {
        let output = Self::new(limit);
        if order.attachment.listens_to_output() && descriptors::stdio(order.attachment).is_none() {
            for capture in [&output.stdout, &output.stderr] {
                locked(capture).unsent = Some(Vec::new());
            }
        }
        output
    }

    /// Emits what has come since the last time.
    pub fn emit(&self, order: &Order<'_>) {
        for (stream, capture) in [(Stream::Stdout, &self.stdout), (Stream::Stderr, &self.stderr)] {
            let unsent = locked(capture).unsent.as_mut().map(std::mem::take);
            unsent.iter().filter(|it| !it.is_empty()).for_each(|bytes| order.emit(stream, bytes));
        }
    }

    /// An error if the caller's stream refused some of it, as on a full disk.
    pub fn check_passed_on(&self) -> Result<(), Error> {
        let lost = [&self.stdout, &self.stderr].into_iter().find_map(|it| locked(it).lost);
        lost.map_or(Ok(()), Err).context("write the command's output")
    }

    /// All since the last time, as an `ok` answer.
    pub fn take(&self) -> Answer {
        let ((stdout, out_cut), (stderr, err_cut)) =
            (locked(&self.stdout).take(), locked(&self.stderr).take());
        Answer {
            stdout: Some(stdout),
            stderr: Some(stderr),
            truncated: Some(out_cut || err_cut),
            ..Answer::ok()
        }
    }
}

/// How a command came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finished {
    Exited(Exit),
    TimedOut,
    Cancelled,
}

/// Runs a program of Pinion's own choosing, such as git or a verifier, in a cell that the caller
/// built. The answer holds its output, and its `exit_code` if it exited.
pub fn capture(
    cell: &Cell,
    program: &Program,
    timeout: Duration,
    output_bytes: u64,
    attachment: Attachment<'_>,
) -> Result<(Finished, Answer), Error> {
    capture_with(cell, program, timeout, output_bytes, attachment, Input::Passed)
}

/// Like [`capture`], with a say in what becomes of the caller's input.
pub fn capture_with(
    cell: &Cell,
    program: &Program,
    timeout: Duration,
    output_bytes: u64,
    attachment: Attachment<'_>,
    input: Input,
) -> Result<(Finished, Answer), Error> {
    let output = Output::new(output_bytes);
    // What is passed through may be binary, such as a bundle, and masking would corrupt it.
    let stdio = descriptors::stdio(attachment);
    let masker = stdio.is_none().then(|| Masker::new([]));
    let joined = stdio.map(|stdio| Joined { stdio, input });
    let mut running = Running::start(cell, program, joined, masker.as_ref(), &output)?;
    let finished =
        running.wait(cell, Some(timeout), descriptors::caller_events(attachment), |_| {})?;
    running.detach();
    output.check_passed_on()?;
    let exit_code = if let Finished::Exited(exit) = finished { Some(exit.code()) } else { None };
    Ok((finished, Answer { exit_code, ..output.take() }))
}

pub(crate) struct Running {
    process: Process,
    flows: Vec<Flow>,
    terminal: Option<wiring::Terminal>,
    pub recent: Arc<recent::Recent>,
}

impl Running {
    pub fn start(
        cell: &Cell,
        program: &Program,
        joined: Option<Joined<'_>>,
        masker: Option<&Masker>,
        output: &Output,
    ) -> Result<Self, Error> {
        let recent = Arc::default();
        for capture in [&output.stdout, &output.stderr] {
            locked(capture).recent = Arc::downgrade(&recent);
        }
        let wiring = wiring::connect(cell, joined, masker, output)?;
        let input = wiring.input.as_ref().map(AsFd::as_fd);
        let streams =
            Streams { input, output: wiring.output.as_fd(), errors: wiring.errors.as_fd() };
        Ok(Self {
            process: cell
                .spawn_first(direct::without_shell(program).iter().chain([program]), streams)?,
            flows: wiring.flows,
            terminal: wiring.terminal,
            recent,
        })
    }

    /// Serves the streams until the command itself has ended. `served` follows each round, with
    /// any input that was withheld in it.
    pub fn wait(
        &mut self,
        cell: &Cell,
        timeout: Option<Duration>,
        mut caller_events: Option<&Channel>,
        served: impl Fn(&[u8]),
    ) -> Result<Finished, Error> {
        let mut deadline = timeout.and_then(|timeout| cell.now().checked_add(timeout));
        let mut cut_short = None;
        loop {
            // The floor keeps this from spinning while a paused cell's deadline comes no nearer.
            let left = deadline.map(|deadline| {
                deadline.saturating_duration_since(cell.now()).max(Duration::from_millis(10))
            });
            let glance = self.terminal.as_ref().map(|_| wiring::GLANCE);
            let (ended, has_event) =
                self.serve(left.into_iter().chain(glance).min(), caller_events);
            served(&self.terminal.as_ref().map(wiring::Terminal::withheld).unwrap_or_default());
            if self.terminal.as_mut().is_some_and(wiring::Terminal::seems_suspended) {
                self.process.signal(rustix::process::Signal::CONT.as_raw());
            }
            if ended {
                let exit = self.process.wait()?;
                return Ok(cut_short.unwrap_or(Finished::Exited(exit)));
            }
            let mut end =
                deadline.filter(|&deadline| cell.now() >= deadline).map(|_| Finished::TimedOut);
            match caller_events.filter(|_| has_event).map(Channel::receive) {
                Some(Ok((CallerEvent::Signal(signal), _))) => self.process.signal(signal),
                Some(Ok((CallerEvent::Resized, _))) => {
                    self.terminal.iter().for_each(wiring::Terminal::resize)
                }
                Some(Ok((CallerEvent::Cancel, _)) | Err(_)) => end = Some(Finished::Cancelled),
                None => {}
            }
            if end.is_some() {
                if cut_short.is_some() && cell.empty().is_err() {
                    cell.kill();
                }
                self.process.kill();
                (cut_short, deadline, caller_events) =
                    (cut_short.or(end), Some(cell.now() + GRACE), None);
            }
        }
    }

    /// After [`wait`](Self::wait): whether anything that the command started still runs.
    pub fn left_processes(&self) -> bool {
        self.process.ending().is_some()
    }

    /// After [`wait`](Self::wait): serves what the command left behind, until it is gone or cancelled.
    pub fn linger(&mut self, caller_events: &Channel) {
        let mut caller_events = Some(caller_events);
        while self.process.ending().is_some() {
            match self.serve(None, caller_events) {
                (true, _) => return,
                (_, true) => {
                    self.process.kill();
                    caller_events = None;
                }
                _ => {}
            }
        }
    }

    /// Passes on the rest of the output. Processes that were left behind live on, unheard.
    pub fn detach(mut self) {
        let open: Vec<_> = self.flows.drain(..).filter_map(Flow::drain).collect();
        self.terminal.iter_mut().for_each(wiring::Terminal::restore);
        if !open.is_empty() && self.process.ending().is_some() {
            // Without a thread the pipes close, which costs those processes a SIGPIPE at worst.
            let _ = std::thread::Builder::new().stack_size(128 << 10).spawn(|| flow::discard(open));
        }
    }

    /// One round of waiting. Says whether the reaper spoke, and whether the caller did.
    fn serve(&mut self, left: Option<Duration>, caller_events: Option<&Channel>) -> (bool, bool) {
        let Some(reaper) = self.process.ending() else { return (true, false) };
        let mut fds = vec![PollFd::from_borrowed_fd(reaper, PollFlags::IN)];
        fds.extend(caller_events.map(|caller_events| PollFd::new(caller_events, PollFlags::IN)));
        fds.extend(self.flows.iter().filter_map(Flow::interest));
        let left = left.and_then(|left| Timespec::try_from(left).ok());
        // An interrupted wait reports nothing, and the caller comes round again.
        let _ = poll(&mut fds, left.as_ref());
        let mut ready =
            fds.iter().map(|fd| !fd.revents().is_empty()).collect::<Vec<_>>().into_iter();
        let mut next = || ready.next() == Some(true);
        let (ended, has_event) = (next(), caller_events.is_some() && next());
        for flow in self.flows.iter_mut().filter(|flow| flow.interest().is_some()) {
            if next() {
                flow.advance();
            }
        }
        self.flows.extend(self.terminal.as_mut().and_then(wiring::Terminal::keyboard_if_wanted));
        (ended, has_event)
    }
}
