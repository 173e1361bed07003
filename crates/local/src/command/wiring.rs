//! Choosing a command's streams: pipes, or a pseudo-terminal where the caller has a terminal.

use super::Output;
use super::flow::{Flow, KeyFilter};
use pinion_error::{Context, Error};
use pinion_gate::secrets::Masker;
use pinion_job::descriptors::Stdio;
use pinion_sandbox::Cell;
use rustix::fs::{FileType, OFlags, fcntl_setfl, fstat, fstatfs};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::termios::{self, LocalModes, OptionalActions, isatty};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// How often a terminal's modes are looked at, as their change wakes nobody.
pub const GLANCE: Duration = Duration::from_millis(250);
const PIPEFS_MAGIC: i64 = 0x5049_5045;

/// The caller's streams, and what becomes of its input.
pub struct Joined<'a> {
    pub stdio: Stdio<'a>,
    pub input: Input,
}

pub enum Input {
    Passed,
    /// Passed, and through this if it comes from a terminal.
    Filtered(KeyFilter),
    /// The command gets no input, or a terminal that nobody types into.
    Withheld,
}

/// When what is typed at the caller's terminal reaches the command's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyboard {
    AtOnce,
    OnRequest,
    Never,
}

/// The command's ends, and what serves ours.
pub struct Wiring {
    /// `None` is the cell's own `/dev/null`.
    pub input: Option<OwnedFd>,
    pub output: OwnedFd,
    pub errors: OwnedFd,
    pub flows: Vec<Flow>,
    pub terminal: Option<Terminal>,
}

/// The caller's terminal and our end of the command's. The caller's modes come back on drop.
pub struct Terminal {
    callers: OwnedFd,
    ours: OwnedFd,
    modes: Option<termios::Termios>,
    /// Those that the command began with, while it does not have the keyboard.
    local_modes: Option<LocalModes>,
    last_raw: Option<Instant>,
    keyboard: Keyboard,
}

impl Terminal {
    fn new(callers: BorrowedFd<'_>, ours: OwnedFd, keyboard: Keyboard) -> io::Result<Self> {
        let interactive = keyboard == Keyboard::AtOnce;
        let modes = termios::tcgetattr(callers)?;
        let (mut inner, mut raw) = (modes.clone(), modes.clone());
        let terminal = Self {
            callers: callers.try_clone_to_owned()?,
            ours,
            last_raw: None,
            keyboard,
            local_modes: (keyboard == Keyboard::OnRequest).then_some(modes.local_modes),
            modes: interactive.then_some(modes),
        };
        if interactive {
            raw.make_raw();
            termios::tcsetattr(callers, OptionalActions::Drain, &raw)?;
        } else {
            // The caller's terminal still turns line feeds into new lines.
            inner.output_modes -= termios::OutputModes::OPOST;
        }
        termios::tcsetattr(&terminal.ours, OptionalActions::Now, &inner)?;
        fcntl_setfl(&terminal.ours, OFlags::NONBLOCK)?;
        terminal.resize();
        Ok(terminal)
    }

    /// In a pipeline the keyboard may be another program's, so a command gets it only once it asks
    /// for single keys or for no echo, as a pager or a password prompt does.
    pub fn keyboard_if_wanted(&mut self) -> Option<Flow> {
        let plain = LocalModes::ICANON | LocalModes::ECHO;
        let was = self.local_modes? & plain;
        if termios::tcgetattr(&self.ours).ok()?.local_modes.contains(was) {
            return None;
        }
        self.local_modes = None;
        let modes = termios::tcgetattr(&self.callers).ok()?;
        let mut raw = modes.clone();
        raw.make_raw();
        raw.output_modes = modes.output_modes;
        termios::tcsetattr(&self.callers, OptionalActions::Now, &raw).ok()?;
        self.modes = Some(modes);
        Some(Flow::input(self.callers.try_clone().ok()?, self.ours.try_clone().ok()?))
    }

    /// Takes what was typed for a command that never gets the keyboard.
    pub fn withheld(&self) -> Vec<u8> {
        let mut typed = Vec::new();
        let is_waiting = || rustix::io::ioctl_fionread(&self.callers).is_ok_and(|bytes| bytes > 0);
        let mut line = [0; 4096];
        while self.keyboard == Keyboard::Never && typed.len() < 16 * line.len() && is_waiting() {
            let Ok(length @ 1..) = rustix::io::read(&self.callers, &mut line) else { break };
            typed.extend(&line[..length]);
        }
        typed
    }

