//! What ties a running call to its caller: signals and resizes one way, progress the other.

use pinion_gate::text::escape_block;
use pinion_sandbox::Channel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

/// Something that happened to the caller while its command ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallerEvent {
    Signal(i32),
    Resized,
    Cancel,
}

/// What a caller hears before the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The call waits until a person approves it by this number.
    Waiting { call: u64 },
    /// Masked, and not cut to `limits.output_bytes`.
    Output(Stream, &'a [u8]),
    /// An agent typed this into the terminal of a command that takes no input, and it was dropped.
    Withheld(&'a [u8]),
    /// The folder that the command ended in, if the caller asked for it.
    EndedIn(&'a Path),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

type Listener<'a> = &'a (dyn Fn(Event<'_>) + Sync);

#[derive(Clone, Copy, Default)]
pub struct Attachment<'a> {
    caller_events: Option<&'a Channel>,
    stdio: Option<descriptors::Stdio<'a>>,
    listener: Option<Listener<'a>>,
    listens_to_output: bool,
    is_in_the_job: bool,
    wants_folder: bool,
}

impl<'a> Attachment<'a> {
    /// `listener` hears when the call waits.
    pub fn with_listener(self, listener: Listener<'a>) -> Self {
        Self { listener: Some(listener), ..self }
    }

    /// The listener hears output too, if the pipeline is in this process. The command's deadline
    /// is not looked at while the listener runs, so it must not wait.
    pub fn with_output_events(self) -> Self {
        Self { listens_to_output: true, ..self }
    }

    pub fn listens_to_output(&self) -> bool {
        self.listens_to_output
    }

    /// The caller is an agent in a cell of the job. Its input needs the permit's leave, and it
    /// reads nothing while the job is paused.
    pub fn in_the_job(self) -> Self {
        Self { is_in_the_job: true, ..self }
    }

    pub fn is_in_the_job(&self) -> bool {
        self.is_in_the_job
    }

    /// The listener hears which folder the command ended in.
    pub fn with_folder_event(self) -> Self {
        Self { wants_folder: true, ..self }
    }

    pub fn wants_folder(&self) -> bool {
        self.wants_folder
    }

    /// Waits for an event of the caller, but no longer than `patience`. A caller that has left has cancelled.
    pub fn next_event(&self, patience: Duration) -> Option<CallerEvent> {
        let mut fds =
            Vec::from_iter(self.caller_events.map(|from| PollFd::new(from, PollFlags::IN)));
        let has_event = poll(&mut fds, Timespec::try_from(patience).ok().as_ref()) == Ok(1);
        let caller_events = self.caller_events.filter(|_| has_event)?;
        Some(caller_events.receive().map_or(CallerEvent::Cancel, |(caller_event, _)| caller_event))
    }

    /// Waits for `patience`, and says whether the caller gave up before its command began.
    pub fn gives_up_within(&self, patience: Duration) -> bool {
        self.next_event(patience).is_some_and(|event| event != CallerEvent::Resized)
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        match (event, self.stdio, self.listener) {
            (Event::Output(stream, bytes), Some(stdio), _) => show(stdio, stream, bytes),
            (Event::Output(..), ..) if !self.listens_to_output => {}
            (_, _, Some(listener)) => listener(event),
            (_, _, None) => {}
        }
    }
}

/// This output did not come through a terminal of its own, so the caller's gets it as text.
fn show(stdio: descriptors::Stdio<'_>, stream: Stream, bytes: &[u8]) {
    let stream = if stream == Stream::Stdout { stdio.output } else { stdio.errors };
    let escaped =
        rustix::termios::isatty(stream).then(|| escape_block(&String::from_utf8_lossy(bytes)));
    let bytes = escaped.as_ref().map_or(bytes, String::as_bytes);
    // The reader may have left.
    let _ = stream.try_clone_to_owned().and_then(|to| std::fs::File::from(to).write_all(bytes));
}

/// The Linux side of an attachment, apart as in `std::os`. Entrances make attachments with it, and
/// local cells use it to join a command to the caller's terminal without copying.
pub mod descriptors {
    use super::Attachment;
    use pinion_sandbox::Channel;
    use std::os::fd::BorrowedFd;

    /// The caller's streams. A command never gets these themselves, but pipes or a pseudo-terminal.
    #[derive(Clone, Copy)]
    pub struct Stdio<'a> {
        pub input: BorrowedFd<'a>,
        pub output: BorrowedFd<'a>,
        pub errors: BorrowedFd<'a>,
    }

    /// `caller_events` takes [`CallerEvent`](super::CallerEvent)s. Closing its other end cancels the call.
    pub fn attach<'a>(
        caller_events: Option<&'a Channel>,
        stdio: Option<Stdio<'a>>,
    ) -> Attachment<'a> {
        Attachment { caller_events, stdio, ..Attachment::default() }
    }

    pub fn caller_events(attachment: Attachment<'_>) -> Option<&Channel> {
        attachment.caller_events
    }

    pub fn stdio(attachment: Attachment<'_>) -> Option<Stdio<'_>> {
        attachment.stdio
    }
}