    /// On Ctrl-Z a full-screen program puts the terminal back, and waits to be continued. No shell
    /// is there to do that, so this says when to: once it has stayed so for a moment.
    pub fn seems_suspended(&mut self) -> bool {
        let modes = termios::tcgetattr(&self.ours);
        if modes.is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON)) {
            self.last_raw = Some(Instant::now());
        }
        self.last_raw.take_if(|at| at.elapsed() > 2 * GLANCE).is_some()
    }

    pub fn resize(&self) {
        let _ = termios::tcgetwinsize(&self.callers)
            .and_then(|size| termios::tcsetwinsize(&self.ours, size));
    }

    /// Closing our end would hang up on the command.
    pub fn restore(&mut self) {
        self.local_modes = None;
        if let Some(modes) = self.modes.take() {
            let _ = termios::tcsetattr(&self.callers, OptionalActions::Drain, &modes);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.restore();
    }
}

pub fn connect(
    cell: &Cell,
    joined: Option<Joined<'_>>,
    masker: Option<&Masker>,
    kept: &Output,
) -> Result<Wiring, Error> {
    let (stdio, input) = joined.map_or((None, Input::Passed), |it| (Some(it.stdio), it.input));
    let shown =
        stdio.and_then(|stdio| [stdio.output, stdio.errors].into_iter().find(|fd| isatty(fd)));
    let pseudo = shown.map(|_| cell.terminal()).transpose()?;
    wire(stdio, input, shown.zip(pseudo), masker, kept).context("connect the command's streams")
}

fn wire(
    stdio: Option<Stdio<'_>>,
    input: Input,
    terminal: Option<(BorrowedFd<'_>, (OwnedFd, OwnedFd))>,
    masker: Option<&Masker>,
    kept: &Output,
) -> io::Result<Wiring> {
    let interactive = stdio.is_some_and(|stdio| isatty(stdio.input) && isatty(stdio.output));
    let keyboard = match input {
        Input::Withheld => Keyboard::Never,
        _ if interactive => Keyboard::AtOnce,
        _ => Keyboard::OnRequest,
    };
    let filter = if let Input::Filtered(filter) = input { Some(filter) } else { None };
    let mut flows = Vec::new();
    let (terminal, theirs) = match terminal {
        Some((callers, (ours, theirs))) => {
            let sink = Some(callers.try_clone_to_owned()?);
            flows.push(Flow::output(
                ours.try_clone()?,
                sink,
                masker.map(Masker::stream),
                &kept.stdout,
            ));
            (Some(Terminal::new(callers, ours, keyboard)?), Some(theirs))
        }
        None => (None, None),
    };
    let mut output_to = |sink: Option<BorrowedFd<'_>>, capture| match (&theirs, sink) {
        (Some(theirs), Some(sink)) if isatty(sink) => theirs.try_clone(),
        _ => {
            let (read, write) = pipe_with(PipeFlags::CLOEXEC)?;
            let sink = sink.map(|sink| sink.try_clone_to_owned()).transpose()?;
            flows.push(Flow::output(read, sink, masker.map(Masker::stream), capture));
            Ok(write)
        }
    };
    let output = output_to(stdio.map(|stdio| stdio.output), &kept.stdout)?;
    let errors = match stdio {
        // After `2>&1`, one pipe keeps the lines in their order.
        Some(stdio) if same_file(stdio.output, stdio.errors) => output.try_clone()?,
        _ => output_to(stdio.map(|stdio| stdio.errors), &kept.stderr)?,
    };
    let input = match (stdio, &terminal) {
        _ if keyboard == Keyboard::Never => theirs.filter(|_| interactive),
        (Some(stdio), Some(terminal)) if interactive => {
            let keys = Flow::input(stdio.input.try_clone_to_owned()?, terminal.ours.try_clone()?);
            flows.push(keys.through(filter));
            theirs
        }
        (Some(stdio), _) => plain_input(stdio.input, &mut flows)?,
        (None, _) => None,
    };
    Ok(Wiring { input, output, errors, flows, terminal })
}

/// A file's descriptor would let the command change that file's mode, so it gets a pipe.
fn plain_input(source: BorrowedFd<'_>, flows: &mut Vec<Flow>) -> io::Result<Option<OwnedFd>> {
    let status = fstat(source)?;
    if FileType::from_raw_mode(status.st_mode).is_char_device()
        && status.st_rdev == rustix::fs::makedev(1, 3)
    {
        return Ok(None);
    }
    if fstatfs(source).is_ok_and(|system| system.f_type == PIPEFS_MAGIC) {
        return source.try_clone_to_owned().map(Some);
    }
    let (read, write) = pipe_with(PipeFlags::CLOEXEC)?;
    fcntl_setfl(write.as_fd(), OFlags::NONBLOCK)?;
    let flow = Flow::input(source.try_clone_to_owned()?, write);
    flows.push(flow.giving_back(source.try_clone_to_owned()?, read.try_clone()?));
    Ok(Some(read))
}

fn same_file(one: BorrowedFd<'_>, other: BorrowedFd<'_>) -> bool {
    let identity = |fd| fstat(fd).ok().map(|status| (status.st_dev, status.st_ino));
    identity(one).is_some() && identity(one) == identity(other)
}
